//! WebP decoding.

use std::hint::black_box;

use image_webp::{DecodingError, WebPDecoder};

use super::raster::{Raster, Samples, parse_orientation};
use super::{ColorProfile, Rasters, Stored, damaged, unsupported, validate_size};
use crate::io::Cause;
use crate::limits::try_zeroed_vec;

/// The most that the decoder allocates for itself: RGBA pixels, and the planes of a lossy frame.
const WORKING_BYTES_PER_PIXEL: usize = 7;
/// What an animation adds to that: its canvas, and a copy of the frame.
const ANIMATION_BYTES_PER_PIXEL: usize = 4;
/// The largest ICC or EXIF chunk that is read.
const MAX_METADATA_BYTES: usize = 16 << 20;

/// Returns the number of animation frames, which is 0 for a still image.
pub fn count_frames(file: Stored<'_>) -> Result<usize, Cause> {
    Ok(WebPDecoder::new(file)?.num_frames() as usize)
}

/// Decodes a still image, or the frames of an animation lazily and composited.
pub fn read_frames(file: Stored<'_>) -> Result<Rasters<'_>, Cause> {
    let mut decoder = WebPDecoder::new(file).map_err(convert_error)?;
    decoder.set_memory_limit(MAX_METADATA_BYTES);
    let (width, height) = decoder.dimensions();
    let size = validate_size(width, height)?;
    let color_profile = decoder.icc_profile().map_err(convert_error)?.map(ColorProfile::Icc);
    let orientation = parse_orientation(decoder.exif_metadata().map_err(convert_error)?.as_deref());
    let channel_count = if decoder.has_alpha() { 4 } else { 3 };
    let animation_bytes = if decoder.is_animated() { ANIMATION_BYTES_PER_PIXEL } else { 0 };
    let working_bytes = (WORKING_BYTES_PER_PIXEL + animation_bytes) * size.area();
    Ok(Box::new((0..decoder.num_frames().max(1)).map(move |_| {
        let mut samples = try_zeroed_vec(channel_count * size.area())?;
        // The decoder aborts if its own allocation fails, so that amount is allocated here first.
        drop(black_box(try_zeroed_vec::<u8>(working_bytes)?));
        if decoder.is_animated() {
            decoder.read_frame(&mut samples).map_err(convert_error)?;
        } else {
            decoder.read_image(&mut samples).map_err(convert_error)?;
        }
        let raster = Raster::new(size, channel_count, Samples::U8(samples));
        Ok(Raster { color_profile: color_profile.clone(), orientation, ..raster })
    })))
}

fn convert_error(error: DecodingError) -> Cause {
    match error {
        DecodingError::UnsupportedFeature(_) => unsupported("WebP"),
        _ => damaged(error),
    }
}
