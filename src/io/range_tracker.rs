//! The sample range of a 16-bit video, from frame to frame.

use super::SampleRange;
use crate::Result;

/// The weight of each frame's own range in the moving average of a [`Mapping::Stretch`].
const ADAPTATION_RATE: f64 = 1.0 / 32.0;
/// A [`Mapping::BitDepth`] is inferred again if it clips a larger fraction of a frame's luma.
/// The tolerance is for stuck pixels.
const MAX_CLIPPED_BY_BIT_DEPTH: f64 = 0.01;
/// A [`Mapping::Stretch`] is inferred again if it clips a larger fraction, as after a scene cut.
const MAX_CLIPPED_BY_STRETCH: f64 = 0.5;

/// How a video's luma samples map to black and white.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mapping {
    /// The samples are those of a conforming video whose bit depth has this range.
    BitDepth(SampleRange),
    /// The ends of this range are black and white.
    Stretch(SampleRange),
}

pub(super) const CONFORMING: Mapping = Mapping::BitDepth(SampleRange::FULL);

/// Infers the [`SampleRange`] of each frame of one 16-bit video, in order.
///
/// A range for each frame alone would flicker. So the first frame with any contrast selects a bit
/// depth, which is kept, or a stretch, which follows the frames slowly. Either is inferred again
/// only when it clips too much of a frame.
#[derive(Clone, Debug, Default)]
pub struct SampleRangeTracker {
    inferred_mapping: Option<Mapping>,
}

impl SampleRangeTracker {
    /// Adapts to the gray or color `samples` of the next frame, and returns that frame's range.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`SampleRange::new`].
    pub fn update_range(
        &mut self,
        samples: impl ExactSizeIterator<Item = u16> + Clone,
    ) -> Result<SampleRange> {
        let (Mapping::BitDepth(range) | Mapping::Stretch(range)) =
            self.update_mapping(&samples, SampleRange::FULL)?;
        Ok(range)
    }

    /// Returns whether the video is known to use all 16 bits, which no later frame changes.
    pub(super) fn is_conforming(&self) -> bool {
        self.inferred_mapping == Some(CONFORMING)
    }

    /// Adapts the inferred mapping to the next frame, and returns the mapping for that frame.
    pub(super) fn update_mapping(
        &mut self,
        luma: &(impl ExactSizeIterator<Item = u16> + Clone),
        chroma_range: SampleRange,
    ) -> Result<Mapping> {
        // A blank frame, as at the start of a fade, has no information about the range.
        let first_sample = luma.clone().next();
        if luma.clone().all(|sample| Some(sample) == first_sample) {
            return Ok(self.inferred_mapping.unwrap_or(CONFORMING));
        }
        let mapping = match self.inferred_mapping {
            Some(Mapping::BitDepth(range))
                if measure_clipping(luma, range) <= MAX_CLIPPED_BY_BIT_DEPTH =>
            {
                Mapping::BitDepth(range)
            }
            Some(Mapping::Stretch(range))
                if measure_clipping(luma, range) <= MAX_CLIPPED_BY_STRETCH =>
            {
                let target = SampleRange::infer(luma.clone());
                Mapping::Stretch(SampleRange::new(
                    range.min() + ADAPTATION_RATE * (target.min() - range.min()),
                    range.max() + ADAPTATION_RATE * (target.max() - range.max()),
                )?)
            }
            _ => infer_mapping(luma, chroma_range),
        };
        self.inferred_mapping = Some(mapping);
        Ok(mapping)
    }
}

fn infer_mapping(
    luma: &(impl ExactSizeIterator<Item = u16> + Clone),
    chroma_range: SampleRange,
) -> Mapping {
    let range = SampleRange::infer(luma.clone());
    if range != SampleRange::from_max_sample(range.max() as u16) {
        Mapping::Stretch(range)
    } else if chroma_range != SampleRange::FULL && chroma_range.max() > range.max() {
        // Chroma is centered in its range, so it shows the bit depth even of a dark frame.
        Mapping::BitDepth(chroma_range)
    } else {
        Mapping::BitDepth(range)
    }
}

/// Returns the fraction of `samples` outside `range`.
fn measure_clipping(
    samples: &(impl ExactSizeIterator<Item = u16> + Clone),
    range: SampleRange,
) -> f64 {
    let range = range.min() as u16..=range.max().ceil() as u16;
    let clipped_count = samples.clone().filter(|sample| !range.contains(sample)).count();
    clipped_count as f64 / samples.len() as f64
}
