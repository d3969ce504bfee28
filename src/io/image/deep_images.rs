//! Reading a set of 16-bit or float image files with one sample range.

use std::io::Read;
use std::path::Path;

use image::{ImageDecoder, ImageFormat, ImageReader, RgbImage};
use tiff::tags::Tag;

use super::raster::{Raster, Samples};
use super::{EncodedImage, catch_decoder_panic};
use crate::Result;
use crate::io::{Cause, Opened, SampleRange, SampleRanges};

/// The offset of the bit depth in a PNG file, whose first chunk is always `IHDR`.
const PNG_BIT_DEPTH_OFFSET: usize = 24;

/// Reads an image with `sample_range`, or else with the entry of `defaults` for its sample type.
///
/// # Errors
///
/// Returns the errors of [`open`](super::open).
pub fn open_with_defaults(
    path: &Path,
    sample_range: Option<SampleRange>,
    defaults: SampleRanges,
) -> Result<RgbImage> {
    let image = EncodedImage::read(Opened::file(path)?, "")?;
    let is_pnm = image.format == ImageFormat::Pnm;
    image.decode_first_frame(path, |raster| {
        sample_range.or(match raster.samples {
            Samples::U8(_) => None,
            // The full range of a PNM file ends at its `maxval`.
            Samples::U16(_) if is_pnm && defaults.uint16 == Some(SampleRange::FULL) => {
                raster.declared_ranges.first().copied().or(defaults.uint16)
            }
            Samples::U16(_) => defaults.uint16,
            Samples::F32(_) => defaults.float,
        })
    })
}

/// Decodes the first frame of a regular file, if it is readable and has 16-bit samples.
///
/// Of an 8-bit file, only the header is read.
pub fn read_u16_raster(path: &Path) -> Option<Raster> {
    let header = EncodedImage::open_unread(path)?;
    // A header that this check cannot parse is left to the decoder.
    if !catch_decoder_panic(|| has_deep_samples(&header)).unwrap_or(true) {
        return None;
    }
    let image = EncodedImage::read(Opened::file(path).ok()?, "").ok()?;
    let decode_first = || image.read_rasters(image.frame_count())?.next().transpose();
    catch_decoder_panic(decode_first).ok()?.filter(Raster::has_u16_samples)
}

/// Returns whether the header of `image` declares more than 8 bits per sample.
fn has_deep_samples(image: &EncodedImage) -> Result<bool, Cause> {
    let mut reader = image.store.reader()?;
    Ok(match image.format {
        ImageFormat::Png => {
            let mut header = [0; PNG_BIT_DEPTH_OFFSET + 1];
            reader.read_exact(&mut header)?;
            header[PNG_BIT_DEPTH_OFFSET] > 8
        }
        ImageFormat::Pnm => {
            let decoder = ImageReader::with_format(reader, image.format).into_decoder()?;
            decoder.color_type().bytes_per_pixel() > decoder.color_type().channel_count()
        }
        ImageFormat::Tiff => {
            let mut decoder = tiff::decoder::Decoder::new(reader)?;
            let bit_depths = decoder.find_tag_unsigned_vec::<u16>(Tag::BitsPerSample)?;
            bit_depths.into_iter().flatten().any(|bit_depth| bit_depth > 8)
        }
        _ => false,
    })
}
