//! Rescaling of video whose samples fill only a part of their 16 bits.

use crate::io::range_tracker::{CONFORMING, Mapping};
use crate::io::{SampleRange, SampleRangeTracker};
use crate::{Result, YuvFormat};

const NEUTRAL_CHROMA: f32 = 32768.0;

/// Rescales the frames of one video, in order.
#[derive(Debug, Default)]
pub struct SampleRescaler {
    /// The caller's range, which replaces the inferred mapping.
    pub requested_range: Option<SampleRange>,
    tracker: SampleRangeTracker,
}

impl SampleRescaler {
    /// Discards the inferred mapping, for a stream that changes its format.
    pub fn reset(&mut self) {
        self.tracker = SampleRangeTracker::default();
    }

    /// Rescales the planes in `bytes` in place, and returns their new format. Conforming frames
    /// are left unchanged.
    pub fn rescale(&mut self, format: YuvFormat, bytes: &mut [u8]) -> Result<YuvFormat> {
        let is_conforming = format.bits < 16 || self.tracker.is_conforming();
        if format.bits == 8 || is_conforming && self.requested_range.is_none() {
            return Ok(format);
        }
        let (luma, chroma) = bytes.as_chunks_mut().0.split_at_mut(format.size.area());
        let chroma_range = match format.bits {
            16 => SampleRange::from_max_sample(decode_samples(chroma).max().unwrap_or(0)),
            bits => SampleRange::from_bit_depth(bits as u8),
        };
        let mapping = match self.requested_range {
            Some(range) => Mapping::Stretch(range),
            None => self.tracker.update_mapping(&decode_samples(luma), chroma_range)?,
        };
        if mapping == CONFORMING {
            return Ok(format);
        }
        let (Mapping::BitDepth(range) | Mapping::Stretch(range)) = mapping;
        let gain = match mapping {
            // Limited-range levels at different bit depths are a power of two apart.
            Mapping::BitDepth(_) if !format.full_range => 65536.0 / (range.max() + 1.0),
            _ => 65535.0 / (range.max() - range.min()),
        };
        let neutral_chroma = (chroma_range.max() + 1.0) / 2.0;
        transform_samples(luma, range.min() as f32, gain as f32, 0.0);
        transform_samples(chroma, neutral_chroma as f32, gain as f32, NEUTRAL_CHROMA);
        let full_range = format.full_range || matches!(mapping, Mapping::Stretch(_));
        Ok(YuvFormat { bits: 16, full_range, ..format })
    }
}

/// Replaces each sample by `(sample - input_offset) * gain + output_offset`, rounded and clamped.
fn transform_samples(samples: &mut [[u8; 2]], input_offset: f32, gain: f32, output_offset: f32) {
    for sample in samples {
        let value = (f32::from(u16::from_le_bytes(*sample)) - input_offset) * gain + output_offset;
        *sample = ((value + 0.5) as u16).to_le_bytes();
    }
}

fn decode_samples(samples: &[[u8; 2]]) -> impl ExactSizeIterator<Item = u16> + Clone {
    samples.iter().copied().map(u16::from_le_bytes)
}
