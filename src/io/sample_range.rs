//! The mapping from 16-bit and float samples to 8 bits.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Error, Result};

/// The bit depths that cameras store in 16-bit samples.
const BIT_DEPTHS: [u8; 5] = [8, 10, 12, 14, 16];
/// Samples that would span fewer 8-bit levels than this are stretched.
const MIN_LEVEL_COUNT: usize = 64;
/// A stretch clips one sample in this many at each end, so that defective pixels do not set it.
const SAMPLES_PER_OUTLIER: u64 = 1000;
/// The factor that scales an 8-bit sample to 16 bits.
const U8_TO_U16_FACTOR: u16 = 257;
const U16_VALUE_COUNT: usize = 1 << 16;

/// The sample values of a 16-bit or float image that become 0 and 255.
///
/// Values between them are scaled linearly, and values outside them are clamped.
///
/// ```
/// use brownian::io::SampleRange;
///
/// let range: SampleRange = "7000,9550".parse()?;
/// assert_eq!(range.to_u8(8000), 100);
/// assert_eq!(SampleRange::infer([40, 2000, 4000]), SampleRange::new(0.0, 4095.0)?);
/// # Ok::<(), brownian::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[f64; 2]", into = "[f64; 2]")]
pub struct SampleRange {
    min: f64,
    max: f64,
}

impl SampleRange {
    /// The range of a float image.
    pub(crate) const UNIT: Self = Self { min: 0.0, max: 1.0 };
    /// The range of an image that uses all 16 bits.
    pub(crate) const FULL: Self = Self::from_bit_depth(16);

    /// Creates the range in which `min` becomes 0 and `max` becomes 255.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Invalid`] unless both are finite and `min` is less than `max`.
    pub fn new(min: f64, max: f64) -> Result<Self> {
        require!(
            min < max && (max - min).is_finite(),
            "a sample range needs a finite MIN that is less than a finite MAX, not {min},{max}"
        );
        Ok(Self { min, max })
    }

    /// Returns the range of unsigned samples of `bit_depth` bits, from 1 to 16.
    pub(crate) const fn from_bit_depth(bit_depth: u8) -> Self {
        Self { min: 0.0, max: ((1u32 << bit_depth) - 1) as f64 }
    }

    /// Returns the range of the least of 8, 10, 12, 14 and 16 bits that holds `max_sample`.
    pub(crate) fn from_max_sample(max_sample: u16) -> Self {
        let mut ranges = BIT_DEPTHS.into_iter().map(Self::from_bit_depth);
        ranges.find(|range| f64::from(max_sample) <= range.max).unwrap_or(Self::FULL)
    }

    /// Infers the range of one image's color samples, as [`SampleHistogram::infer_range`] describes.
    pub fn infer(samples: impl IntoIterator<Item = u16>) -> Self {
        let mut histogram = SampleHistogram::default();
        histogram.add(samples);
        histogram.infer_range(&[])
    }

    /// Returns the sample value that becomes 0.
    pub fn min(self) -> f64 {
        self.min
    }

    /// Returns the sample value that becomes 255.
    pub fn max(self) -> f64 {
        self.max
    }

    /// Maps `sample` to the nearest 8-bit value. NaN becomes 0.
    pub fn to_u8(self, sample: impl Into<f64>) -> u8 {
        self.scale_sample(sample.into(), u8::MAX.into()) as u8
    }

    /// Maps `sample` to the nearest 16-bit value. NaN becomes 0.
    pub(crate) fn to_u16(self, sample: impl Into<f64>) -> u16 {
        self.scale_sample(sample.into(), u16::MAX.into()) as u16
    }

    /// Returns [`to_u8`](Self::to_u8) of all 65,536 16-bit samples, indexed by the sample.
    pub fn to_lookup_table(self) -> Vec<u8> {
        (0..=u16::MAX).map(|sample| self.to_u8(sample)).collect()
    }

    /// Scales `sample` and adds one half, so that a saturating cast rounds and clamps it.
    fn scale_sample(self, sample: f64, output_max: f64) -> f64 {
        (sample - self.min) * output_max / (self.max - self.min) + 0.5
    }
}

impl FromStr for SampleRange {
    type Err = Error;

    /// Parses `MIN,MAX`.
    fn from_str(text: &str) -> Result<Self> {
        let parse_bounds = || {
            let (min, max) = text.split_once(',')?;
            Some((min.trim().parse().ok()?, max.trim().parse().ok()?))
        };
        let (min, max) = parse_bounds().ok_or_else(|| {
            Error::Invalid(format!("a sample range is MIN,MAX, such as 0,4095, not {text:?}"))
        })?;
        Self::new(min, max)
    }
}

impl fmt::Display for SampleRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{},{}", self.min, self.max)
    }
}

impl TryFrom<[f64; 2]> for SampleRange {
    type Error = Error;

    fn try_from([min, max]: [f64; 2]) -> Result<Self> {
        Self::new(min, max)
    }
}

impl From<SampleRange> for [f64; 2] {
    fn from(range: SampleRange) -> Self {
        [range.min, range.max]
    }
}

/// A [`SampleRange`] for each sample type that needs one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SampleRanges {
    /// The range of 16-bit images, or `None` if it is inferred.
    pub uint16: Option<SampleRange>,
    /// The range of float images, or `None` if they run from 0 to 1.
    pub float: Option<SampleRange>,
}

/// Counts the 16-bit samples of one or more frames, to infer one [`SampleRange`] for all of them.
#[derive(Clone)]
pub struct SampleHistogram {
    counts: Vec<u64>,
}

impl Default for SampleHistogram {
    fn default() -> Self {
        Self { counts: vec![0; U16_VALUE_COUNT] }
    }
}

impl fmt::Debug for SampleHistogram {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SampleHistogram").finish_non_exhaustive()
    }
}

impl SampleHistogram {
    /// Counts `samples`, which should not include alpha.
    pub fn add(&mut self, samples: impl IntoIterator<Item = u16>) {
        for sample in samples {
            self.counts[usize::from(sample)] += 1;
        }
    }

    /// Infers the range of the counted samples.
    ///
    /// 1. The first of `declared_ranges` that holds every sample is used.
    /// 2. Otherwise, 8-bit samples that were scaled to 16 bits are scaled back.
    /// 3. Otherwise, the range is that of the least of 8, 10, 12, 14 and 16 bits that holds them.
    ///
    /// If that leaves fewer than 64 levels, the range is from the 0.1th to the 99.9th percentile.
    /// A declared range is stretched only if the samples are also offset from its minimum, as a
    /// thermal camera's are, so that a dark image stays dark.
    pub fn infer_range(&self, declared_ranges: &[SampleRange]) -> SampleRange {
        let (Some(min_sample), Some(max_sample)) =
            (self.iter_values().next(), self.iter_values().next_back())
        else {
            return SampleRange::FULL;
        };
        let declared_range = declared_ranges
            .iter()
            .find(|range| range.min <= f64::from(min_sample) && f64::from(max_sample) <= range.max);
        let nominal_range = match declared_range {
            Some(&range) => range,
            None if self.iter_values().all(is_scaled_u8) => return SampleRange::FULL,
            None => SampleRange::from_max_sample(max_sample),
        };
        let Some(percentiles) = self.compute_percentile_range(nominal_range) else {
            return nominal_range;
        };
        let level_count =
            nominal_range.to_u8(percentiles.max) - nominal_range.to_u8(percentiles.min);
        let is_offset = percentiles.min - nominal_range.min > percentiles.max - percentiles.min;
        if usize::from(level_count) < MIN_LEVEL_COUNT && (declared_range.is_none() || is_offset) {
            percentiles
        } else {
            nominal_range
        }
    }

    /// Iterates over the distinct sample values in ascending order.
    fn iter_values(&self) -> impl DoubleEndedIterator<Item = u16> {
        (0..=u16::MAX).filter(|&value| self.counts[usize::from(value)] > 0)
    }

    /// Returns the range without the outliers, or `None` if that leaves a single value.
    fn compute_percentile_range(&self, nominal_range: SampleRange) -> Option<SampleRange> {
        // Padding, dead pixels and saturated pixels lie at the ends of the nominal range, in any
        // number. They are excluded if the other values can make an image by themselves.
        let mut values: Vec<u16> = self
            .iter_values()
            .filter(|&value| ![nominal_range.min, nominal_range.max].contains(&value.into()))
            .collect();
        if values.len() < MIN_LEVEL_COUNT {
            values = self.iter_values().collect();
        }
        let sample_count: u64 = values.iter().map(|&value| self.counts[usize::from(value)]).sum();
        let outlier_count = sample_count / SAMPLES_PER_OUTLIER;
        let low = self.skip_outliers(values.iter().copied(), outlier_count)?;
        let high = self.skip_outliers(values.iter().copied().rev(), outlier_count)?;
        SampleRange::new(low.into(), high.into()).ok()
    }

    /// Returns the first of `values` that remains after `outlier_count` samples are dropped.
    fn skip_outliers(
        &self,
        mut values: impl Iterator<Item = u16>,
        outlier_count: u64,
    ) -> Option<u16> {
        let mut cumulative_count = 0;
        values.find(|&value| {
            cumulative_count += self.counts[usize::from(value)];
            cumulative_count > outlier_count
        })
    }
}

/// Returns whether `sample` is an 8-bit value that was scaled to 16 bits.
pub(super) fn is_scaled_u8(sample: u16) -> bool {
    sample.is_multiple_of(U8_TO_U16_FACTOR)
}
