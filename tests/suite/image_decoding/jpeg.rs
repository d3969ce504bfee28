//! Damaged JPEG data, and images appended to a JPEG.

use brownian::image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use memchr::memmem;

use super::{assert_close, read_fixture};
use crate::images::{encoded, open};
use crate::support::{assert_mentions, street};

const START_OF_SCAN: &[u8] = b"\xff\xda";
const END_OF_IMAGE: &[u8] = b"\xff\xd9";
const FIXTURES: [&str; 3] = ["baseline.jpg", "restart-markers.jpg", "progressive.jpg"];

#[test]
fn jpeg_with_4_kib_of_zeros_is_damaged_at_every_offset() {
    const ZERO_COUNT: usize = 4096;
    const OFFSET_COUNT: usize = 24;
    for name in FIXTURES {
        let jpeg = read_fixture(name);
        open(&jpeg).unwrap();
        let first_offset = memmem::find(&jpeg, START_OF_SCAN).unwrap() + 20;
        let last_offset = jpeg.len() - END_OF_IMAGE.len() - ZERO_COUNT;
        for index in 0..OFFSET_COUNT {
            let offset = first_offset + (last_offset - first_offset) * index / (OFFSET_COUNT - 1);
            let mut corrupt = jpeg.clone();
            corrupt[offset..offset + ZERO_COUNT].fill(0);
            let error = open(&corrupt).map(drop).expect_err(&format!("{name} at {offset}"));
            assert_mentions(error, &["damaged"]);
        }
    }
}

#[test]
fn baseline_jpeg_with_a_zeroed_sector_is_damaged_at_every_offset() {
    const SECTOR_BYTES: usize = 512;
    let jpeg = read_fixture("baseline.jpg");
    for offset in (2 * SECTOR_BYTES..jpeg.len() - 2 * SECTOR_BYTES).step_by(SECTOR_BYTES / 4) {
        let mut corrupt = jpeg.clone();
        corrupt[offset..offset + SECTOR_BYTES].fill(0);
        assert_mentions(open(&corrupt).map(drop).unwrap_err(), &["damaged"]);
    }
}

#[test]
fn jpeg_with_repeated_data_is_damaged() {
    let jpeg = read_fixture("baseline.jpg");
    let middle = jpeg.len() / 2;
    let corrupt = [&jpeg[..middle], &jpeg[middle - 2000..]].concat();
    assert_mentions(open(&corrupt).unwrap_err(), &["damaged"]);
}

#[test]
fn progressive_jpeg_ending_after_any_scan_is_damaged() {
    let jpeg = read_fixture("progressive.jpg");
    let scan_offsets: Vec<usize> = memmem::find_iter(&jpeg, START_OF_SCAN).collect();
    assert_eq!(scan_offsets.len(), 10);
    for &offset in &scan_offsets[1..] {
        assert_mentions(open(&[&jpeg[..offset], END_OF_IMAGE].concat()).unwrap_err(), &["damaged"]);
    }
}

#[test]
fn jpeg_whose_flat_region_codes_as_zeros_is_read() {
    let jpeg = read_fixture("flat.jpg");
    assert!(memmem::find(&jpeg, &[0; 1024]).is_some());
    assert_close(&open(&jpeg).unwrap(), &RgbImage::from_pixel(640, 480, Rgb([128; 3])), 0);
}

#[test]
fn jpeg_padded_before_its_end_marker_is_read() {
    for name in FIXTURES {
        let jpeg = read_fixture(name);
        for padding in [[0; 4096], [0xff; 4096]] {
            let padded =
                [jpeg.strip_suffix(END_OF_IMAGE).unwrap(), &padding, END_OF_IMAGE].concat();
            assert_close(&open(&padded).unwrap(), &open(&jpeg).unwrap(), 0);
        }
    }
}

#[test]
fn jpeg_with_appended_depth_map_or_preview_returns_the_photo() {
    let photo = encoded(street(64, 48), ImageFormat::Jpeg);
    let depth_map = encoded(DynamicImage::from(street(64, 48)).to_luma8(), ImageFormat::Jpeg);
    let preview = encoded(street(48, 36), ImageFormat::Jpeg);
    for appended in [depth_map.clone(), preview.clone(), [preview, depth_map].concat()] {
        assert_close(&open(&[&photo[..], &appended].concat()).unwrap(), &open(&photo).unwrap(), 0);
    }
}

#[test]
fn jpeg_followed_by_another_photo_returns_error() {
    let photo = encoded(street(64, 48), ImageFormat::Jpeg);
    let preview = encoded(street(16, 12), ImageFormat::Jpeg);
    let portrait = encoded(street(48, 64), ImageFormat::Jpeg);
    for appended in [portrait, [&preview[..], &photo].concat(), preview.repeat(9)] {
        assert_mentions(open(&[&photo[..], &appended].concat()).unwrap_err(), &["yuv4mpegpipe"]);
    }
}
