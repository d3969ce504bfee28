//! The mapping of 16-bit and float samples to 8 bits.

use brownian::image::{DynamicImage, ImageBuffer, ImageFormat, Luma, LumaA, Rgb, RgbImage};
use brownian::io::{self, SampleRange};

use super::{assert_close, insert_png_chunk};
use crate::images::{encoded, open, tiff};
use crate::support::{assert_mentions, street};

const MAX_SAMPLE_VALUE_TAG: u16 = 281;

fn encode_gray_png(samples: &[u16]) -> Vec<u8> {
    let image = ImageBuffer::<Luma<u16>, _>::from_raw(samples.len() as u32, 1, samples.to_vec());
    encoded(image.unwrap(), ImageFormat::Png)
}

fn encode_gray_tiff(samples: &[u16], tags: &[(u16, &[u16])]) -> Vec<u8> {
    let strip: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    tiff([samples.len() as u16, 1], &[&[(258, &[16][..]), (262, &[1])], tags].concat(), &strip)
}

fn encode_float_tiff(samples: &[f32]) -> Vec<u8> {
    let strip: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    tiff([samples.len() as u16, 1], &[(258, &[32]), (262, &[1]), (339, &[3])], &strip)
}

fn encode_pgm(samples: &[u16], max_value: u16) -> Vec<u8> {
    let mut bytes = format!("P5 {} 1 {max_value}\n", samples.len()).into_bytes();
    bytes.extend(samples.iter().flat_map(|sample| sample.to_be_bytes()));
    bytes
}

fn extract_gray(image: &RgbImage) -> Vec<u8> {
    image.pixels().map(|pixel| pixel[0]).collect()
}

fn decode_gray(bytes: &[u8]) -> Vec<u8> {
    extract_gray(&open(bytes).unwrap())
}

fn decode_gray_with_range(bytes: &[u8], range: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    extract_gray(&io::open_with(&file, Some(range.parse().unwrap())).unwrap())
}

#[test]
fn open_8_to_14_bits_in_16_returns_the_8_bit_image() {
    let expected = street(64, 48);
    for bit_depth in [8, 10, 12, 14] {
        let scale = f64::from((1 << bit_depth) - 1) / 255.0;
        let deep = ImageBuffer::from_fn(64, 48, |x, y| {
            Rgb(expected[(x, y)].0.map(|sample| (f64::from(sample) * scale).round() as u16))
        });
        for format in [ImageFormat::Png, ImageFormat::Tiff] {
            assert_close(&open(&encoded(deep.clone(), format)).unwrap(), &expected, 0);
        }
    }
}

#[test]
fn open_full_16_bit_range_divides_by_257() {
    let samples: Vec<u16> = (0..=u16::MAX).step_by(7).collect();
    let expected: Vec<u8> =
        samples.iter().map(|&sample| ((u32::from(sample) + 128) / 257) as u8).collect();
    assert_eq!(decode_gray(&encode_gray_png(&samples)), expected);
}

#[test]
fn open_dark_8_bit_image_scaled_to_16_stays_dark() {
    assert_eq!(decode_gray(&encode_gray_png(&[0, 5 * 257, 30 * 257])), [0, 5, 30]);
}

#[test]
fn open_10_bits_with_srgb_profile_uses_the_10_bit_range() {
    let image = ImageBuffer::from_fn(3, 1, |x, _| Rgb([511 * x as u16; 3]));
    let srgb = [1, 13, 0, 1];
    let png = insert_png_chunk(&encoded(image, ImageFormat::Png), b"IDAT", b"cICP", &srgb);
    assert_eq!(decode_gray(&png), [0, 127, 255]);
}

#[test]
fn open_thermal_offset_range_is_stretched() {
    let samples: Vec<u16> = (7000..=7255).collect();
    let expected: Vec<u8> = (0..=255).collect();
    assert_eq!(decode_gray(&encode_gray_tiff(&samples, &[])), expected);
    assert_eq!(decode_gray(&encode_pgm(&samples, 16383)), expected);
}

#[test]
fn infer_defective_pixels_and_padding_do_not_set_the_range() {
    let scene = (7000..=7400).flat_map(|sample| [sample; 2]).chain([7000, 7400].repeat(600));
    let range = SampleRange::infer(scene.chain([0; 500]).chain([16383; 50]).chain([12, 15000]));
    assert_eq!(range, SampleRange::new(7000.0, 7400.0).unwrap());
}

#[test]
fn infer_constant_image_is_not_stretched() {
    assert_eq!(SampleRange::infer([3000; 9]), SampleRange::new(0.0, 4095.0).unwrap());
}

#[test]
fn open_declared_range_overrides_the_least_bit_depth() {
    let samples = [0, 401, 1000];
    for bytes in [
        encode_gray_tiff(&samples, &[(MAX_SAMPLE_VALUE_TAG, &[4095])]),
        encode_pgm(&samples, 4095),
        insert_png_chunk(&encode_gray_png(&samples), b"IDAT", b"sBIT", &[12]),
    ] {
        assert_eq!(decode_gray(&bytes), [0, 25, 62]);
    }
}

#[test]
fn open_default_or_exceeded_declaration_is_ignored() {
    let samples = [0, 401, 1023];
    for bytes in [
        encode_gray_tiff(&samples, &[(MAX_SAMPLE_VALUE_TAG, &[255])]),
        encode_gray_tiff(&samples, &[(MAX_SAMPLE_VALUE_TAG, &[65535])]),
        encode_pgm(&samples, 65535),
    ] {
        assert_eq!(decode_gray(&bytes), [0, 100, 255]);
    }
}

#[test]
fn open_conforming_sbit_png_uses_the_full_range() {
    let png = insert_png_chunk(&encode_gray_png(&[0, 6400, 12800]), b"IDAT", b"sBIT", &[10]);
    assert_eq!(decode_gray(&png), [0, 25, 50]);
}

#[test]
fn open_12_bit_colors_accept_12_or_16_bit_alpha() {
    for opaque in [4095, 65535] {
        let samples = vec![0, opaque, 1606, opaque, 4095, opaque, 60000 * (opaque / 65535), 0];
        let image = ImageBuffer::<LumaA<u16>, _>::from_raw(4, 1, samples).unwrap();
        let png = encoded(DynamicImage::from(image), ImageFormat::Png);
        assert_eq!(decode_gray(&png), [0, 100, 255, 255]);
    }
}

#[test]
fn open_with_range_maps_and_clamps_stored_values() {
    let samples = [900, 1000, 1200, 1510, 4000];
    for bytes in [encode_gray_png(&samples), encode_pgm(&samples, 4095)] {
        assert_eq!(decode_gray_with_range(&bytes, "1000,1510"), [0, 0, 100, 255, 255]);
    }
}

#[test]
fn open_with_range_leaves_8_bit_images_unchanged() {
    assert_eq!(decode_gray_with_range(b"P5 2 1 255\n\x0a\x14", "0,20"), [10, 20]);
}

#[test]
fn open_float_gray_tiff_maps_the_unit_range() {
    assert_eq!(decode_gray(&encode_float_tiff(&[0.0, 0.2, 1.0])), [0, 51, 255]);
}

#[test]
fn open_float_outside_unit_range_suggests_a_range() {
    let error = open(&encode_float_tiff(&[-5.0, 36.5])).unwrap_err();
    assert_mentions(error, &["0 to 1", "--sample-range=-5,36.5"]);
}

#[test]
fn open_with_range_maps_floats_and_nan() {
    let bytes = encode_float_tiff(&[-10.0, 0.0, 41.0, f32::NAN]);
    assert_eq!(decode_gray_with_range(&bytes, "-10,41"), [0, 50, 255, 0]);
}

#[test]
fn sample_range_invalid_text_returns_error() {
    for text in ["", "5", "1,2,3", "a,b", "5,5", "9,1", "0,inf", "nan,1"] {
        assert_mentions(text.parse::<SampleRange>().unwrap_err(), &["sample range", "MIN"]);
    }
}
