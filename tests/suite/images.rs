//! Image files as people really save them.

use std::io::Cursor;

use brownian::image::codecs::jpeg::JpegEncoder;
use brownian::image::codecs::png::PngEncoder;
use brownian::image::{
    DynamicImage, ImageEncoder, ImageFormat, Rgb, Rgb32FImage, RgbImage, Rgba, RgbaImage, imageops,
};
use brownian::io;

use crate::support::{assert_mentions, street};

pub fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Opens bytes from a file whose name says nothing true about them.
pub fn open(bytes: &[u8]) -> brownian::Result<RgbImage> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("café photo.JPG");
    std::fs::write(&path, bytes).unwrap();
    io::open(path)
}

pub fn exif(orientation: u8) -> Vec<u8> {
    [
        b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0".as_slice(),
        &[orientation, 0, 0, 0, 0, 0, 0, 0],
    ]
    .concat()
}

#[test]
fn lossless_formats_and_depths_give_the_same_picture() {
    use ImageFormat::{Bmp, Png, Pnm, Tiff, WebP};
    let picture = DynamicImage::from(street(67, 45));
    for format in [Png, Bmp, Tiff, WebP, Pnm] {
        assert!(
            open(&encoded(picture.clone(), format)).unwrap() == picture.to_rgb8(),
            "{format:?}"
        );
    }
    for bytes in [
        encoded(picture.to_rgba8(), Png),
        encoded(picture.to_rgb16(), Png),
        encoded(picture.to_rgb32f(), Tiff),
    ] {
        assert!(open(&bytes).unwrap() == picture.to_rgb8());
    }
    assert!(open(&encoded(picture.grayscale(), Png)).unwrap() == picture.grayscale().to_rgb8());
}

#[test]
fn transparent_parts_lie_on_white() {
    let picture = RgbaImage::from_fn(2, 1, |x, _| Rgba([10, 20, 30, [0, 255][x as usize]]));
    assert_eq!(*open(&encoded(picture, ImageFormat::Png)).unwrap(), [255, 255, 255, 10, 20, 30]);
}

#[test]
fn a_sideways_photo_is_turned_upright() {
    let upright = street(64, 48);
    let mut png = Vec::new();
    let mut encoder = PngEncoder::new(&mut png);
    encoder.set_exif_metadata(exif(6)).unwrap();
    imageops::rotate270(&upright).write_with_encoder(encoder).unwrap();
    assert!(open(&png).unwrap() == upright);

    let jpeg = |orientation| {
        let mut jpeg = Vec::new();
        let mut encoder = JpegEncoder::new(&mut jpeg);
        encoder.set_exif_metadata(exif(orientation)).unwrap();
        upright.write_with_encoder(encoder).unwrap();
        open(&jpeg).unwrap()
    };
    assert!(jpeg(8) == imageops::rotate270(&jpeg(1)));
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Pnm, Tiff, WebP};
    for format in [Jpeg, Png, Bmp, Gif, Tiff, WebP, Pnm] {
        let bytes = encoded(street(200, 150), format);
        for kept in [20, bytes.len() / 3, bytes.len() * 9 / 10] {
            assert_mentions(
                open(&bytes[..kept]).expect_err(&format!("{format:?} cut to {kept}")),
                &["café photo.JPG"],
            );
        }
    }
    assert_mentions(open(b"").unwrap_err(), &["empty"]);
    assert_mentions(open(b"some notes").unwrap_err(), &["not a JPEG"]);
}

#[test]
fn a_thumbnail_does_not_hide_a_cut_and_a_trailer_is_no_fault() {
    let (jpeg, thumbnail) =
        (encoded(street(200, 150), ImageFormat::Jpeg), encoded(street(8, 8), ImageFormat::Jpeg));
    let segment =
        [&[0xff, 0xe5], &(thumbnail.len() as u16 + 2).to_be_bytes()[..], &thumbnail].concat();
    let with_thumbnail = [&jpeg[..2], &segment, &jpeg[2..]].concat();
    assert!(
        open(&[&with_thumbnail[..], b"a phone's own data"].concat()).unwrap()
            == open(&jpeg).unwrap()
    );
    assert_mentions(
        open(&with_thumbnail[..with_thumbnail.len() - 300]).unwrap_err(),
        &["cut short"],
    );
}

#[test]
fn huge_headers_and_floats_out_of_range_are_refused() {
    assert_mentions(open(b"P6 60000 60000 255 ").unwrap_err(), &["60000×60000", "268 megapixels"]);
    let floats = Rgb32FImage::from_pixel(2, 2, Rgb([200.0; 3]));
    assert_mentions(open(&encoded(floats, ImageFormat::Tiff)).unwrap_err(), &["0 to 1", "200"]);
}

#[test]
fn an_end_marker_does_not_hide_a_cut_and_stray_bytes_are_no_fault() {
    let jpeg = encoded(street(200, 150), ImageFormat::Jpeg);
    for kept in [jpeg.len() / 3, jpeg.len() - 40] {
        assert_mentions(
            open(&[&jpeg[..kept], &[0xff, 0xd9]].concat()).unwrap_err(),
            &["cut short"],
        );
    }
    // After the JFIF segment, and before the end marker.
    for at in [20, jpeg.len() - 2] {
        assert!(
            open(&[&jpeg[..at], b"stray bytes", &jpeg[at..]].concat()).unwrap()
                == open(&jpeg).unwrap()
        );
    }
}

#[test]
fn a_progressive_jpeg_needs_its_first_scan_and_its_end() {
    let jpeg = include_bytes!("../data/progressive.jpg");
    let first_scan = jpeg.windows(2).position(|marker| marker == [0xff, 0xda]).unwrap();
    assert_eq!(open(jpeg).unwrap().dimensions(), (96, 72));
    for cut in
        [[&jpeg[..first_scan + 40], &[0xff, 0xd9]].concat(), jpeg[..jpeg.len() - 50].to_vec()]
    {
        assert_mentions(open(&cut).unwrap_err(), &["cut short"]);
    }
}

/// A little-endian TIFF of one strip, whose tags all hold 16-bit values.
pub fn tiff([width, height]: [u16; 2], tags: &[(u16, &[u16])], strip: &[u8]) -> Vec<u8> {
    let layout = [(256, width), (257, height), (273, 8), (278, height), (279, strip.len() as u16)];
    let mut tags = Vec::from_iter(tags.iter().map(|&(tag, values)| (tag, values.to_vec())));
    tags.extend(layout.map(|(tag, value)| (tag, vec![value])));
    tags.sort();
    let (mut data, mut directory) = (strip.to_vec(), vec![tags.len() as u16]);
    for (tag, values) in tags {
        let count = values.len() as u16;
        let field = if count <= 2 {
            [values[0], values[values.len() - 1]]
        } else {
            [8 + data.len() as u16, 0]
        };
        directory.extend([tag, 3, count, 0, field[0], field[1]]);
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
    let directory =
        Vec::from_iter(directory.iter().chain(&[0, 0]).flat_map(|value| value.to_le_bytes()));
    [b"II*\0".as_slice(), &(8 + data.len() as u32).to_le_bytes(), &data, &directory].concat()
}

#[test]
fn tiffs_with_a_palette_alpha_or_ycbcr_show_their_pictures() {
    let [bits, compression, meaning, samples, palette, extra] = [258, 259, 262, 277, 320, 338];
    for (depth, indices) in [(8, &[1, 2, 15, 0, 0, 3][..]), (4, &[0x12, 0xf0, 0x00, 0x30])] {
        let ramp = |step| (0..1u16 << depth).map(move |index| index * step % 256 * 257);
        let colours = Vec::from_iter([1, 2, 10].into_iter().flat_map(ramp));
        let file = tiff([3, 2], &[(bits, &[depth]), (meaning, &[3]), (palette, &colours)], indices);
        assert_eq!(
            *open(&file).unwrap(),
            [1, 2, 10, 2, 4, 20, 15, 30, 150, 0, 0, 0, 0, 0, 0, 3, 6, 30]
        );
    }
    let grey = tiff(
        [2, 1],
        &[(bits, &[8, 8]), (meaning, &[1]), (samples, &[2]), (extra, &[2])],
        &[10, 0, 20, 255],
    );
    assert_eq!(*open(&grey).unwrap(), [255, 255, 255, 20, 20, 20]);

    let jpeg = encoded(street(64, 48), ImageFormat::Jpeg);
    let file = tiff(
        [64, 48],
        &[(bits, &[8; 3]), (compression, &[7]), (meaning, &[6]), (samples, &[3])],
        &jpeg,
    );
    assert!(
        open(&file).unwrap().iter().zip(&*open(&jpeg).unwrap()).all(|(a, b)| a.abs_diff(*b) <= 1)
    );

    let lab = tiff([1, 1], &[(bits, &[8; 3]), (meaning, &[8]), (samples, &[3])], &[1, 2, 3]);
    assert_mentions(open(&lab).unwrap_err(), &["this kind of TIFF", "convert it to PNG"]);
}

#[test]
fn a_raw_files_preview_is_not_taken_for_the_photo() {
    let page = |kind| tiff([1, 1], &[(254, &[kind]), (258, &[8]), (262, &[1])], &[7]);
    assert_eq!(*open(&page(2)).unwrap(), [7; 3]);
    assert_mentions(open(&page(1)).unwrap_err(), &["preview", "raw"]);
}

#[test]
fn a_large_file_is_read_like_a_small_one() {
    for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Tiff] {
        let (small, file) =
            (encoded(street(67, 45), format), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, &small).unwrap();
        file.as_file().set_len(17 << 20).unwrap();
        assert!(io::open(&file).unwrap() == open(&small).unwrap(), "{format:?}");
    }
}

/// Pillow and tifffile saved these from `plain.png`, which is our own drawing.
#[test]
fn other_programs_files_show_the_picture_that_they_were_saved_from() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/pictures");
    let (plain, paths) =
        (io::open(format!("{folder}/plain.png")).unwrap(), io::images_in(folder).unwrap());
    assert_eq!(paths.len(), 13);
    for path in paths {
        let (found, allowed) =
            (io::open(&path).unwrap(), if path.extension().unwrap() == "jpg" { 4 } else { 0 });
        assert_eq!(found.dimensions(), plain.dimensions());
        assert!(found.iter().zip(&*plain).all(|(a, b)| a.abs_diff(*b) <= allowed), "{path:?}");
    }
}

#[test]
fn a_stream_of_pictures_is_not_taken_for_its_first() {
    for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Pnm] {
        let frame = encoded(street(16, 8), format);
        for (padding, trailer) in [(0, 0), (300, 0), (0, 17 << 20)] {
            let stream = [frame.clone(), vec![0; padding], frame.clone(), vec![0; trailer]];
            assert_mentions(open(&stream.concat()).unwrap_err(), &["yuv4mpegpipe"]);
        }
    }
    let jpeg = encoded(street(16, 8), ImageFormat::Jpeg);
    let with_depth_map = [&jpeg[..20], b"\xff\xe2\0\x06MPF\0", &jpeg[20..], &jpeg].concat();
    assert!(open(&with_depth_map).unwrap() == open(&jpeg).unwrap());
}
