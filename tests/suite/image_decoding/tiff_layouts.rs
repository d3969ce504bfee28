//! The ways in which a TIFF stores its samples.

use brownian::image::{DynamicImage, Rgb, RgbImage};

use super::{assert_close, read_fixture};
use crate::images::{open, tiff};
use crate::support::assert_mentions;

/// The image that `scripts/make_test_images.py` saves in each layout.
fn draw_gradient() -> RgbImage {
    RgbImage::from_fn(37, 21, |x, y| Rgb([7 * x, 12 * y, 3 * (x + y)].map(|sample| sample as u8)))
}

#[test]
fn tiff_rgb_layouts_return_the_saved_image() {
    for name in [
        "planar-tiles-16-bit.tif",
        "packed-12-bit.tif",
        "float-predictor.tif",
        "extra-sample-predictor.tif",
        "planar-cmyk-packbits.tif",
    ] {
        assert_close(&open(&read_fixture(name)).unwrap(), &draw_gradient(), 0);
    }
}

#[test]
fn tiff_gray_layouts_return_the_saved_image() {
    let gradient = draw_gradient();
    let expected = RgbImage::from_fn(37, 21, |x, y| Rgb([gradient[(x, y)][0]; 3]));
    for name in ["planar-gray-alpha.tif", "white-is-zero-12-bit.tif", "signed-32-bit.tif"] {
        assert_close(&open(&read_fixture(name)).unwrap(), &expected, 0);
    }
}

#[test]
fn tiff_lzw_tiles_return_the_saved_image() {
    let expected = open(&read_fixture("lzw-tiles-expected.png")).unwrap();
    assert_close(&open(&read_fixture("lzw-tiles.tif")).unwrap(), &expected, 0);
}

#[test]
fn tiff_group_4_returns_the_saved_image() {
    let gradient = draw_gradient();
    let mask = brownian::image::GrayImage::from_fn(37, 21, |x, y| {
        [if gradient[(x, y)][2] > 80 { 255 } else { 0 }].into()
    });
    let expected = DynamicImage::from(mask).into_rgb8();
    assert_close(&open(&read_fixture("group-4.tif")).unwrap(), &expected, 0);
}

#[test]
fn tiff_corrupt_deflate_data_is_damaged() {
    let mut bytes = read_fixture("planar-gray-alpha.tif");
    let checksum_index = bytes.len() - 1;
    bytes[checksum_index] ^= 1;
    assert_mentions(open(&bytes).unwrap_err(), &["damaged"]);
}

#[test]
fn tiff_multispectral_bands_return_error() {
    let bytes = tiff([1, 1], &[(258, &[8; 5]), (262, &[1]), (277, &[5])], &[1, 2, 3, 4, 5, 0]);
    assert_mentions(open(&bytes).unwrap_err(), &["5 bands", ".npy"]);
}

#[test]
fn tiff_rgb_with_thousands_of_extra_channels_returns_error() {
    let bytes = tiff([1, 1], &[(258, &[1]), (262, &[2]), (277, &[8000])], &[0; 1000]);
    assert_mentions(open(&bytes).unwrap_err(), &["TIFF cannot be read"]);
}
