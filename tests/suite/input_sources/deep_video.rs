//! Y4M whose samples fill only a part of their 16 bits.

use std::fs;

use brownian::YuvImage;
use brownian::classify::Crops;
use brownian::image::{DynamicImage, ImageBuffer, Luma, RgbImage, imageops};
use brownian::io::{self, SampleRange, Y4mReader};
use brownian::reid::{Gallery, Method, Model};
use brownian::video::Sources;

use super::{assert_same_people, decode_y4m, detect_people, encode_y4m, map_sources};
use crate::support::{SAMPLE, cpu, street};

const WIDTH: usize = 256;
const GRAY_TAGS: &str = "W256 H1 Cmono16";

fn encode_samples(samples: impl IntoIterator<Item = u16>) -> Vec<u8> {
    samples.into_iter().flat_map(u16::to_le_bytes).collect()
}

/// Returns a row of `WIDTH` samples that rise evenly from `min` to `max`.
fn create_ramp(min: u16, max: u16) -> Vec<u8> {
    let span = usize::from(max - min);
    encode_samples((0..WIDTH).map(|index| min + (index * span / (WIDTH - 1)) as u16))
}

fn convert_frames(video: &[u8]) -> Vec<RgbImage> {
    decode_y4m(video).iter().map(|frame| cpu().to_rgb(frame).unwrap()).collect()
}

#[track_caller]
fn assert_within_one_level(actual: &RgbImage, expected: &RgbImage) {
    let differences = actual.iter().zip(expected.iter()).map(|(left, right)| left.abs_diff(*right));
    assert!(differences.max() <= Some(1), "{actual:?} is not {expected:?}");
}

#[test]
fn sources_partial_16_bit_range_finds_people() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("clip.y4m");
    let gray = imageops::grayscale(&io::open(SAMPLE).unwrap());
    for (offset, gain) in [(0, 4), (0, 16), (7000, 3), (29_000, 2)] {
        let samples = encode_samples(gray.iter().map(|&level| offset + gain * u16::from(level)));
        fs::write(&path, encode_y4m("W640 H480 Cmono16", [samples])).unwrap();
        let frames = detect_people(&Sources::new([&path], &mut ()));
        assert_same_people(&frames[0], &DynamicImage::from(gray.clone()).into_rgb8(), [1.0; 2]);
    }
}

#[test]
fn y4m_reader_color_of_fewer_bits_in_p16_matches_declared_depth() {
    for bits in [10, 12, 14] {
        for range in ["LIMITED", "FULL"] {
            let unit = 1 << (bits - 8);
            let planes = [(16, 235), (90, 170), (60, 200)]
                .map(|(min, max)| create_ramp(min * unit, max * unit))
                .concat();
            let [actual, expected] = [16, bits].map(|declared_bits| {
                let tags = format!("W256 H1 C444p{declared_bits} XCOLORRANGE={range}");
                convert_frames(&encode_y4m(&tags, [&planes])).remove(0)
            });
            assert_within_one_level(&actual, &expected);
        }
    }
}

#[test]
fn y4m_reader_thermal_luma_with_neutral_chroma_stretches_to_gray() {
    let planes = [create_ramp(11_000, 11_800), encode_samples([32_768; 2 * WIDTH])].concat();
    let image = convert_frames(&encode_y4m("W256 H1 C444p16", [planes])).remove(0);
    assert_eq!((image[(0, 0)].0, image[(255, 0)].0), ([0; 3], [255; 3]));
}

#[test]
fn y4m_reader_conforming_video_with_blank_and_dark_frames_is_unchanged() {
    for (tags, max) in [(GRAY_TAGS, u16::MAX), ("W256 H1 Cmono12", 4095)] {
        let frames = [create_ramp(9, 9), create_ramp(0, max), create_ramp(0, max / 70)];
        for (actual, bytes) in decode_y4m(&encode_y4m(tags, &frames)).into_iter().zip(frames) {
            assert_eq!(actual, YuvImage::new(actual.format(), bytes).unwrap(), "{tags}");
        }
    }
}

#[test]
fn y4m_reader_darker_frame_keeps_bit_depth() {
    let images =
        convert_frames(&encode_y4m(GRAY_TAGS, [create_ramp(0, 4095), create_ramp(0, 1023)]));
    assert_eq!([images[0][(255, 0)][0], images[1][(255, 0)][0]], [255, 64]);
}

#[test]
fn y4m_reader_brighter_frame_raises_bit_depth() {
    let images =
        convert_frames(&encode_y4m(GRAY_TAGS, [create_ramp(0, 1023), create_ramp(0, 4095)]));
    assert_eq!([images[0][(128, 0)][0], images[1][(128, 0)][0]], [128, 128]);
}

#[test]
fn y4m_reader_stuck_pixel_keeps_bit_depth() {
    let mut stuck = create_ramp(0, 1023);
    stuck[..2].fill(0xff);
    let images = convert_frames(&encode_y4m(GRAY_TAGS, [create_ramp(0, 1023), stuck]));
    assert_eq!(images[1][(128, 0)], images[0][(128, 0)]);
}

#[test]
fn y4m_reader_hot_object_changes_thermal_mapping_slowly() {
    let background = create_ramp(7000, 7500);
    let mut with_object = background.clone();
    with_object[..40].copy_from_slice(&encode_samples([8000; 20]));
    let frames = std::iter::once(&background).chain(std::iter::repeat_n(&with_object, 200));
    let images = convert_frames(&encode_y4m(GRAY_TAGS, frames));
    let levels = Vec::from_iter(images.iter().map(|image| image[(128, 0)][0]));
    assert!(levels.windows(2).all(|pair| pair[0].abs_diff(pair[1]) <= 6), "{levels:?}");
    assert!(levels[0] > 120 && levels[200] < 70, "{levels:?}");
}

#[test]
fn y4m_reader_thermal_offset_jump_restores_contrast_at_once() {
    let frames = [create_ramp(7000, 7500), create_ramp(9000, 9500)];
    let images = convert_frames(&encode_y4m(GRAY_TAGS, frames));
    assert_within_one_level(&images[1], &images[0]);
}

#[test]
fn y4m_reader_sample_range_maps_its_ends_to_black_and_white() {
    for depth in [12, 16] {
        let video =
            encode_y4m(&format!("W4 H1 Cmono{depth}"), [encode_samples([5, 1000, 1200, 2000])]);
        let range = SampleRange::new(1000.0, 1510.0).unwrap();
        let mut reader = Y4mReader::new("clip.y4m", &video[..]).sample_range(range);
        let image = cpu().to_rgb(&reader.next().unwrap().unwrap()).unwrap();
        assert_eq!(Vec::from_iter(image.pixels().map(|pixel| pixel[0])), [0, 0, 100, 255]);
    }
}

#[test]
fn sources_sample_range_applies_to_images_and_video() {
    let directory = tempfile::tempdir().unwrap();
    let paths = ["still.png", "clip.y4m"].map(|name| directory.path().join(name));
    ImageBuffer::from_pixel(1, 1, Luma([1200u16])).save(&paths[0]).unwrap();
    fs::write(&paths[1], encode_y4m("W1 H1 Cmono16", [encode_samples([1200])])).unwrap();
    let sources = Sources::new(paths, &mut ()).sample_range(SampleRange::new(1000.0, 1510.0).ok());
    assert_eq!(map_sources(&sources, |picture| Ok(picture.image[(0, 0)][0])), [100, 100]);
}

#[test]
fn crops_sample_range_gives_the_signature_of_the_8_bit_image() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("deep.png");
    let gray = imageops::grayscale(&street(48, 128));
    ImageBuffer::from_fn(48, 128, |x, y| Luma([1000 + 2 * u16::from(gray[(x, y)][0])]))
        .save(&path)
        .unwrap();
    let mut crops = Crops::open(&path).unwrap().sample_range(SampleRange::new(1000.0, 1510.0).ok());
    crops.append(vec![DynamicImage::from(gray).into_rgb8()].into());
    let model = Model::untrained(Method::Hierarchical).unwrap();
    let gallery = Gallery::of(&cpu(), &model, &crops.into(), &mut ()).unwrap();
    let signatures = gallery.signatures().unwrap();
    assert_eq!(signatures.row(0), signatures.row(1));
}
