//! Assembles a TIFF page from its chunks, and interprets its samples.

use std::io::{Seek, SeekFrom};

use bytemuck::Zeroable;
use half::f16;
use image::metadata::Orientation;
use tiff::Directory;
use tiff::decoder::IfdDecoder;
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation, SampleFormat, Tag};

use super::chunk::{read_chunk, unpack_row};
use super::layout::Layout;
use super::{Tiff, find_values};
use crate::io::image::raster::{Alpha, ColorModel, Raster, Samples};
use crate::io::image::{ColorProfile, Stored, damaged, unsupported};
use crate::io::{Cause, SampleRange};
use crate::limits::try_zeroed_vec;

/// Decodes the page that `directory` describes.
pub fn decode_page(tiff: &mut Tiff<'_>, directory: &Directory) -> Result<Raster, Cause> {
    let byte_order = tiff.byte_order();
    let mut tags = tiff.read_directory_tags(directory);
    let layout = Layout::read(&mut tags, byte_order)?;
    let (color_model, alpha) = read_channels(&mut tags, &layout)?;
    let declared_ranges = read_declared_ranges(&mut tags, &layout);
    let color_profile = read_color_profile(&mut tags);
    let orientation = find_values(&mut tags, Tag::Orientation)
        .first()
        .and_then(|&code| Orientation::from_exif(code.try_into().ok()?))
        .unwrap_or(Orientation::NoTransforms);

    let has_alpha = alpha != Alpha::None;
    let samples = if layout.photometric == PhotometricInterpretation::RGBPalette {
        let color_map = find_values(&mut tags, Tag::ColorMap);
        Samples::U8(read_palette_samples(tiff.inner(), &layout, &color_map, has_alpha)?)
    } else {
        read_samples(tiff.inner(), &layout, color_model.channel_count() + usize::from(has_alpha))?
    };
    Ok(Raster {
        size: layout.size,
        samples,
        color_model,
        alpha,
        is_inverted: layout.photometric == PhotometricInterpretation::WhiteIsZero,
        declared_ranges,
        color_profile,
        orientation,
    })
}

/// Returns the meaning of the channels, after any palette or YCbCr conversion.
fn read_channels(tags: &mut IfdDecoder<'_>, layout: &Layout) -> Result<(ColorModel, Alpha), Cause> {
    use PhotometricInterpretation::{BlackIsZero, CMYK, RGB, RGBPalette, WhiteIsZero, YCbCr};
    let is_interleaved_jpeg =
        layout.compression == CompressionMethod::ModernJPEG && !layout.is_planar;
    let (color_model, stored_color_count) = match layout.photometric {
        WhiteIsZero | BlackIsZero => (ColorModel::Gray, 1),
        RGBPalette if layout.bit_depth <= 16 => (ColorModel::Rgb, 1),
        RGB => (ColorModel::Rgb, 3),
        YCbCr if is_interleaved_jpeg => (ColorModel::Rgb, 3),
        CMYK => (ColorModel::Cmyk, 4),
        _ => return Err(unsupported("TIFF")),
    };
    let channel_count = layout.samples_per_pixel;
    let extra_count =
        channel_count.checked_sub(stored_color_count).ok_or_else(|| unsupported("TIFF"))?;
    if color_model == ColorModel::Gray && extra_count > 1 {
        return Err(format!(
            "this kind of TIFF cannot be read, as its {channel_count} bands are neither gray nor \
             RGB; convert it to PNG, or to a .npy array of layers"
        )
        .into());
    }
    let first_extra = find_values(tags, Tag::ExtraSamples)
        .first()
        .map(|&code| code.try_into().ok().and_then(ExtraSamples::from_u16));
    let alpha = match first_extra {
        _ if extra_count == 0 => Alpha::None,
        Some(Some(ExtraSamples::AssociatedAlpha)) => Alpha::Premultiplied,
        // Some writers omit the tag for an alpha channel.
        Some(Some(ExtraSamples::UnassociatedAlpha)) | None => Alpha::Straight,
        _ => Alpha::None,
    };
    Ok((color_model, alpha))
}

/// Returns the ranges that `MaxSampleValue` and `BitsPerSample` declare, if narrower than 16 bits.
fn read_declared_ranges(tags: &mut IfdDecoder<'_>, layout: &Layout) -> Vec<SampleRange> {
    let mut ranges = Vec::new();
    let min = find_values(tags, Tag::MinSampleValue).into_iter().min().unwrap_or(0);
    if let Some(max) = find_values(tags, Tag::MaxSampleValue).into_iter().max()
        && max < u32::from(u16::MAX)
    {
        ranges.extend(SampleRange::new(min.into(), max.into()).ok());
    }
    if layout.bit_depth < 16 {
        ranges.push(SampleRange::from_bit_depth(layout.bit_depth as u8));
    }
    ranges
}

fn read_color_profile(tags: &mut IfdDecoder<'_>) -> Option<ColorProfile> {
    tags.get_tag_u8_vec(Tag::IccProfile).ok().map(ColorProfile::Icc)
}

/// Reads the first `channel_count` channels in the narrowest type that holds their values.
fn read_samples(
    file: &mut Stored<'_>,
    layout: &Layout,
    channel_count: usize,
) -> Result<Samples, Cause> {
    Ok(match (layout.sample_format, layout.bit_depth) {
        (SampleFormat::Uint, 8) => {
            Samples::U8(assemble_chunks(file, layout, channel_count, |bits| bits as u8)?)
        }
        (SampleFormat::Uint, bit_depth @ ..8) => {
            let levels = SampleRange::from_bit_depth(bit_depth as u8);
            let table: Vec<u8> = (0..1 << bit_depth).map(|level: u8| levels.to_u8(level)).collect();
            Samples::U8(assemble_chunks(file, layout, channel_count, |bits| table[bits as usize])?)
        }
        (SampleFormat::Uint, ..=16) => {
            Samples::U16(assemble_chunks(file, layout, channel_count, |bits| bits as u16)?)
        }
        (sample_format, _) => {
            let values = assemble_chunks(file, layout, channel_count, |bits| to_f32(bits, layout))?;
            let fits_u16 = |value: &f32| (0.0..=u16::MAX.into()).contains(value);
            if sample_format == SampleFormat::IEEEFP || !values.iter().all(fits_u16) {
                return Ok(Samples::F32(values));
            }
            let mut samples = try_zeroed_vec(values.len())?;
            for (sample, value) in samples.iter_mut().zip(values) {
                *sample = value as u16;
            }
            Samples::U16(samples)
        }
    })
}

/// Returns the value of the sample whose bit pattern is `bits`.
fn to_f32(bits: u64, layout: &Layout) -> f32 {
    match (layout.sample_format, layout.bit_depth) {
        (SampleFormat::IEEEFP, 16) => f16::from_bits(bits as u16).to_f32(),
        (SampleFormat::IEEEFP, 32) => f32::from_bits(bits as u32),
        (SampleFormat::IEEEFP, _) => f64::from_bits(bits) as f32,
        (SampleFormat::Int, bit_depth) => {
            let unused_bits = 64 - bit_depth;
            ((bits << unused_bits).cast_signed() >> unused_bits) as f32
        }
        _ => bits as f32,
    }
}

/// Reads palette indices as RGB, or as RGBA if `has_alpha`.
fn read_palette_samples(
    file: &mut Stored<'_>,
    layout: &Layout,
    color_map: &[u32],
    has_alpha: bool,
) -> Result<Vec<u8>, Cause> {
    // The map holds all reds, then all greens, then all blues.
    let entry_count = color_map.len() / 3;
    // Entries have 16 bits, but some writers store 8-bit values in them.
    let shift = if color_map.iter().all(|&value| value <= u8::MAX.into()) { 0 } else { 8 };
    let alpha_range = SampleRange::from_bit_depth(layout.bit_depth as u8);
    let alpha_count = usize::from(has_alpha);
    let stored = assemble_chunks(file, layout, 1 + alpha_count, |bits| bits as u16)?;
    let mut samples = try_zeroed_vec((3 + alpha_count) * layout.size.area())?;
    let pixels = samples.chunks_exact_mut(3 + alpha_count);
    for (pixel, stored_pixel) in pixels.zip(stored.chunks_exact(1 + alpha_count)) {
        let index = usize::from(stored_pixel[0]);
        if index >= entry_count {
            return Err(damaged(format!(
                "index {index} exceeds a palette of {entry_count} colors"
            )));
        }
        for (channel, sample) in pixel[..3].iter_mut().enumerate() {
            *sample = (color_map[channel * entry_count + index] >> shift) as u8;
        }
        if has_alpha {
            pixel[3] = alpha_range.to_u8(stored_pixel[1]);
        }
    }
    Ok(samples)
}

/// Interleaves the first `channel_count` channels of all chunks. `convert` maps each bit pattern.
fn assemble_chunks<T: Zeroable>(
    file: &mut Stored<'_>,
    layout: &Layout,
    channel_count: usize,
    convert: impl Fn(u64) -> T,
) -> Result<Vec<T>, Cause> {
    let file_length = file.seek(SeekFrom::End(0))?;
    let chunk_channel_count = layout.chunk_channel_count();
    let plane_count = if layout.is_planar { channel_count } else { 1 };
    let row_length = channel_count * layout.size.width;
    let mut samples = try_zeroed_vec(row_length * layout.size.height)?;
    let mut unpacked = try_zeroed_vec(chunk_channel_count * layout.chunk_size.width)?;
    for chunk_index in 0..plane_count * layout.chunks_per_plane() {
        let plane = chunk_index / layout.chunks_per_plane();
        let index_in_plane = chunk_index % layout.chunks_per_plane();
        let left = index_in_plane % layout.chunks_per_row() * layout.chunk_size.width;
        let top = index_in_plane / layout.chunks_per_row() * layout.chunk_size.height;
        let row_count = layout.chunk_size.height.min(layout.size.height - top);
        let mut chunk = read_chunk(file, file_length, layout, chunk_index, row_count)?;
        let output_rows = samples[top * row_length..].chunks_exact_mut(row_length);
        for (row, output_row) in chunk.chunks_exact_mut(layout.chunk_row_bytes()).zip(output_rows) {
            unpack_row(row, layout, &mut unpacked);
            let output = &mut output_row[left * channel_count..];
            if chunk_channel_count == channel_count {
                for (sample, &bits) in output.iter_mut().zip(&unpacked) {
                    *sample = convert(bits);
                }
                continue;
            }
            let pixels = output.chunks_exact_mut(channel_count);
            for (pixel, stored_pixel) in pixels.zip(unpacked.chunks_exact(chunk_channel_count)) {
                for (sample, &bits) in pixel[plane..].iter_mut().zip(stored_pixel) {
                    *sample = convert(bits);
                }
            }
        }
    }
    Ok(samples)
}
