//! Images that need more memory than the process may allocate.

use std::process::Command;

use brownian::image::ImageFormat;
use memchr::memmem;

use super::{insert_png_chunk, read_fixture};
use crate::images::{encoded, tiff};
use crate::support::{assert_mentions, street};

/// Describes `bytes` with 400 MB of address space, and expects an out-of-memory error.
#[track_caller]
fn assert_out_of_memory(bytes: &[u8]) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("large"), bytes).unwrap();
    let script =
        r#"ulimit -v 400000; exec "$0" describe large --out a.npy --backend cpu --threads 1"#;
    let output = Command::new("sh")
        .current_dir(&directory)
        .args(["-c", script, env!("CARGO_BIN_EXE_brownian")])
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    assert_mentions(stderr, &["large: out of memory"]);
}

/// Overwrites the bytes that start `distance` after the first `signature` in `file`.
fn patch_header(mut file: Vec<u8>, signature: &[u8], distance: usize, bytes: &[u8]) -> Vec<u8> {
    let offset = memmem::find(&file, signature).unwrap() + distance;
    file[offset..offset + bytes.len()].copy_from_slice(bytes);
    file
}

/// Returns a valid black TIFF that stores no pixels, as its only strip is sparse.
fn encode_sparse_tiff(extent: u16, tags: &[(u16, &[u16])]) -> Vec<u8> {
    let strip_offsets_entry = b"\x11\x01\x03\0\x01\0\0\0";
    patch_header(tiff([extent; 2], tags, &[]), strip_offsets_entry, 8, &[0; 4])
}

#[test]
fn decode_pixel_buffer_too_large_returns_out_of_memory() {
    let extent = 16_000u16;
    let encode_small = |format| encoded(street(8, 8), format);
    let jpeg_size = extent.to_be_bytes().repeat(2);
    assert_out_of_memory(&patch_header(read_fixture("baseline.jpg"), b"\xff\xc0", 5, &jpeg_size));
    let gif_size = extent.to_le_bytes().repeat(2);
    assert_out_of_memory(&patch_header(encode_small(ImageFormat::Gif), b"GIF", 6, &gif_size));
    let bmp_size = u32::from(extent).to_le_bytes().repeat(2);
    assert_out_of_memory(&patch_header(encode_small(ImageFormat::Bmp), b"BM", 18, &bmp_size));
    assert_out_of_memory(format!("P6 {extent} {extent} 255 ").as_bytes());
    assert_out_of_memory(&encode_sparse_tiff(extent, &[(258, &[8; 3]), (262, &[2]), (277, &[3])]));

    let png = encode_small(ImageFormat::Png);
    let header = [u32::from(extent).to_be_bytes().repeat(2), vec![8, 2, 0, 0, 0]].concat();
    let without_header = [&png[..8], &png[33..]].concat();
    assert_out_of_memory(&insert_png_chunk(&without_header, b"IDAT", b"IHDR", &header));
}

#[test]
fn decode_progressive_coefficients_too_large_returns_out_of_memory() {
    let size = 8000u16.to_be_bytes().repeat(2);
    assert_out_of_memory(&patch_header(read_fixture("progressive.jpg"), b"\xff\xc2", 5, &size));
}

#[test]
fn decode_webp_working_buffers_too_large_returns_out_of_memory() {
    let size = (7999u32 | 7999 << 14).to_le_bytes();
    assert_out_of_memory(&patch_header(
        encoded(street(8, 8), ImageFormat::WebP),
        b"VP8L",
        9,
        &size,
    ));
}

#[test]
fn decode_rgb_conversion_too_large_returns_out_of_memory() {
    assert_out_of_memory(&encode_sparse_tiff(10_500, &[(258, &[8]), (262, &[1])]));
}

#[test]
fn decode_rotation_too_large_returns_out_of_memory() {
    assert_out_of_memory(&encode_sparse_tiff(8200, &[(258, &[8]), (262, &[1]), (274, &[6])]));
}
