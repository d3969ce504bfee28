//! `brownian detect` on anamorphic, multi-frame and deep inputs, and on directory trees.

use std::collections::HashSet;
use std::fs;

use brownian::image::{RgbImage, imageops};
use brownian::io;
use brownian::video::Crops;

use super::display::write_anamorphic_sample;
use super::encode_y4m;
use super::multi_frame::encode_tiff;
use crate::command_line::{folder, frames, run};
use crate::support::{SAMPLE, assert_mentions};

#[test]
fn detect_anamorphic_video_crops_match_the_square_pixel_image() {
    let directory = folder();
    write_anamorphic_sample(directory.path(), 320, 480);
    run(&directory, "detect clip.y4m --crops crops", 0);
    let original = io::open(SAMPLE).unwrap();
    let crops = Crops::read(directory.path().join("crops")).unwrap();
    assert_eq!(crops.len(), 3);
    for crop in crops {
        let actual = io::open(directory.path().join("crops").join(&crop.file)).unwrap();
        assert!((f64::from(actual.width()) - 2.0 * crop.bbox.width).abs() <= 1.5, "{crop:?}");
        let [x, y] = [2.0 * crop.bbox.x, crop.bbox.y].map(|edge| edge.round() as u32);
        let expected =
            imageops::crop_imm(&original, x, y, actual.width(), actual.height()).to_image();
        let differences =
            actual.iter().zip(expected.iter()).map(|(left, right)| left.abs_diff(*right));
        let mean_difference = differences.map(f64::from).sum::<f64>() / actual.len() as f64;
        assert!(mean_difference < 15.0, "{crop:?} differs by {mean_difference}");
    }
}

#[test]
fn detect_anamorphic_video_draws_boxes_at_display_size() {
    const BOX_COLOR: [u8; 3] = [40, 230, 90];
    let directory = folder();
    write_anamorphic_sample(directory.path(), 320, 480);
    let frame =
        frames(&run(&directory, "detect clip.y4m --draw drawn --format jsonl", 0)).remove(0);
    let annotated = io::open(directory.path().join("drawn/clip.boxes/000000.png")).unwrap();
    assert_eq!((annotated.dimensions(), frame.detections.len()), ((640, 480), 3));
    for detection in frame.detections {
        let [x, y, width, height]: [f64; 4] = detection.bbox.into();
        let bottom_center = ((2.0 * x + width) as u32, (y.round() + height.round()) as u32 - 1);
        assert_eq!(annotated[bottom_center].0, BOX_COLOR, "{detection:?}");
    }
}

#[test]
fn detect_multi_page_tiff_numbers_mot_frames_by_page() {
    let directory = folder();
    let pages = [RgbImage::new(64, 48), io::open(SAMPLE).unwrap()];
    fs::write(directory.path().join("pages.tif"), encode_tiff(&pages)).unwrap();
    let stdout = run(&directory, "detect pages.tif --format mot", 0).stdout;
    assert_eq!(Vec::from_iter(stdout.lines().map(|line| &line[..2])), ["2,"; 3]);
}

#[test]
fn detect_directory_with_subdirectories_names_recursive_on_stderr() {
    let directory = folder();
    for name in ["one", "two"] {
        fs::create_dir(directory.path().join(name)).unwrap();
    }
    assert_mentions(run(&directory, "detect .", 0).stderr, &["2 subdirectories", "--recursive"]);
}

#[test]
fn detect_recursive_same_names_get_distinct_annotated_images_and_crops() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["one", "two"] {
        fs::create_dir(directory.path().join(name)).unwrap();
        fs::copy(SAMPLE, directory.path().join(name).join("street.png")).unwrap();
    }
    run(&directory, "detect . --recursive --draw drawn --crops crops", 0);
    let crops = Crops::read(directory.path().join("crops")).unwrap();
    let crop_files = HashSet::<String>::from_iter(crops.into_iter().map(|crop| crop.file));
    let annotated_images = io::images_in(directory.path().join("drawn")).unwrap();
    assert_eq!((crop_files.len(), annotated_images.len()), (6, 2));
}

#[test]
fn detect_recursive_second_run_skips_its_output_directory() {
    let directory = folder();
    let command = "detect . --recursive --draw drawn --format jsonl";
    run(&directory, command, 0);
    assert_eq!(frames(&run(&directory, command, 0)).len(), 2);
}

#[test]
fn detect_sample_range_applies_to_video() {
    let directory = tempfile::tempdir().unwrap();
    let video = encode_y4m("W1 H1 Cmono16", [1200u16.to_le_bytes()]);
    fs::write(directory.path().join("clip.y4m"), video).unwrap();
    run(&directory, "detect clip.y4m --sample-range 1000,1510 --draw drawn", 0);
    let annotated = io::open(directory.path().join("drawn/clip.boxes/000000.png")).unwrap();
    assert_eq!(annotated.as_raw(), &[100; 3]);
}

#[test]
fn detect_absurd_pixel_aspect_warns_once() {
    let directory = tempfile::tempdir().unwrap();
    let video = encode_y4m("W1 H1 A65535:1 Cmono", [[0]; 3]);
    fs::write(directory.path().join("clip.y4m"), video).unwrap();
    assert_eq!(run(&directory, "detect clip.y4m", 0).stderr.matches("65535:1").count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn eval_detections_in_non_utf8_directory_match_their_own_images() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    // Only the second directory's image has people, and its sibling differs in one invalid byte.
    let directory = folder();
    let names = [b"caf\xe8", b"caf\xe9"].map(|name| directory.path().join(OsStr::from_bytes(name)));
    for (name, image) in names.iter().zip(["small.png", "street.png"]) {
        fs::create_dir(name).unwrap();
        fs::rename(directory.path().join(image), name.join("a.png")).unwrap();
    }
    run(&directory, "detect . --recursive --format jsonl --out boxes.jsonl", 0);
    let lines = fs::read_to_string(directory.path().join("boxes.jsonl")).unwrap();
    let frame: io::Frame = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    let coco = serde_json::json!({
        "images": [{"id": 1, "file_name": "links/1.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": frame.detections[0].bbox}],
        "categories": [{"id": 1, "name": "person"}],
    });
    fs::create_dir(directory.path().join("links")).unwrap();
    std::os::unix::fs::symlink(names[1].join("a.png"), directory.path().join("links/1.png"))
        .unwrap();
    fs::write(directory.path().join("coco.json"), coco.to_string()).unwrap();
    let outcome = run(&directory, "eval --boxes coco.json --detections boxes.jsonl --json", 0);
    assert_eq!(crate::command_line::json(&outcome)["average_precision"], 1.0);
}

#[cfg(target_os = "linux")]
#[test]
fn detect_video_out_of_memory_fails_only_that_input() {
    let directory = folder();
    let path = directory.path().join("large.y4m");
    // The first frame's planes cannot be allocated; the second's RGB; the third's display image.
    for (tags, frame_bytes) in [
        ("W16000 H16000 C444", 0),
        ("W8000 H8000 Cmono", 64_000_000),
        ("W3000 H3000 A8:1 Cmono", 9_000_000),
    ] {
        let headers = encode_y4m(tags, [[]]);
        fs::write(&path, &headers).unwrap();
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_len(headers.len() as u64 + frame_bytes).unwrap();
        let script = r#"unset RUST_MIN_STACK; ulimit -d 195000; "$0" detect large.y4m street.png --backend cpu --threads 1"#;
        let output = std::process::Command::new("sh")
            .current_dir(&directory)
            .args(["-c", script, env!("CARGO_BIN_EXE_brownian")])
            .output()
            .unwrap();
        assert_mentions(String::from_utf8_lossy(&output.stderr), &["large.y4m: out of memory"]);
        assert_eq!(String::from_utf8_lossy(&output.stdout).matches("street.png").count(), 3);
    }
}
