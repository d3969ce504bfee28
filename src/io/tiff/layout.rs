//! How a TIFF page's samples are stored.

use tiff::decoder::IfdDecoder;
use tiff::tags::{
    ByteOrder, CompressionMethod, PhotometricInterpretation, PlanarConfiguration, Predictor,
    SampleFormat, Tag,
};

use super::{convert_error, read_page_size};
use crate::Size;
use crate::io::Cause;
use crate::io::image::{damaged, unsupported, validate_size};
use crate::limits::MAX_IMAGE_BYTES;

/// Bounds the unpacked row. It leaves room for many extra channels beside CMYK and alpha.
const MAX_SAMPLES_PER_PIXEL: usize = 64;

/// The `FillOrder` in which the least significant bit of each byte comes first.
const REVERSED_FILL_ORDER: u16 = 2;

/// The storage of a page in chunks, which are strips or tiles.
pub struct Layout {
    pub size: Size,
    pub photometric: PhotometricInterpretation,
    pub samples_per_pixel: usize,
    pub bit_depth: usize,
    pub sample_format: SampleFormat,
    /// Whether each channel has its own chunks.
    pub is_planar: bool,
    pub byte_order: ByteOrder,
    pub has_reversed_bits: bool,
    pub compression: CompressionMethod,
    pub predictor: Predictor,
    /// The tables that all JPEG-compressed chunks share.
    pub jpeg_tables: Option<Vec<u8>>,
    pub chunk_size: Size,
    pub chunk_offsets: Vec<u64>,
    pub chunk_lengths: Vec<u64>,
}

impl Layout {
    pub fn read(tags: &mut IfdDecoder<'_>, byte_order: ByteOrder) -> Result<Self, Cause> {
        let size = read_page_size(tags)?;
        let (chunk_size, offsets_tag, lengths_tag) = if tags.directory().contains(Tag::TileOffsets)
        {
            let width = tags.get_tag_unsigned(Tag::TileWidth).map_err(convert_error)?;
            let height = tags.get_tag_unsigned(Tag::TileLength).map_err(convert_error)?;
            (validate_size(width, height).map_err(damaged)?, Tag::TileOffsets, Tag::TileByteCounts)
        } else {
            let row_count = tags.find_tag_unsigned(Tag::RowsPerStrip).map_err(convert_error)?;
            let row_count = row_count.unwrap_or(size.height).clamp(1, size.height);
            (Size::new(size.width, row_count), Tag::StripOffsets, Tag::StripByteCounts)
        };
        let compression = read_uniform_value(tags, Tag::Compression, 1)?;
        let layout = Self {
            size,
            photometric: PhotometricInterpretation::from_u16(read_uniform_value(
                tags,
                Tag::PhotometricInterpretation,
                PhotometricInterpretation::BlackIsZero.to_u16(),
            )?)
            .ok_or_else(|| unsupported("TIFF"))?,
            samples_per_pixel: read_uniform_value(tags, Tag::SamplesPerPixel, 1)?.into(),
            bit_depth: read_uniform_value(tags, Tag::BitsPerSample, 1)?.into(),
            sample_format: SampleFormat::from_u16_exhaustive(read_uniform_value(
                tags,
                Tag::SampleFormat,
                SampleFormat::Uint.to_u16(),
            )?),
            is_planar: read_uniform_value(tags, Tag::PlanarConfiguration, 1)?
                == PlanarConfiguration::Planar.to_u16(),
            byte_order,
            has_reversed_bits: read_uniform_value(tags, Tag::FillOrder, 1)? == REVERSED_FILL_ORDER,
            compression: CompressionMethod::from_u16_exhaustive(compression),
            predictor: Predictor::from_u16(read_uniform_value(tags, Tag::Predictor, 1)?)
                .ok_or_else(|| unsupported("TIFF"))?,
            jpeg_tables: tags.get_tag_u8_vec(Tag::JPEGTables).ok(),
            chunk_size,
            chunk_offsets: tags.get_tag_u64_vec(offsets_tag).map_err(convert_error)?,
            chunk_lengths: tags.get_tag_u64_vec(lengths_tag).map_err(convert_error)?,
        };
        layout.validate()?;
        Ok(layout)
    }

    /// Returns the number of interleaved channels in a chunk.
    pub fn chunk_channel_count(&self) -> usize {
        if self.is_planar { 1 } else { self.samples_per_pixel }
    }

    /// Returns the length of a chunk's decompressed row, which is padded to whole bytes.
    pub fn chunk_row_bytes(&self) -> usize {
        (self.chunk_size.width * self.chunk_channel_count() * self.bit_depth).div_ceil(8)
    }

    pub fn chunks_per_row(&self) -> usize {
        self.size.width.div_ceil(self.chunk_size.width)
    }

    pub fn chunks_per_plane(&self) -> usize {
        self.chunks_per_row() * self.size.height.div_ceil(self.chunk_size.height)
    }

    fn validate(&self) -> Result<(), Cause> {
        let is_supported = match (self.sample_format, self.predictor) {
            (SampleFormat::Uint, Predictor::None) => matches!(self.bit_depth, 1..=16 | 32 | 64),
            (SampleFormat::Uint | SampleFormat::Int, Predictor::None | Predictor::Horizontal) => {
                matches!(self.bit_depth, 8 | 16 | 32 | 64)
            }
            (SampleFormat::IEEEFP, _) => matches!(self.bit_depth, 16 | 32 | 64),
            _ => false,
        };
        let pixel_bits = (self.chunk_channel_count() * self.bit_depth) as u64;
        if !is_supported
            || self.samples_per_pixel > MAX_SAMPLES_PER_PIXEL
            || self.chunk_size.area() as u64 * pixel_bits > 8 * MAX_IMAGE_BYTES
        {
            return Err(unsupported("TIFF"));
        }
        let plane_count = if self.is_planar { self.samples_per_pixel } else { 1 };
        let expected_count = plane_count.saturating_mul(self.chunks_per_plane());
        let actual_count = self.chunk_offsets.len().min(self.chunk_lengths.len());
        if actual_count < expected_count {
            return Err(damaged(format!(
                "a page lists {actual_count} of its {expected_count} strips or tiles"
            )));
        }
        Ok(())
    }
}

/// Reads a tag that has one value, or the same value for every channel.
fn read_uniform_value(tags: &mut IfdDecoder<'_>, tag: Tag, default: u16) -> Result<u16, Cause> {
    let values: Vec<u16> =
        tags.find_tag_unsigned_vec(tag).map_err(convert_error)?.unwrap_or_default();
    match values[..] {
        [] => Ok(default),
        [first, ..] if values.iter().all(|&value| value == first) => Ok(first),
        _ => Err(unsupported("TIFF")),
    }
}
