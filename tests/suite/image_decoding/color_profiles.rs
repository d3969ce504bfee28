//! Embedded color profiles, and metadata that follows the pixels.

use std::io::Cursor;

use brownian::image::codecs::jpeg::JpegEncoder;
use brownian::image::codecs::png::PngEncoder;
use brownian::image::codecs::tiff::TiffEncoder;
use brownian::image::codecs::webp::WebPEncoder;
use brownian::image::{
    DynamicImage, GrayImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, imageops,
};
use moxcms::ColorProfile;

use super::{assert_close, insert_png_chunk, read_fixture};
use crate::images::{encoded, exif, open};
use crate::support::street;

const FORMATS: [ImageFormat; 4] =
    [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Tiff, ImageFormat::WebP];
const STORED_COLOR: [u8; 3] = [180, 100, 70];
/// `STORED_COLOR` converted to sRGB by Little CMS, from each color space.
const FROM_DISPLAY_P3: [u8; 3] = [193, 95, 62];
const FROM_ADOBE_RGB: [u8; 3] = [203, 100, 66];
const FROM_PROPHOTO: [u8; 3] = [246, 92, 80];

fn encode_with_profile(image: &DynamicImage, format: ImageFormat, profile: &[u8]) -> Vec<u8> {
    fn write_image(image: &DynamicImage, mut encoder: impl ImageEncoder, profile: &[u8]) {
        encoder.set_icc_profile(profile.to_vec()).unwrap();
        image.write_with_encoder(encoder).unwrap();
    }
    let mut file = Cursor::new(Vec::new());
    match format {
        ImageFormat::Jpeg => write_image(image, JpegEncoder::new(&mut file), profile),
        ImageFormat::Png => write_image(image, PngEncoder::new(&mut file), profile),
        ImageFormat::Tiff => write_image(image, TiffEncoder::new(&mut file), profile),
        _ => write_image(image, WebPEncoder::new_lossless(&mut file), profile),
    }
    file.into_inner()
}

fn fill_image(color: [u8; 3]) -> RgbImage {
    RgbImage::from_pixel(8, 8, Rgb(color))
}

#[test]
fn open_wide_gamut_profile_converts_to_srgb() {
    let image = DynamicImage::from(fill_image(STORED_COLOR));
    for (profile, expected) in [
        (ColorProfile::new_display_p3(), FROM_DISPLAY_P3),
        (ColorProfile::new_adobe_rgb(), FROM_ADOBE_RGB),
        (ColorProfile::new_pro_photo_rgb(), FROM_PROPHOTO),
    ] {
        for format in FORMATS {
            let bytes = encode_with_profile(&image, format, &profile.encode().unwrap());
            let tolerance = if format == ImageFormat::Jpeg { 4 } else { 1 };
            assert_close(&open(&bytes).unwrap(), &fill_image(expected), tolerance);
        }
    }
}

#[test]
fn open_profile_applies_to_alpha_and_16_bit_images() {
    let image = DynamicImage::from(fill_image(STORED_COLOR));
    let profile = ColorProfile::new_adobe_rgb().encode().unwrap();
    for variant in [image.to_rgba8().into(), image.to_rgb16().into(), image.to_rgba16().into()] {
        let bytes = encode_with_profile(&variant, ImageFormat::Png, &profile);
        assert_close(&open(&bytes).unwrap(), &fill_image(FROM_ADOBE_RGB), 1);
    }
}

#[test]
fn open_linear_gray_profile_converts_to_srgb() {
    let profile = ColorProfile::new_gray_with_gamma(1.0).encode().unwrap();
    let image = GrayImage::from_pixel(8, 8, Luma([55])).into();
    let bytes = encode_with_profile(&image, ImageFormat::Png, &profile);
    assert_close(&open(&bytes).unwrap(), &fill_image([128; 3]), 1);
}

#[test]
fn open_linear_16_bit_profile_keeps_shadow_detail() {
    let profile = ColorProfile::new_gray_with_gamma(1.0).encode().unwrap();
    // This is 0 at 8 bits, and 5 after the sRGB curve.
    let image = ImageBuffer::from_pixel(8, 8, Luma([100u16])).into();
    let bytes = encode_with_profile(&image, ImageFormat::Png, &profile);
    assert_close(&open(&bytes).unwrap(), &fill_image([5; 3]), 1);
}

#[test]
fn open_cmyk_profile_converts_to_srgb() {
    let expected = open(&read_fixture("cmyk-profile-expected.png")).unwrap();
    for name in ["cmyk-profile.jpg", "cmyk-profile.tif"] {
        assert_close(&open(&read_fixture(name)).unwrap(), &expected, 3);
    }
}

#[test]
fn open_srgb_invalid_or_mismatched_profile_leaves_samples_unchanged() {
    let image = DynamicImage::from(street(64, 48));
    for profile in [
        ColorProfile::new_srgb().encode().unwrap(),
        ColorProfile::new_gray_with_gamma(1.0).encode().unwrap(),
        b"not a profile".to_vec(),
    ] {
        for format in FORMATS {
            let actual = open(&encode_with_profile(&image, format, &profile)).unwrap();
            assert_close(&actual, &open(&encoded(image.clone(), format)).unwrap(), 0);
        }
    }
}

#[cfg(feature = "cli")]
#[test]
fn describe_invalid_profile_logs_warning() {
    let directory = tempfile::tempdir().unwrap();
    let bytes = encode_with_profile(&street(64, 48).into(), ImageFormat::Jpeg, b"not a profile");
    std::fs::write(directory.path().join("a.jpg"), bytes).unwrap();
    let outcome =
        crate::command_line::run(&directory, "describe a.jpg --out a.npy --backend cpu", 0);
    crate::support::assert_mentions(outcome.stderr, &["a.jpg", "color profile is invalid"]);
}

#[test]
fn open_png_cicp_overrides_icc_profile() {
    let profile = ColorProfile::new_pro_photo_rgb().encode().unwrap();
    let png = encode_with_profile(&fill_image(STORED_COLOR).into(), ImageFormat::Png, &profile);
    let display_p3 = [12, 13, 0, 1];
    let bt709 = [1, 1, 0, 1];
    for (code_points, expected) in [(display_p3, FROM_DISPLAY_P3), (bt709, STORED_COLOR)] {
        let bytes = insert_png_chunk(&png, b"IDAT", b"cICP", &code_points);
        assert_close(&open(&bytes).unwrap(), &fill_image(expected), 1);
    }
}

#[test]
fn open_png_exif_after_pixels_applies_every_orientation() {
    let image = street(16, 12);
    let png = encoded(image.clone(), ImageFormat::Png);
    let expected_images = [
        image.clone(),
        imageops::flip_horizontal(&image),
        imageops::rotate180(&image),
        imageops::flip_vertical(&image),
        imageops::flip_horizontal(&imageops::rotate90(&image)),
        imageops::rotate90(&image),
        imageops::flip_horizontal(&imageops::rotate270(&image)),
        imageops::rotate270(&image),
    ];
    for (orientation, expected) in (1..).zip(expected_images) {
        let bytes = insert_png_chunk(&png, b"IEND", b"eXIf", &exif(orientation));
        assert_close(&open(&bytes).unwrap(), &expected, 0);
    }
}
