//! PNG and animated PNG decoding.

use std::io::Seek;

use bytemuck::Pod;
use image::metadata::Orientation;
use num_traits::{AsPrimitive, PrimInt};
use png::{BitDepth, BlendOp, Decoder, DisposeOp, Info, Limits, Transformations};

use super::animation::{Canvas, Disposal, Placement};
use super::raster::{ColorModel, Raster, Samples, parse_orientation};
use super::{ColorProfile, Rasters, Stored, damaged, validate_size};
use crate::Size;
use crate::io::{Cause, SampleRange};
use crate::limits::{MAX_IMAGE_BYTES, try_zeroed_vec};

type Reader<'a> = png::Reader<Stored<'a>>;

/// Returns the frame count in the `acTL` chunk, or 1 if there is none.
pub fn count_frames(file: Stored<'_>) -> Result<usize, Cause> {
    let mut decoder = Decoder::new(file);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    Ok(get_frame_count(decoder.read_info()?.info()))
}

/// Decodes a PNG that has one frame.
pub fn decode(file: Stored<'_>) -> Result<Raster, Cause> {
    let (mut reader, size) = open_reader(file)?;
    let (color_type, bit_depth) = reader.output_color_type();
    let samples = match bit_depth {
        BitDepth::Sixteen => Samples::U16(read_samples(&mut reader)?),
        _ => Samples::U8(read_samples(&mut reader)?),
    };
    // `eXIf` may follow the pixels. They are complete, so an error in a later chunk is ignored.
    reader.finish().ok();
    Ok(add_metadata(Raster::new(size, color_type.samples(), samples), reader.info()))
}

/// Decodes the frames of an animation lazily, each composited on those before it.
pub fn read_frames(mut file: Stored<'_>) -> Result<Rasters<'_>, Cause> {
    // A first pass skips over the pixels to the `eXIf` chunk that may follow them.
    let mut metadata_reader = Decoder::new(&mut file).read_info().map_err(damaged)?;
    metadata_reader.finish().ok();
    let orientation = parse_orientation(metadata_reader.info().exif_metadata.as_deref());
    drop(metadata_reader);
    file.rewind()?;

    let (reader, size) = open_reader(file)?;
    match reader.output_color_type().1 {
        BitDepth::Sixteen => composite_frames(reader, size, orientation, Samples::U16),
        _ => composite_frames(reader, size, orientation, Samples::U8),
    }
}

fn composite_frames<'a, T: Pod + PrimInt + Into<f32>>(
    mut reader: Reader<'a>,
    size: Size,
    orientation: Orientation,
    to_samples: fn(Vec<T>) -> Samples,
) -> Result<Rasters<'a>, Cause>
where
    f32: AsPrimitive<T>,
{
    // A default image without a frame control chunk is not a frame of the animation.
    if reader.info().frame_control.is_none() {
        read_samples::<T>(&mut reader)?;
    }
    let channel_count = reader.output_color_type().0.samples();
    let mut canvas = Canvas::new(size)?;
    Ok(Box::new((0..get_frame_count(reader.info())).map(move |_| {
        let samples = read_samples(&mut reader)?;
        let placement = get_placement(reader.info())?;
        let mut displayed = canvas.draw_frame(&samples, channel_count, &placement)?;
        // A gray animation stays gray, as its color profile requires.
        let output_channel_count = if channel_count < 3 { 2 } else { 4 };
        if output_channel_count == 2 {
            for index in 0..size.area() {
                displayed.copy_within(4 * index + 2..4 * index + 4, 2 * index);
            }
            displayed.truncate(2 * size.area());
        }
        let raster = Raster::new(size, output_channel_count, to_samples(displayed));
        Ok(Raster { orientation, ..add_metadata(raster, reader.info()) })
    })))
}

fn open_reader(file: Stored<'_>) -> Result<(Reader<'_>, Size), Cause> {
    let limits = Limits { bytes: usize::try_from(MAX_IMAGE_BYTES).unwrap_or(usize::MAX) };
    let mut decoder = Decoder::new_with_limits(file, limits);
    decoder.set_ignore_text_chunk(true);
    decoder.set_transformations(Transformations::EXPAND);
    let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
    let size = validate_size(width, height)?;
    Ok((decoder.read_info().map_err(damaged)?, size))
}

/// Reads the next frame's samples, without padding between its rows.
fn read_samples<T: Pod + PrimInt>(reader: &mut Reader<'_>) -> Result<Vec<T>, Cause> {
    let byte_count = reader.output_buffer_size().ok_or("the image exceeds the address space")?;
    let mut samples = try_zeroed_vec::<T>(byte_count / size_of::<T>())?;
    let frame = reader.next_frame(bytemuck::cast_slice_mut(&mut samples)).map_err(damaged)?;
    // The rows of an interlaced frame have the stride of the full image.
    let row_length = frame.line_size / size_of::<T>();
    let stride = samples.len() / reader.info().height as usize;
    if reader.info().interlaced && row_length < stride {
        for y in 1..frame.height as usize {
            samples.copy_within(y * stride..y * stride + row_length, y * row_length);
        }
    }
    if size_of::<T>() > 1 {
        for sample in &mut samples {
            *sample = T::from_be(*sample);
        }
    }
    Ok(samples)
}

fn get_frame_count(info: &Info<'_>) -> usize {
    info.animation_control.map_or(1, |animation| animation.num_frames as usize)
}

fn get_placement(info: &Info<'_>) -> Result<Placement, Cause> {
    let control = info.frame_control.ok_or_else(|| damaged("a frame has no fcTL chunk"))?;
    Ok(Placement {
        left: control.x_offset as usize,
        top: control.y_offset as usize,
        size: Size::new(control.width as usize, control.height as usize),
        is_blended: control.blend_op == BlendOp::Over,
        disposal: match control.dispose_op {
            DisposeOp::None => Disposal::Keep,
            DisposeOp::Background => Disposal::Clear,
            DisposeOp::Previous => Disposal::RestorePrevious,
        },
    })
}

fn add_metadata(raster: Raster, info: &Info<'_>) -> Raster {
    // `cICP` takes precedence over `iCCP`, but describes only RGB.
    let color_profile = match info.coding_independent_code_points {
        Some(code_points) if raster.color_model == ColorModel::Rgb => Some(ColorProfile::Cicp {
            primaries: code_points.color_primaries,
            transfer: code_points.transfer_function,
        }),
        _ => info.icc_profile.as_ref().map(|bytes| ColorProfile::Icc(bytes.to_vec())),
    };
    // A conforming file scales its significant bits up to 16, but many cameras leave them unscaled.
    let bit_depths = info.sbit.as_deref().unwrap_or_default();
    let declared_ranges = match bit_depths.iter().take(raster.color_model.channel_count()).max() {
        Some(&bit_depth @ 1..16) => vec![SampleRange::from_bit_depth(bit_depth), SampleRange::FULL],
        _ => Vec::new(),
    };
    let orientation = parse_orientation(info.exif_metadata.as_deref());
    Raster { color_profile, declared_ranges, orientation, ..raster }
}
