//! BMP and PNM, through the `image` crate's decoders.

use image::codecs::pnm::PnmDecoder;
use image::{ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::raster::{Raster, Samples};
use super::{ColorProfile, Stored, damaged, unsupported, validate_size};
use crate::io::{Cause, SampleRange};
use crate::limits::try_zeroed_vec;

/// Decodes a file of `format` that has integer samples and one frame.
pub fn decode(file: Stored<'_>, format: ImageFormat) -> Result<Raster, Cause> {
    let decoder = ImageReader::with_format(file, format).into_decoder();
    read_raster(decoder.map_err(|error| convert_error(error, format))?, format)
}

/// Decodes a PNM file. 16-bit samples keep their stored values, and `maxval` declares their range.
pub fn decode_pnm(file: Stored<'_>) -> Result<Raster, Cause> {
    let decoder = PnmDecoder::new(file).map_err(|error| convert_error(error, ImageFormat::Pnm))?;
    let max_value = decoder.header().maximal_sample();
    let mut raster = read_raster(decoder, ImageFormat::Pnm)?;
    // Writers use 65535 for samples of any bit depth, so that value declares nothing.
    let full_scale = u32::from(u16::MAX);
    if let Samples::U16(samples) = &mut raster.samples
        && max_value < full_scale
    {
        // The decoder has scaled the samples up to 16 bits, which this inverts.
        for sample in samples {
            *sample = ((u32::from(*sample) * max_value + full_scale / 2) / full_scale) as u16;
        }
        raster.declared_ranges.push(SampleRange::new(0.0, max_value.into())?);
    }
    Ok(raster)
}

fn read_raster(mut decoder: impl ImageDecoder, format: ImageFormat) -> Result<Raster, Cause> {
    let (width, height) = decoder.dimensions();
    let size = validate_size(width, height)?;
    let color_type = decoder.color_type();
    let color_profile = decoder.icc_profile().ok().flatten().map(ColorProfile::Icc);
    let channel_count = usize::from(color_type.channel_count());
    let read_into = |bytes| decoder.read_image(bytes).map_err(|error| convert_error(error, format));
    let samples = if color_type.bytes_per_pixel() == color_type.channel_count() {
        let mut samples = try_zeroed_vec(channel_count * size.area())?;
        read_into(&mut samples)?;
        Samples::U8(samples)
    } else {
        let mut samples = try_zeroed_vec(channel_count * size.area())?;
        read_into(bytemuck::cast_slice_mut(&mut samples))?;
        Samples::U16(samples)
    };
    Ok(Raster { color_profile, ..Raster::new(size, channel_count, samples) })
}

fn convert_error(error: ImageError, format: ImageFormat) -> Cause {
    match error {
        ImageError::Unsupported(_) => unsupported(&format!("{format:?}").to_uppercase()),
        ImageError::Limits(_) => error.into(),
        _ => damaged(error),
    }
}
