//! Y4M as a player shows it: pixel aspect ratio, interlacing and color matrix.

use std::fs;
use std::path::{Path, PathBuf};

use brownian::image::imageops::{self, FilterType};
use brownian::image::{GrayImage, RgbImage};
use brownian::io::{self, Y4mReader};
use brownian::video::{Crops, Cutouts, Sources};
use brownian::{Detection, Detector, Rect, Size, YuvImage};

use super::{assert_same_people, decode_y4m, detect_people, encode_y4m, map_sources};
use crate::support::{SAMPLE, assert_mentions, cpu, noise};
use crate::video::y4m;

/// Writes the 640×480 sample as `clip.y4m`, stored at `width` × `height` with the matching `A` tag.
pub(super) fn write_anamorphic_sample(directory: &Path, width: u32, height: u32) -> PathBuf {
    let stored =
        imageops::resize(&io::open(SAMPLE).unwrap(), width, height, FilterType::CatmullRom);
    let mut video = y4m(&stored, 1);
    let tag = format!(" A{}:{}", 640 * height, 480 * width);
    video.splice(9..9, tag.into_bytes());
    let path = directory.join("clip.y4m");
    fs::write(&path, video).unwrap();
    path
}

fn decode_gray_frame(image: &GrayImage, tags: &str) -> YuvImage {
    let tags = format!("W{} H{} Cmono {tags}", image.width(), image.height());
    decode_y4m(&encode_y4m(&tags, [image.as_raw()])).remove(0)
}

#[test]
fn sources_anamorphic_video_reports_people_in_stored_pixels() {
    let directory = tempfile::tempdir().unwrap();
    for (width, height) in [(320, 480), (640, 240)] {
        let path = write_anamorphic_sample(directory.path(), width, height);
        let frame = detect_people(&Sources::new([path], &mut ())).remove(0);
        assert_eq!((frame.width, frame.height), (width as usize, height as usize));
        let scale = [f64::from(width) / 640.0, f64::from(height) / 480.0];
        assert_same_people(&frame, &io::open(SAMPLE).unwrap(), scale);
    }
}

#[test]
fn detector_anamorphic_yuv_frame_matches_sources() {
    let directory = tempfile::tempdir().unwrap();
    let path = write_anamorphic_sample(directory.path(), 320, 480);
    let frames = decode_y4m(&fs::read(&path).unwrap());
    let actual = Detector::people(&cpu()).unwrap().detect(&frames[0]).unwrap();
    assert_eq!(actual, detect_people(&Sources::new([path], &mut ()))[0].detections);
}

#[test]
fn picture_frame_box_at_display_edge_stays_nonempty_inside_stored_frame() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("clip.y4m");
    fs::write(&path, encode_y4m("W4 H4 A8:1 Cmono", [[0; 16]])).unwrap();
    let detection = Detection { bbox: Rect::new(31.75, 1.0, 0.25, 2.0), score: 1.0 };
    let frames =
        map_sources(&Sources::new([path], &mut ()), |picture| Ok(picture.frame(vec![detection])));
    assert_eq!(frames[0].detections[0].bbox, Rect::new(3.75, 1.0, 0.25, 2.0));
}

#[test]
fn crops_stored_boxes_cut_from_display_image_return_error() {
    let directory = tempfile::tempdir().unwrap();
    let sources = Sources::new([write_anamorphic_sample(directory.path(), 320, 480)], &mut ());
    let detection = Detection { bbox: Rect::new(100.0, 10.0, 40.0, 100.0), score: 1.0 };
    let (place, frame, cutouts) = map_sources(&sources, |picture| {
        let frame = picture.frame(vec![detection]);
        let cutouts = Cutouts::new(&picture.image, &frame.detections)?;
        Ok((picture.place, frame, cutouts))
    })
    .remove(0);
    let mut crops = Crops::create(directory.path().join("crops")).unwrap();
    let error = crops.add(place, &frame, &cutouts).unwrap_err();
    assert_mentions(error, &["320×480", "640×480", "before Picture::frame"]);
}

#[test]
fn y4m_reader_aspect_tag_sets_ratio_and_display_size() {
    for (tag, expected_ratio, expected_size) in [
        ("", 1.0, [200, 100]),
        ("A1:1", 1.0, [200, 100]),
        ("A2:1", 2.0, [400, 100]),
        ("A4:5", 0.8, [200, 125]),
        ("A129:128", 129.0 / 128.0, [200, 100]),
        ("A0:0", 1.0, [200, 100]),
        ("A3:0", 1.0, [200, 100]),
        ("A65535:1", 1.0, [200, 100]),
        ("A1:9", 1.0, [200, 100]),
        ("A-2:1", 1.0, [200, 100]),
        ("Awide", 1.0, [200, 100]),
    ] {
        let frame = decode_gray_frame(&GrayImage::new(200, 100), tag);
        let expected = (expected_ratio, Size::new(expected_size[0], expected_size[1]));
        assert_eq!((frame.pixel_aspect(), frame.display_size()), expected, "{tag}");
    }
}

#[test]
fn to_display_rgb_anamorphic_frame_matches_catmull_rom_resize() {
    let samples = noise(23, 17, 1, 5).into_raw_vec_and_offset().0;
    let stored = GrayImage::from_raw(23, 17, samples).unwrap();
    for tag in ["A2:1", "A64:45", "A8:9", "A1:3"] {
        let frame = decode_gray_frame(&stored, tag);
        let actual = cpu().to_display_rgb(&frame).unwrap();
        let Size { width, height } = frame.display_size();
        let expected =
            imageops::resize(&stored, width as u32, height as u32, FilterType::CatmullRom);
        assert_eq!(actual.dimensions(), expected.dimensions());
        // The two filters treat the border differently.
        for y in 5..actual.height() - 5 {
            for x in 5..actual.width() - 5 {
                assert!(actual[(x, y)][0].abs_diff(expected[(x, y)][0]) <= 1, "{tag} at {x}, {y}");
            }
        }
    }
}

#[test]
fn to_display_rgb_display_size_over_limit_returns_error() {
    let frame = decode_gray_frame(&GrayImage::new(40_000, 1), "A2:1");
    assert_mentions(cpu().to_display_rgb(&frame).unwrap_err(), &["80000×1", "limit"]);
}

#[test]
fn to_display_rgb_only_interlaced_frames_lose_combing() {
    let combed = GrayImage::from_fn(3, 6, |_, y| [if y % 2 == 0 { 40 } else { 200 }].into());
    for (tag, is_interlaced) in [("It", true), ("Ib", true), ("Ip", false), ("I?", false)] {
        let frame = decode_gray_frame(&combed, tag);
        let expected = match is_interlaced {
            true => RgbImage::from_pixel(3, 6, [40; 3].into()),
            false => cpu().to_rgb(&frame).unwrap(),
        };
        assert_eq!(cpu().to_display_rgb(&frame).unwrap(), expected, "{tag}");
    }
}

#[test]
fn to_display_rgb_interlaced_static_edge_stays_sharp() {
    let edge = GrayImage::from_raw(1, 5, vec![10, 10, 200, 200, 200]).unwrap();
    let frame = decode_gray_frame(&edge, "It");
    assert_eq!(cpu().to_display_rgb(&frame).unwrap(), cpu().to_rgb(&frame).unwrap());
}

#[test]
fn y4m_reader_mixed_interlacing_follows_frame_headers() {
    let video = b"YUV4MPEG2 W1 H2 Im Cmono\nFRAME Itii\nabFRAME I1pp\nab".as_slice();
    let frames = Y4mReader::new("clip.y4m", video);
    assert_eq!(Vec::from_iter(frames.map(|frame| frame.unwrap().is_interlaced())), [true, false]);
}

#[test]
fn to_rgb_pure_red_decodes_with_the_matrix_of_its_source() {
    const BT601_RED: [u8; 3] = [81, 90, 240];
    const BT709_RED: [u8; 3] = [63, 102, 240];
    const JPEG_RED: [u8; 3] = [76, 85, 255];
    for (width, height, tags, [luma, blue, red]) in [
        (1280, 720, "C420mpeg2", BT709_RED),
        (720, 1280, "C420mpeg2 XCOLORRANGE=LIMITED", BT709_RED),
        (720, 576, "C420mpeg2", BT601_RED),
        (1280, 720, "C420jpeg XCOLORRANGE=LIMITED", BT601_RED),
        (1280, 720, "C420", BT601_RED),
        (1280, 720, "C420mpeg2 XCOLORRANGE=FULL", JPEG_RED),
    ] {
        let area = width * height;
        let planes = [vec![luma; area], vec![blue; area / 4], vec![red; area / 4]].concat();
        let frames = decode_y4m(&encode_y4m(&format!("W{width} H{height} {tags}"), [planes]));
        let actual = cpu().to_rgb(&frames[0]).unwrap()[(0, 0)].0;
        assert!(actual[0] >= 254 && actual[1] <= 1 && actual[2] <= 1, "{tags}: {actual:?}");
    }
}
