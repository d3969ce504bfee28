//! Y4M, its colours, tracks and crops, through the library.

use std::fs;

use brownian::image::{RgbImage, imageops};
use brownian::io::{self, Frame, Y4mReader};
use brownian::video::{CROP_LIST, Crop, Crops, Cutouts, Event, Place, Sources, Tracker};
use brownian::{Chroma, Detection, Error, Rect, Size, YuvFormat, YuvImage};

use crate::support::{assert_mentions, cpu, every_cpu, street};

/// The header and one frame of a picture, in full-range 4:4:4.
pub fn y4m_parts(image: &RgbImage) -> (Vec<u8>, Vec<u8>) {
    let header =
        format!("YUV4MPEG2 W{} H{} F25:1 C444 XCOLORRANGE=FULL\n", image.width(), image.height());
    let planes = [
        [0.299, 0.587, 0.114, 0.0],
        [-0.1687, -0.3313, 0.5, 128.0],
        [0.5, -0.4187, -0.0813, 128.0],
    ];
    let samples = planes.into_iter().flat_map(|[red, green, blue, offset]: [f32; 4]| {
        let pixels = image.pixels().map(|pixel| pixel.0.map(f32::from));
        pixels.map(move |[r, g, b]| (red * r + green * g + blue * b + offset).round() as u8)
    });
    (header.into_bytes(), b"FRAME\n".iter().copied().chain(samples).collect())
}

/// A video that shows one picture.
pub fn y4m(image: &RgbImage, frames: usize) -> Vec<u8> {
    let (header, frame) = y4m_parts(image);
    [header, frame.repeat(frames)].concat()
}

fn read(bytes: &[u8]) -> Vec<brownian::Result<YuvImage>> {
    Y4mReader::new("clip.y4m", bytes).collect()
}

/// BT.601, as its text has it.
fn exact_rgb(format: YuvFormat, [y, u, v]: [f64; 3]) -> [f64; 3] {
    let (unit, most) = (f64::from(1 << (format.bits - 8)), f64::from((1 << format.bits) - 1));
    let (black, luma, chroma) = if format.full_range {
        (0.0, most, most)
    } else {
        (16.0 * unit, 219.0 * unit, 224.0 * unit)
    };
    let (y, u, v) = ((y - black) / luma, (u - 128.0 * unit) / chroma, (v - 128.0 * unit) / chroma);
    let (red, blue) = (y + 1.402 * v, y + 1.772 * u);
    [red, (y - 0.299 * red - 0.114 * blue) / 0.587, blue]
        .map(|value| (255.0 * value).clamp(0.0, 255.0))
}

#[test]
fn every_layout_depth_range_and_size_converts_as_the_standard_says() {
    let (mut random, engines) = (fastrand::Rng::with_seed(1), every_cpu());
    let layouts =
        [(Chroma::Grey, 1, 1), (Chroma::C420, 2, 2), (Chroma::C422, 2, 1), (Chroma::C444, 1, 1)];
    for case in 0..320 {
        let ((chroma, across, down), bits) = (layouts[case % 4], [8, 10, 12, 16][case / 4 % 4]);
        let (width, height) =
            if case < 32 { (1, 1) } else { (random.usize(1..200), random.usize(1..6)) };
        let format = YuvFormat {
            size: Size::new(width, height),
            chroma,
            bits,
            full_range: case / 16 % 2 == 0,
        };
        let (pitch, most, depth) =
            (width.div_ceil(across), u16::MAX >> (16 - bits), bits.div_ceil(8) as usize);
        let plane = if chroma == Chroma::Grey { 0 } else { pitch * height.div_ceil(down) };
        let samples = Vec::from_iter(
            (0..width * height + 2 * plane)
                .map(|_| [0, most, random.u16(..=most)][random.usize(..5).min(2)]),
        );
        let bytes = samples.iter().flat_map(|sample| sample.to_le_bytes().into_iter().take(depth));
        let image = YuvImage::new(format, bytes.collect()).unwrap();

        let rgb = engines[0].to_rgb(&image).unwrap();
        for (x, y, pixel) in rgb.enumerate_pixels() {
            let (x, y) = (x as usize, y as usize);
            let at = width * height + y / down * pitch + x / across;
            let [u, v] =
                if plane == 0 { [most / 2 + 1; 2] } else { [samples[at], samples[at + plane]] };
            let exact = exact_rgb(format, [samples[y * width + x], u, v].map(f64::from));
            let is_close = exact
                .iter()
                .zip(pixel.0)
                .all(|(exact, ours)| (exact - f64::from(ours)).abs() < 0.55);
            assert!(is_close, "{format:?} at ({x}, {y}): {pixel:?} for {exact:?}");
        }
        engines[1..]
            .iter()
            .for_each(|engine| assert!(engine.to_rgb(&image).unwrap() == rgb, "{engine}"));
    }
}

#[test]
fn headers_are_read_as_their_writers_mean_them() {
    for (tags, chroma, bits, full_range, bytes) in [
        ("", Chroma::C420, 8, false, 17),
        ("F30000:1001 It A1:1 C420jpeg XYSCSS=420JPEG", Chroma::C420, 8, false, 17),
        ("C420mpeg2 XCOLORRANGE=FULL", Chroma::C420, 8, true, 17),
        ("XYSCSS=422", Chroma::C422, 8, false, 21),
        ("C422p10 XYSCSS=422P10 XCOLORRANGE=LIMITED", Chroma::C422, 10, false, 42),
        ("C444p10", Chroma::C444, 10, false, 54),
        ("Cmono", Chroma::Grey, 8, true, 9),
        ("Cmono10 XCOLORRANGE=LIMITED", Chroma::Grey, 10, false, 18),
    ] {
        let frame = [b"FRAME Itpp\n".as_slice(), &vec![b'\n'; bytes]].concat();
        let video = [format!("YUV4MPEG2 W3 H3 {tags}\n").as_bytes(), &frame, &frame].concat();
        let formats = Vec::from_iter(read(&video).into_iter().map(|frame| frame.unwrap().format()));
        assert_eq!(
            formats,
            [YuvFormat { size: Size::new(3, 3), chroma, bits, full_range }; 2],
            "{tags}"
        );
    }
}

#[test]
fn other_headers_are_refused_with_the_cure() {
    for (header, mentions) in [
        ("YUV4MPEG2 W4 H4 C411\n", &["411", "-pix_fmt yuv420p"][..]),
        ("YUV4MPEG2 W4 H4 C444alpha\n", &["444alpha", "-pix_fmt yuv420p"]),
        ("YUV4MPEG2 W4 H4 C420p99\n", &["-pix_fmt yuv420p"]),
        ("YUV4MPEG2 W60000 H60000\n", &["60000×60000", "limit"]),
        ("YUV4MPEG2 W0 H4\n", &["empty"]),
        ("YUV4MPEG2 W4 H-4\n", &["height"]),
        ("YUV4MPEG2 W4 H4\n", &["no frame"]),
        ("YUV4MPEG2 W1 H1 C420p10\nFRAME\nyyuv", &["odd width", "-pix_fmt yuv420p"]),
        ("RIFF", &["-f yuv4mpegpipe"]),
    ] {
        let [Err(why)] = &read(header.as_bytes())[..] else { panic!("{header} was read") };
        assert_mentions(why, &[mentions, &["clip.y4m"]].concat());
    }
}

#[test]
fn a_video_ends_cleanly_only_where_a_frame_does() {
    let (header, frame) = y4m_parts(&street(3, 2));
    let video = [header.clone(), frame.repeat(3)].concat();
    for kept in 0..=video.len() {
        let (frames, body) = (read(&video[..kept]), kept.saturating_sub(header.len()));
        let is_clean = body > 0 && body % frame.len() == 0;
        assert_eq!(frames.iter().flatten().count(), body / frame.len(), "{kept}");
        assert_eq!(frames.last().unwrap().is_ok(), is_clean, "{kept}");
    }
}

#[test]
fn videos_joined_end_to_end_are_one() {
    let frames = read(&[y4m(&street(4, 2), 2), y4m(&street(5, 3), 1)].concat());
    assert_eq!(
        Vec::from_iter(frames.into_iter().map(|frame| frame.unwrap().format().size.width)),
        [4, 4, 5]
    );
}

#[test]
fn files_keep_their_order_and_a_video_stops_at_its_first_failure() {
    let folder = tempfile::tempdir().unwrap();
    let paths =
        ["long.y4m", "still.y4m", "failing.y4m", "short"].map(|name| folder.path().join(name));
    let picture = street(16, 8);
    for (path, frames) in paths.iter().zip([40, 0, 500, 2]) {
        fs::write(path, y4m(&picture, frames)).unwrap();
    }
    io::save_png(&paths[1], &picture).unwrap();

    let (mut places, mut failures) = (Vec::new(), Vec::new());
    let outcome = Sources::new(&paths, &mut ()).map(
        &cpu(),
        |picture| match picture.place {
            Place { input: 2, frame: Some(1..) } => Err(Error::Cancelled),
            Place { frame, .. } => {
                // Later frames finish first.
                std::thread::sleep(std::time::Duration::from_millis(
                    3 - frame.unwrap_or(0) as u64 % 4,
                ));
                Ok(picture.place)
            }
        },
        |event| {
            match event {
                Event::Done { result, .. } => places.push((result.input, result.frame)),
                Event::Failed(why) => failures.push(why),
                _ => {}
            }
            Ok::<(), Error>(())
        },
    );
    outcome.unwrap();
    let rest = [(1, None), (2, Some(0)), (3, Some(0)), (3, Some(1))];
    assert_eq!(places, Vec::from_iter((0..40).map(|frame| (0, Some(frame))).chain(rest)));
    assert_eq!(failures.len(), 1);
    assert_mentions(&failures[0], &["failing.y4m", "frame 1"]);
}

fn boxes_at(lefts: &[f64]) -> Vec<Detection> {
    lefts.iter().map(|&x| Detection { bbox: Rect::new(x, 10.0, 40.0, 100.0), score: 1.0 }).collect()
}

#[test]
fn tracks_follow_overlap_and_bridge_only_short_gaps() {
    let mut tracker = Tracker::default();
    for (lefts, tracks) in [
        (&[0.0, 100.0][..], &[0, 1][..]),
        (&[110.0, 10.0], &[1, 0]),
        // Both overlap the first track, and the closer one gets it.
        (&[25.0, 12.0], &[2, 0]),
        (&[12.0], &[0]),
        (&[12.0, 110.0], &[0, 1]),
        (&[], &[]),
        (&[], &[]),
        (&[], &[]),
        (&[12.0], &[3]),
    ] {
        assert_eq!(tracker.link(&boxes_at(lefts)), tracks, "{lefts:?}");
    }
}

#[test]
fn crops_hold_their_pixels_and_never_share_a_file_or_a_run() {
    let (folder, image) = (tempfile::tempdir().unwrap(), street(160, 120));
    let mut crops = Crops::create(&folder).unwrap();
    assert_mentions(Crops::create(&folder).unwrap_err(), &["another run"]);
    for (input, source, frame, lefts) in [
        (0, "a/clip.y4m", Some(0), &[0.0, 100.0][..]),
        (1, "b/clip.y4m", Some(0), &[0.0]),
        (0, "a/clip.y4m", Some(1), &[104.75]),
        (2, "a/.photo.jpg", None, &[7.0]),
        (3, "b/.photo.jpg", None, &[7.0]),
    ] {
        let detections = boxes_at(lefts);
        let cutouts = Cutouts::new(&image, &detections).unwrap();
        let found = Frame {
            source: source.into(),
            frame: frame.unwrap_or(0),
            width: 160,
            height: 120,
            detections,
        };
        crops.add(Place { input, frame }, &found, &cutouts).unwrap();
    }
    drop(crops);
    assert_mentions(Crops::create(&folder).unwrap_err(), &["another run"]);

    let saved = Crops::read(&folder).unwrap();
    assert_eq!(
        Vec::from_iter(saved.iter().map(|crop| crop.file.as_str())),
        [
            "clip_track0001/clip_frame000000_x0_y10_w40_h100.png",
            "clip_track0002/clip_frame000000_x100_y10_w40_h100.png",
            "clip_track0003/clip_frame000000_x0_y10_w40_h100.png",
            "clip_track0002/clip_frame000001_x105_y10_w40_h100.png",
            "photo_frame000000_x7_y10_w40_h100.png",
            "photo_frame000000_x7_y10_w40_h100-2.png",
        ]
    );
    assert_eq!(
        (saved[3].source.as_str(), saved[3].frame, saved[3].bbox.x),
        ("a/clip.y4m", 1, 104.75)
    );
    assert_eq!((saved[3].track.as_deref(), &saved[4].track), (Some("clip_track0002"), &None));
    let pixels = imageops::crop_imm(&image, 105, 10, 40, 100).to_image();
    assert!(io::open(folder.path().join(&saved[3].file)).unwrap() == pixels);
}

/// Adds the first frame of `door.y4m`, with one detection, to `crops`.
fn add_one_crop(crops: &mut Crops) {
    let detections = boxes_at(&[7.0]);
    let cutouts = Cutouts::new(&street(160, 120), &detections).unwrap();
    let frame = Frame { source: "door.y4m".into(), frame: 0, width: 160, height: 120, detections };
    crops.add(Place { input: 0, frame: Some(0) }, &frame, &cutouts).unwrap();
}

#[test]
fn crops_resume_appends_new_tracks_after_the_last_complete_line() {
    for (removed_byte_count, expected_tracks) in [
        (0, &["door_track0001", "door_track0002"][..]),
        (1, &["door_track0001", "door_track0002"]),
        (9, &["door_track0002"]),
    ] {
        let directory = tempfile::tempdir().unwrap();
        add_one_crop(&mut Crops::create(&directory).unwrap());
        let list_path = directory.path().join(CROP_LIST);
        let list = fs::read(&list_path).unwrap();
        fs::write(&list_path, &list[..list.len() - removed_byte_count]).unwrap();

        add_one_crop(&mut Crops::resume(&directory).unwrap());
        let list = fs::read_to_string(&list_path).unwrap();
        let crops = list.lines().map(|line| serde_json::from_str::<Crop>(line).unwrap());
        assert_eq!(Vec::from_iter(crops.map(|crop| crop.track.unwrap())), expected_tracks);
    }
}

#[test]
fn crops_resume_with_invalid_list_returns_error_and_keeps_it() {
    let directory = tempfile::tempdir().unwrap();
    let list_path = directory.path().join(CROP_LIST);
    fs::write(&list_path, "notes").unwrap();
    assert_mentions(Crops::resume(&directory).unwrap_err(), &["not a list of crops"]);
    assert_eq!(fs::read_to_string(list_path).unwrap(), "notes");
}
