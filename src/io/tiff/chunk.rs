//! Decompression and unpacking of a TIFF's strips and tiles.

use std::io::{ErrorKind, Read, Seek, SeekFrom};

use flate2::bufread::ZlibDecoder;
use tiff::tags::{ByteOrder, CompressionMethod, PhotometricInterpretation, Predictor};
use weezl::{BitOrder, LzwStatus};

use super::layout::Layout;
use crate::io::image::{Stored, damaged};
use crate::io::{Cause, jpeg};
use crate::limits::try_zeroed_vec;

const LZW_SYMBOL_BITS: u8 = 8;
/// The length of JPEG's SOI and EOI markers.
const JPEG_MARKER_LENGTH: usize = 2;
const TRUNCATED_CHUNK: &str = "a strip or tile ends before its last row";

/// Reads and decompresses the first `row_count` rows of the chunk at `chunk_index`.
pub fn read_chunk(
    file: &mut Stored<'_>,
    file_length: u64,
    layout: &Layout,
    chunk_index: usize,
    row_count: usize,
) -> Result<Vec<u8>, Cause> {
    let output_length = row_count * layout.chunk_row_bytes();
    let offset = layout.chunk_offsets[chunk_index];
    let stored_length = match (offset, layout.chunk_lengths[chunk_index]) {
        // A sparse file omits the chunks that are all zero.
        (0, 0) => return Ok(try_zeroed_vec(output_length)?),
        _ if layout.compression == CompressionMethod::None => output_length as u64,
        (_, length) => length,
    };
    let mut input = try_zeroed_vec(stored_length.min(file_length.saturating_sub(offset)) as usize)?;
    file.seek(SeekFrom::Start(offset)).map_err(damaged)?;
    file.read_exact(&mut input)?;
    if layout.has_reversed_bits && layout.compression != CompressionMethod::ModernJPEG {
        for byte in &mut input {
            *byte = u8::reverse_bits(*byte);
        }
    }
    let mut output = match layout.compression {
        CompressionMethod::None => input,
        CompressionMethod::LZW => decompress_lzw(&input, output_length)?,
        CompressionMethod::Deflate | CompressionMethod::OldDeflate => {
            decompress_zlib(&input, output_length)?
        }
        CompressionMethod::PackBits => decompress_packbits(&input, output_length)?,
        CompressionMethod::Fax4 => decompress_fax4(&input, layout, row_count)?,
        CompressionMethod::ModernJPEG => decompress_jpeg(input, layout)?,
        method => {
            let code = method.to_u16();
            return Err(format!(
                "this kind of TIFF cannot be read, as it has compression {code}; convert it to PNG"
            )
            .into());
        }
    };
    if output.len() < output_length {
        return Err(damaged(TRUNCATED_CHUNK));
    }
    output.truncate(output_length);
    Ok(output)
}

fn decompress_lzw(mut input: &[u8], output_length: usize) -> Result<Vec<u8>, Cause> {
    let mut output = try_zeroed_vec(output_length)?;
    // The decoder stops at the end of the output, as some encoders omit the end code.
    let mut decoder =
        weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, LZW_SYMBOL_BITS)
            .with_yield_on_full_buffer(true)
            .build();
    let mut written_length = 0;
    while written_length < output_length {
        let step = decoder.decode_bytes(input, &mut output[written_length..]);
        input = &input[step.consumed_in..];
        written_length += step.consumed_out;
        let is_done = matches!(step.status.map_err(damaged)?, LzwStatus::Done);
        if is_done || step.consumed_in + step.consumed_out == 0 {
            break;
        }
    }
    output.truncate(written_length);
    Ok(output)
}

fn decompress_zlib(input: &[u8], output_length: usize) -> Result<Vec<u8>, Cause> {
    let mut output = try_zeroed_vec(output_length)?;
    let mut decoder = ZlibDecoder::new(input);
    decoder.read_exact(&mut output).map_err(damaged)?;
    // Reading past the last row verifies the checksum, if the stream ends there and has one.
    match decoder.read(&mut [0]) {
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(damaged(error)),
        _ => Ok(output),
    }
}

fn decompress_packbits(mut input: &[u8], output_length: usize) -> Result<Vec<u8>, Cause> {
    let mut output = try_zeroed_vec(output_length)?;
    let mut unwritten = &mut output[..];
    while !unwritten.is_empty() {
        let header = input.split_off_first().ok_or_else(|| damaged(TRUNCATED_CHUNK))?.cast_signed();
        if header == i8::MIN {
            continue;
        }
        let run_length = (usize::from(header.unsigned_abs()) + 1).min(unwritten.len());
        let (run, rest) = unwritten.split_at_mut(run_length);
        unwritten = rest;
        if header >= 0 {
            input.read_exact(run).map_err(|_| damaged(TRUNCATED_CHUNK))?;
        } else {
            run.fill(*input.split_off_first().ok_or_else(|| damaged(TRUNCATED_CHUNK))?);
        }
    }
    Ok(output)
}

fn decompress_fax4(input: &[u8], layout: &Layout, row_count: usize) -> Result<Vec<u8>, Cause> {
    let mut output = try_zeroed_vec::<u8>(row_count * layout.chunk_row_bytes())?;
    let mut rows = output.chunks_exact_mut(layout.chunk_row_bytes());
    let width = layout.chunk_size.width as u32;
    let write_row = |transitions: &[u32]| {
        let Some(row) = rows.next() else { return };
        for (x, color) in fax::decoder::pels(transitions, width).enumerate() {
            row[x / 8] |= u8::from(color == fax::Color::Black) << (7 - x % 8);
        }
    };
    fax::decoder::decode_g4(input.iter().copied(), width, Some(row_count as u32), write_row)
        .ok_or_else(|| damaged("a strip or tile has invalid CCITT Group 4 data"))?;
    Ok(output)
}

fn decompress_jpeg(mut input: Vec<u8>, layout: &Layout) -> Result<Vec<u8>, Cause> {
    // The shared tables and the chunk are joined without the EOI and SOI markers between them.
    if let Some((tables, _)) =
        layout.jpeg_tables.as_deref().and_then(<[u8]>::split_last_chunk::<JPEG_MARKER_LENGTH>)
    {
        let segments = input.get(JPEG_MARKER_LENGTH..).unwrap_or_default();
        let mut joined = try_zeroed_vec(tables.len() + segments.len())?;
        joined[..tables.len()].copy_from_slice(tables);
        joined[tables.len()..].copy_from_slice(segments);
        input = joined;
    }
    let is_ycbcr = layout.photometric == PhotometricInterpretation::YCbCr;
    let (output, size) = jpeg::decode_tiff_chunk(&input, is_ycbcr)?;
    if output.len() != size.height * layout.chunk_row_bytes() {
        return Err(damaged(format!("a JPEG strip or tile of {size} pixels contradicts the tags")));
    }
    Ok(output)
}

/// Unpacks a decompressed `row` to the bit pattern of each sample, and reverses the predictor.
pub fn unpack_row(row: &mut [u8], layout: &Layout, samples: &mut [u64]) {
    let channel_count = layout.chunk_channel_count();
    if layout.predictor == Predictor::FloatingPoint {
        // The row holds the differences of all first bytes, then of all second bytes, and so on.
        for index in channel_count..row.len() {
            row[index] = row[index].wrapping_add(row[index - channel_count]);
        }
        let sample_count = samples.len();
        for (index, sample) in samples.iter_mut().enumerate() {
            let bytes = row[index..].iter().step_by(sample_count);
            *sample = bytes.fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        }
        return;
    }
    match layout.bit_depth {
        8 => unpack_bytes::<1>(row, layout.byte_order, samples),
        16 => unpack_bytes::<2>(row, layout.byte_order, samples),
        32 => unpack_bytes::<4>(row, layout.byte_order, samples),
        64 => unpack_bytes::<8>(row, layout.byte_order, samples),
        bit_depth => unpack_bits(row, bit_depth, samples),
    }
    if layout.predictor == Predictor::Horizontal {
        let mask = u64::MAX >> (64 - layout.bit_depth);
        for index in channel_count..samples.len() {
            samples[index] = samples[index].wrapping_add(samples[index - channel_count]) & mask;
        }
    }
}

fn unpack_bytes<const LENGTH: usize>(row: &[u8], byte_order: ByteOrder, samples: &mut [u64]) {
    let is_big_endian = byte_order == ByteOrder::BigEndian;
    for (sample, &(mut bytes)) in samples.iter_mut().zip(row.as_chunks::<LENGTH>().0) {
        if is_big_endian {
            bytes.reverse();
        }
        let mut padded = [0; 8];
        padded[..LENGTH].copy_from_slice(&bytes);
        *sample = u64::from_le_bytes(padded);
    }
}

/// Unpacks samples of fewer than 16 bits, which are stored most significant bit first.
fn unpack_bits(row: &[u8], bit_depth: usize, samples: &mut [u64]) {
    let mut bytes = row.iter();
    let mut buffer = 0;
    let mut buffered_bits = 0;
    for sample in samples {
        while buffered_bits < bit_depth {
            buffer = buffer << 8 | bytes.next().map_or(0, |&byte| u64::from(byte));
            buffered_bits += 8;
        }
        buffered_bits -= bit_depth;
        *sample = buffer >> buffered_bits & ((1 << bit_depth) - 1);
    }
}
