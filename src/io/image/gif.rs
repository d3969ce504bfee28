//! GIF decoding.

use gif::{ColorOutput, DecodeOptions, Decoder, DisposalMethod};

use super::animation::{Canvas, Disposal, Placement};
use super::raster::{Raster, Samples};
use super::{ColorProfile, Rasters, Stored, damaged, validate_size};
use crate::Size;
use crate::io::Cause;
use crate::limits::{MAX_PIXELS, try_zeroed_vec};

const CHANNEL_COUNT: usize = 4;

/// Counts the frames without decompressing them.
pub fn count_frames(file: Stored<'_>) -> Result<usize, Cause> {
    let mut options = DecodeOptions::new();
    options.skip_frame_decoding(true);
    let mut decoder = options.read_info(file)?;
    let mut frame_count = 0;
    loop {
        match decoder.next_frame_info() {
            Ok(Some(_)) => frame_count += 1,
            // The damaged part of an animation counts as a frame, so that decoding reports it.
            Err(_) if frame_count > 1 => return Ok(frame_count + 1),
            Ok(None) | Err(_) => return Ok(frame_count),
        }
    }
}

/// Decodes the first `frame_count` frames lazily, each composited on those before it.
pub fn read_frames(file: Stored<'_>, frame_count: usize) -> Result<Rasters<'_>, Cause> {
    let mut options = DecodeOptions::new();
    options.set_color_output(ColorOutput::RGBA);
    let mut decoder = options.read_info(file).map_err(damaged)?;
    let size = validate_size(decoder.width().into(), decoder.height().into())?;
    let mut canvas = Canvas::new(size)?;
    Ok(Box::new((0..frame_count).map(move |_| {
        let samples = Samples::U8(draw_next_frame(&mut decoder, &mut canvas)?);
        let color_profile = decoder.icc_profile().map(|bytes| ColorProfile::Icc(bytes.into()));
        Ok(Raster { color_profile, ..Raster::new(size, CHANNEL_COUNT, samples) })
    })))
}

fn draw_next_frame(
    decoder: &mut Decoder<Stored<'_>>,
    canvas: &mut Canvas<u8>,
) -> Result<Vec<u8>, Cause> {
    let frame = decoder.next_frame_info().map_err(damaged)?;
    let frame = frame.ok_or_else(|| damaged("a frame is missing"))?;
    let placement = Placement {
        left: frame.left.into(),
        top: frame.top.into(),
        size: Size::new(frame.width.into(), frame.height.into()),
        is_blended: true,
        disposal: match frame.dispose {
            DisposalMethod::Any | DisposalMethod::Keep => Disposal::Keep,
            DisposalMethod::Background => Disposal::Clear,
            DisposalMethod::Previous => Disposal::RestorePrevious,
        },
    };
    if placement.size.area() > MAX_PIXELS {
        return Err(damaged(format!("a frame has {} pixels", placement.size)));
    }
    let mut samples = try_zeroed_vec(CHANNEL_COUNT * placement.size.area())?;
    decoder.read_into_buffer(&mut samples).map_err(damaged)?;
    Ok(canvas.draw_frame(&samples, CHANNEL_COUNT, &placement)?)
}
