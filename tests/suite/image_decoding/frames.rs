//! The pages of a TIFF and the frames of an animation.

use std::io::Cursor;

use brownian::io;
use png::{BitDepth, BlendOp, ColorType, DisposeOp};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::Gray16;
use tiff::tags::Tag;

use super::read_fixture;
use crate::command_line::run;
use crate::support::assert_mentions;

/// The gray levels of the three-pixel animation that the tests encode: a background, and then one
/// pixel at a time that is restored, cleared to transparent, and kept.
const DISPLAYED_FRAMES: [[u8; 3]; 4] = [[10, 200, 30], [40, 200, 30], [10, 50, 30], [10, 255, 60]];

/// Runs `detect --draw` on `bytes`, and returns the red channel of each frame that it scanned.
fn scan_frames(bytes: &[u8], expected_exit_code: i32) -> Vec<Vec<u8>> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("input"), bytes).unwrap();
    run(&directory, "detect input --backend cpu --draw drawn", expected_exit_code);
    let paths = io::images_in(directory.path().join("drawn/input.boxes")).unwrap();
    paths
        .iter()
        .map(|path| io::open(path).unwrap().pixels().map(|pixel| pixel[0]).collect())
        .collect()
}

fn encode_gif() -> Vec<u8> {
    use gif::DisposalMethod::{Background, Keep, Previous};
    let palette: Vec<u8> = (0..=255).flat_map(|gray| [gray; 3]).collect();
    let mut encoder = gif::Encoder::new(Vec::new(), 3, 1, &palette).unwrap();
    for (left, pixels, dispose) in [
        (0, &[10, 200, 30][..], Keep),
        (0, &[40, 0], Previous),
        (1, &[50], Background),
        (2, &[60], Keep),
    ] {
        let frame = gif::Frame::from_indexed_pixels(pixels.len() as u16, 1, pixels, Some(0));
        encoder.write_frame(&gif::Frame { left, dispose, ..frame }).unwrap();
    }
    encoder.into_inner().unwrap()
}

fn encode_animated_png(bit_depth: BitDepth, has_hidden_default_image: bool) -> Vec<u8> {
    // Repeating a byte scales it to 16 bits.
    let encode_samples = |samples: &[u8]| -> Vec<u8> {
        samples.iter().flat_map(|&sample| vec![sample; bit_depth as usize / 8]).collect()
    };
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 3, 1);
    encoder.set_color(ColorType::GrayscaleAlpha);
    encoder.set_depth(bit_depth);
    encoder.set_animated(4, 0).unwrap();
    encoder.set_sep_def_img(has_hidden_default_image).unwrap();
    let mut writer = encoder.write_header().unwrap();
    if has_hidden_default_image {
        writer.write_image_data(&encode_samples(&[99; 6])).unwrap();
    }
    for (left, samples, disposal) in [
        (0, &[10, 255, 200, 255, 30, 255][..], DisposeOp::None),
        (0, &[40, 255, 99, 0], DisposeOp::Previous),
        (1, &[50, 255], DisposeOp::Background),
        (2, &[90, 128], DisposeOp::None),
    ] {
        writer.set_frame_dimension(samples.len() as u32 / 2, 1).unwrap();
        writer.set_frame_position(left, 0).unwrap();
        writer.set_blend_op(BlendOp::Over).unwrap();
        writer.set_dispose_op(disposal).unwrap();
        writer.write_image_data(&encode_samples(samples)).unwrap();
    }
    writer.finish().unwrap();
    bytes
}

/// Encodes each row of samples as a page with its `NewSubfileType`.
fn encode_stack(pages: &[(u32, &[u16])]) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    for &(subfile_type, samples) in pages {
        let mut page = encoder.new_image::<Gray16>(samples.len() as u32, 1).unwrap();
        page.encoder().write_tag(Tag::NewSubfileType, subfile_type).unwrap();
        page.write_data(samples).unwrap();
    }
    file.into_inner()
}

#[test]
fn gif_frames_are_composited() {
    assert_eq!(scan_frames(&encode_gif(), 0), DISPLAYED_FRAMES);
}

#[test]
fn png_frames_are_composited() {
    for (bit_depth, has_hidden_default_image) in
        [(BitDepth::Eight, false), (BitDepth::Eight, true), (BitDepth::Sixteen, false)]
    {
        let bytes = encode_animated_png(bit_depth, has_hidden_default_image);
        assert_eq!(scan_frames(&bytes, 0), DISPLAYED_FRAMES);
    }
}

#[test]
fn webp_frames_are_composited() {
    assert_eq!(scan_frames(&read_fixture("animation.webp"), 0), DISPLAYED_FRAMES);
}

#[test]
fn tiff_pages_share_one_sample_range() {
    let stack = encode_stack(&[(0, &[0, 1000]), (0, &[1000, 4095, 0])]);
    assert_eq!(scan_frames(&stack, 0), [&[0, 62][..], &[62, 255, 0]]);
}

#[test]
fn tiff_thumbnails_and_masks_are_not_pages() {
    let stack = encode_stack(&[(1, &[9]), (2, &[0, 255]), (4, &[65535; 2]), (2, &[255, 7])]);
    assert_eq!(scan_frames(&stack, 0), [[0, 255], [255, 7]]);
}

#[test]
fn truncated_file_yields_its_intact_frames_and_fails() {
    let stack = encode_stack(&[(0, &[0, 255]), (0, &[255, 7]), (0, &[1, 2])]);
    assert_eq!(scan_frames(&stack[..stack.len() - 40], 1), [[0, 255], [255, 7]]);
    let gif = encode_gif();
    assert_eq!(scan_frames(&gif[..gif.len() - 12], 1), DISPLAYED_FRAMES[..3]);
}

#[test]
fn single_image_command_multiple_frames_logs_their_count() {
    let directory = tempfile::tempdir().unwrap();
    for bytes in [
        encode_gif(),
        encode_animated_png(BitDepth::Eight, false),
        read_fixture("animation.webp"),
        encode_stack(&[(0, &[1, 2][..]); 4]),
    ] {
        std::fs::write(directory.path().join("input"), bytes).unwrap();
        let outcome = run(&directory, "integrals input --layers r --out a.npy --backend cpu", 0);
        assert_mentions(outcome.stderr, &["input", "4 frames", "only the first"]);
    }
}
