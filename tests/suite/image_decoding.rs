//! Sample ranges, color profiles and damaged data in still images.

#[cfg(all(target_os = "linux", feature = "cli"))]
mod allocation;
mod color_profiles;
#[cfg(feature = "cli")]
mod frames;
mod jpeg;
mod sample_ranges;
mod tiff_layouts;

use brownian::image::RgbImage;

/// Reads a file that `scripts/make_test_images.py` writes.
fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/images/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Inserts a chunk into `png`, before its first chunk of the type `next_type`.
fn insert_png_chunk(png: &[u8], next_type: &[u8], chunk_type: &[u8], payload: &[u8]) -> Vec<u8> {
    let offset = memchr::memmem::find(png, next_type).unwrap() - 4;
    let body = [chunk_type, payload].concat();
    let length = (payload.len() as u32).to_be_bytes();
    let checksum = crc32fast::hash(&body).to_be_bytes();
    [&png[..offset], &length, &body, &checksum, &png[offset..]].concat()
}

#[track_caller]
fn assert_close(actual: &RgbImage, expected: &RgbImage, tolerance: u8) {
    assert_eq!(actual.dimensions(), expected.dimensions());
    let differences = actual.iter().zip(expected.iter()).map(|(a, b)| a.abs_diff(*b));
    let max_difference = differences.max().unwrap();
    assert!(max_difference <= tolerance, "samples differ by {max_difference}");
}
