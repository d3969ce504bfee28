//! Animations and multi-page TIFFs as videos.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use brownian::Error;
use brownian::image::codecs::gif::GifEncoder;
use brownian::image::{self, DynamicImage, ImageFormat, RgbImage};
use brownian::video::{Event, Sources};
use tiff::encoder::{TiffEncoder, colortype};

use super::map_sources;
use crate::support::{assert_mentions, cpu};

const COLORS: [[u8; 3]; 3] = [[255, 0, 0], [0, 255, 0], [0, 0, 255]];

fn create_frames() -> [RgbImage; 3] {
    COLORS.map(|color| RgbImage::from_pixel(16, 12, color.into()))
}

pub(super) fn encode_tiff(pages: &[RgbImage]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    for page in pages {
        encoder.write_image::<colortype::RGB8>(page.width(), page.height(), page).unwrap();
    }
    bytes.into_inner()
}

fn encode_gif(frames: &[RgbImage]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let frames =
        frames.iter().map(|frame| image::Frame::new(DynamicImage::from(frame.clone()).into()));
    GifEncoder::new(&mut bytes).encode_frames(frames).unwrap();
    bytes
}

fn encode_apng(frames: &[RgbImage]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, frames[0].width(), frames[0].height());
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_animated(frames.len() as u32, 0).unwrap();
    let mut writer = encoder.write_header().unwrap();
    for frame in frames {
        writer.write_image_data(frame).unwrap();
    }
    writer.finish().unwrap();
    bytes
}

/// Wraps the `VP8L` chunk of each frame's lossless still in an `ANMF` chunk.
fn encode_webp(frames: &[RgbImage]) -> Vec<u8> {
    const ANIMATION_FLAG: u8 = 2;
    const NO_BLENDING_FLAG: u8 = 2;
    let encode_chunk =
        |name: &[u8], data: &[u8]| [name, &(data.len() as u32).to_le_bytes(), data].concat();
    let extents = [frames[0].width(), frames[0].height()];
    let size = extents.map(|extent| (extent - 1).to_le_bytes()[..3].to_vec()).concat();
    let mut body = b"WEBP".to_vec();
    body.extend(encode_chunk(b"VP8X", &[&[ANIMATION_FLAG, 0, 0, 0], &size[..]].concat()));
    body.extend(encode_chunk(b"ANIM", &[0; 6]));
    for frame in frames {
        let mut still = Cursor::new(Vec::new());
        frame.write_to(&mut still, ImageFormat::WebP).unwrap();
        let data = [&[0; 6], &size[..], &[40, 0, 0, NO_BLENDING_FLAG], &still.get_ref()[12..]];
        body.extend(encode_chunk(b"ANMF", &data.concat()));
    }
    encode_chunk(b"RIFF", &body)
}

/// Writes `frames` in each format, and returns the paths in the order of their names.
fn write_every_format(directory: &Path, frames: &[RgbImage]) -> [PathBuf; 4] {
    [
        ("clip.gif", encode_gif(frames)),
        ("clip.png", encode_apng(frames)),
        ("clip.tif", encode_tiff(frames)),
        ("clip.webp", encode_webp(frames)),
    ]
    .map(|(name, bytes)| {
        fs::write(directory.join(name), bytes).unwrap();
        directory.join(name)
    })
}

#[test]
fn sources_multi_frame_files_in_directory_yield_every_frame() {
    let directory = tempfile::tempdir().unwrap();
    write_every_format(directory.path(), &create_frames());
    let actual = map_sources(&Sources::new([&directory], &mut ()), |picture| {
        Ok((picture.place.input, picture.place.frame, picture.image[(5, 5)].0))
    });
    let expected =
        (0..4).flat_map(|input| (0..3).map(move |index| (input, Some(index), COLORS[index])));
    assert_eq!(actual, Vec::from_iter(expected));
}

#[test]
fn sources_single_frame_animations_are_still_images() {
    let directory = tempfile::tempdir().unwrap();
    let sources =
        Sources::new(write_every_format(directory.path(), &create_frames()[..1]), &mut ());
    assert!(sources.is_one_sequence());
    assert_eq!(map_sources(&sources, |picture| Ok(picture.place.frame)), [None; 4]);
}

#[test]
fn is_one_sequence_multi_frame_file_with_other_input_is_false() {
    let directory = tempfile::tempdir().unwrap();
    for path in write_every_format(directory.path(), &create_frames()) {
        assert!(!Sources::new([&path, &path], &mut ()).is_one_sequence(), "{path:?}");
    }
}

#[test]
fn sources_truncated_animation_yields_earlier_frames_then_one_failure() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("clip.png");
    let bytes = encode_apng(&create_frames());
    fs::write(&path, &bytes[..bytes.len() - 30]).unwrap();
    let mut failures = Vec::new();
    let mut done_count = None;
    let record_event = |event| {
        match event {
            Event::Failed(error) => failures.push(error),
            Event::Ended { done, .. } => done_count = Some(done),
            _ => {}
        }
        Ok::<(), Error>(())
    };
    Sources::new([&path], &mut ()).map(&cpu(), |_| Ok(()), record_event).unwrap();
    assert_eq!((done_count, failures.len()), (Some(2), 1));
    assert_mentions(&failures[0], &["clip.png"]);
}
