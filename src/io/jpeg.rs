//! JPEG, decoded so that missing or damaged data is an error. `image` would fill it in silently.

mod integrity;
mod skip_recorder;
mod structure;

use memchr::memmem;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZByteReaderTrait;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use self::skip_recorder::SkipRecorder;
use self::structure::{FrameHeader, START_OF_IMAGE, Structure};
use super::Cause;
use super::image::raster::{Alpha, ColorModel, Raster, Samples, parse_orientation};
use super::image::{ColorProfile, Stored, damaged, unsupported};
use crate::{Error, Size, limits};

/// The metadata with which a camera announces the images that it appends to a photo: Multi-Picture
/// Format, and the XMP containers of Google's cameras and of Dynamic Depth.
const CONTAINER_SIGNATURES: [&[u8]; 3] =
    [b"MPF\0", b"ns.google.com/photos/1.0/container", b"ns.google.com/photos/dd/1.0"];
/// More appended images than this are a video, whatever their sizes.
const MAX_AUXILIARY_IMAGES: usize = 8;
/// How much the aspect ratio of a downscaled auxiliary image may differ from the photo's.
const ASPECT_RATIO_TOLERANCE: f64 = 0.02;

/// Reads only the headers. A size past the limit is an error.
pub fn size(file: Stored<'_>) -> Result<Size, Cause> {
    Ok(read_headers(file)?.1)
}

pub fn decode(bytes: &[u8]) -> Result<Raster, Cause> {
    let (decoder, size) = read_headers(SkipRecorder::new(bytes))?;
    let orientation = parse_orientation(decoder.exif().map(Vec::as_slice));
    let color_profile = decoder.icc_profile().map(ColorProfile::Icc);
    let (color_model, color_space) = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => (ColorModel::Gray, ColorSpace::Luma),
        Some(ColorSpace::CMYK | ColorSpace::YCCK) if color_profile.is_some() => {
            (ColorModel::Cmyk, ColorSpace::CMYK)
        }
        _ => (ColorModel::Rgb, ColorSpace::RGB),
    };
    Ok(Raster {
        size,
        samples: Samples::U8(decode_samples(decoder, bytes, size, color_space)?),
        color_model,
        alpha: Alpha::None,
        // JPEG stores CMYK inverted, as Photoshop writes it.
        is_inverted: color_model == ColorModel::Cmyk,
        declared_ranges: Vec::new(),
        color_profile,
        orientation,
    })
}

/// Decodes a TIFF's strip or tile. It is converted to RGB if `is_ycbcr`, and otherwise unconverted.
pub fn decode_tiff_chunk(bytes: &[u8], is_ycbcr: bool) -> Result<(Vec<u8>, Size), Cause> {
    let (decoder, size) = read_headers(SkipRecorder::new(bytes))?;
    let color_space = decoder.input_colorspace().filter(|_| !is_ycbcr).unwrap_or(ColorSpace::RGB);
    Ok((decode_samples(decoder, bytes, size, color_space)?, size))
}

/// Returns whether the first image in `bytes` is followed by another frame of a video, and not only
/// by a photo's auxiliary images, such as a depth map or a preview.
pub fn is_motion_jpeg(bytes: &[u8]) -> bool {
    // Most files have no second image, which this finds faster than parsing does.
    if bytes.get(1..).is_none_or(|rest| memmem::find(rest, START_OF_IMAGE).is_none()) {
        return false;
    }
    let first = Structure::parse(bytes);
    let (Some(photo), Some(mut offset), Some(first_scan)) =
        (&first.frame, first.end_offset, first.scans.first())
    else {
        return false;
    };
    let headers = &bytes[..first_scan.data_range.start];
    if CONTAINER_SIGNATURES.iter().any(|signature| memmem::find(headers, signature).is_some()) {
        return false;
    }
    for _ in 0..=MAX_AUXILIARY_IMAGES {
        offset += bytes[offset..].iter().take_while(|&&byte| byte == 0).count();
        let appended = Structure::parse(&bytes[offset..]);
        match (appended.frame, appended.end_offset) {
            (Some(frame), _) if !is_auxiliary_image(&frame, photo) => return true,
            (Some(_), Some(length)) => offset += length,
            _ => return false,
        }
    }
    true
}

/// Returns whether `image` is a gray map of a color `photo`, a downscaled copy or a thumbnail.
fn is_auxiliary_image(image: &FrameHeader, photo: &FrameHeader) -> bool {
    let compute_aspect_ratio = |size: Size| size.width as f64 / size.height as f64;
    let relative_aspect_ratio = compute_aspect_ratio(image.size) / compute_aspect_ratio(photo.size);
    let is_downscaled = image.size.area() < photo.size.area()
        && (relative_aspect_ratio - 1.0).abs() <= ASPECT_RATIO_TOLERANCE;
    let is_thumbnail = image.size.area() <= photo.size.area() / 4;
    image.components.len() < photo.components.len() || is_downscaled || is_thumbnail
}

fn read_headers<T: ZByteReaderTrait>(file: T) -> Result<(JpegDecoder<T>, Size), Cause> {
    // Headers are read leniently: cameras leave stray bytes between them, and no pixel is lost by it.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(file, options);
    decoder.decode_headers().map_err(|error| convert_error(error, u16::MAX.into()))?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let size = Size::new(width, height);
    limits::check_size(size)?;
    Ok((decoder, size))
}

/// Decodes the scans of `bytes`, whose headers `decoder` has read, and verifies their integrity.
fn decode_samples(
    mut decoder: JpegDecoder<SkipRecorder<'_>>,
    bytes: &[u8],
    size: Size,
    color_space: ColorSpace,
) -> Result<Vec<u8>, Cause> {
    let structure = Structure::parse(bytes);
    if structure.frame.as_ref().is_some_and(|frame| frame.bit_depth > 8) {
        return Err(unsupported("JPEG"));
    }
    let options = decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(color_space);
    decoder.set_options(options);
    let mut samples = limits::try_zeroed_vec(color_space.num_components() * size.area())?;
    let coefficient_bytes = size_of::<i16>() * samples.len();
    decoder.decode_into(&mut samples).map_err(|error| convert_error(error, coefficient_bytes))?;
    integrity::verify_scans(bytes, &structure, &decoder.into_inner().into_skipped_ranges())?;
    Ok(samples)
}

/// Converts the decoder's error. It omits the size of a failed allocation, so `buffer_bytes` is an
/// estimate of that.
fn convert_error(error: DecodeErrors, buffer_bytes: usize) -> Cause {
    match error {
        DecodeErrors::Unsupported(_) => unsupported("JPEG"),
        DecodeErrors::FormatStatic(message) if message.starts_with("Could not allocate") => {
            Error::OutOfMemory { path: None, bytes: buffer_bytes }.into()
        }
        _ => damaged(error),
    }
}
