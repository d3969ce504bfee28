//! The value ranges of a classifier's training arrays, and the check that a crop has the same units.

use std::fmt;

use ndarray::{ArrayD, Axis};
use serde::{Deserialize, Serialize};

use crate::io::{Array, SampleRange};
use crate::{Error, Result, Scaling};

/// The largest magnitude of a crop that is taken as normalized to 0..1, with room for overshoot.
const MAX_NORMALIZED_MAGNITUDE: f64 = 1.25;
/// The smallest training magnitude at which a normalized crop is taken to have other units.
const MIN_UNNORMALIZED_MAGNITUDE: f64 = 32.0;

/// The limits for a crop of the training data's sample type, whose outliers are usually real.
const SAME_TYPE_TOLERANCE: Tolerance = Tolerance { margin: 4.0, max_outlier_fraction: 0.1 };
/// The limits for a crop of another sample type, which is itself evidence of other units.
const OTHER_TYPE_TOLERANCE: Tolerance = Tolerance { margin: 1.0, max_outlier_fraction: 0.01 };

/// How far a channel of a crop may lie outside its training range.
struct Tolerance {
    /// The distance from the range at which a value is an outlier, as a multiple of the range's extent.
    margin: f64,
    /// The fraction of a channel's values that may be outliers.
    max_outlier_fraction: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SampleType {
    Uint8,
    Uint16,
    Float32,
}

impl SampleType {
    fn max_value(self) -> f64 {
        match self {
            Self::Uint8 => u8::MAX.into(),
            Self::Uint16 => u16::MAX.into(),
            Self::Float32 => f32::MAX.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Interval {
    min: f64,
    max: f64,
}

impl Interval {
    const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY };

    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn magnitude(self) -> f64 {
        self.min.abs().max(self.max.abs())
    }

    fn contains(self, value: f64) -> bool {
        (self.min..=self.max).contains(&value)
    }
}

impl fmt::Display for Interval {
    /// Rounds both bounds to three significant digits of the interval's width.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = if self.max > self.min { self.max - self.min } else { self.magnitude() };
        let decimal_count = (3.0 - width.log10().ceil()).clamp(0.0, 45.0);
        let factor = 10f64.powf(decimal_count);
        // Adding zero turns -0 into 0.
        let round = |value: f64| ((value * factor).round() / factor) as f32 + 0.0;
        write!(formatter, "{} to {}", round(self.min), round(self.max))
    }
}

/// The sample type and the range of each channel, over one crop or over a training set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ValueRanges {
    /// `None` where only a scaling is stored, which implies `uint16` or `float32`.
    sample_type: Option<SampleType>,
    channels: Vec<Interval>,
    /// Whether any crop has, or may have had, fractional values within [`MAX_NORMALIZED_MAGNITUDE`].
    has_normalized_crop: bool,
}

impl ValueRanges {
    /// Measures a crop of finite values with the shape `(height, width, channels)`.
    pub fn from_array(array: &Array) -> Self {
        let (sample_type, channels) = match array {
            Array::U8(values) => (SampleType::Uint8, measure_channels(values)),
            Array::U16(values) => (SampleType::Uint16, measure_channels(values)),
            Array::F32(values) => (SampleType::Float32, measure_channels(values)),
        };
        let is_small = channels.iter().all(|range| range.magnitude() <= MAX_NORMALIZED_MAGNITUDE);
        let has_normalized_crop = is_small
            && matches!(array, Array::F32(values) if values.iter().any(|value| value.fract() != 0.0));
        Self { sample_type: Some(sample_type), channels, has_normalized_crop }
    }

    /// Returns the ranges of any 8-bit image.
    pub fn for_images() -> Self {
        let channels = vec![Interval { min: 0.0, max: u8::MAX.into() }];
        Self { sample_type: Some(SampleType::Uint8), channels, has_normalized_crop: false }
    }

    /// Recovers the ranges that a [`Scale::Range`](crate::Scale::Range) scaling was fitted to.
    pub fn from_range_scaling(scaling: &Scaling) -> Self {
        let to_interval = |&(offset, gain): &(f64, f64)| Interval {
            min: offset,
            max: if gain > 0.0 { offset + gain.recip() } else { offset },
        };
        let channels: Vec<Interval> = scaling.bands().iter().map(to_interval).collect();
        // A scaling does not record single crops, so any crop that its ranges allow may have occurred.
        let has_normalized_crop = channels.iter().all(|range| {
            range.min <= MAX_NORMALIZED_MAGNITUDE && range.max >= -MAX_NORMALIZED_MAGNITUDE
        });
        Self { sample_type: None, channels, has_normalized_crop }
    }

    /// Returns the ranges of 16-bit or float images that were mapped to 8 bits by `range`.
    pub fn from_sample_range(range: SampleRange) -> Self {
        let interval = Interval { min: range.min(), max: range.max() };
        let has_normalized_crop = interval.min <= MAX_NORMALIZED_MAGNITUDE;
        Self { sample_type: None, channels: vec![interval], has_normalized_crop }
    }

    /// Joins the ranges of the `crops` that have the most frequent sample type.
    ///
    /// The other crops are then checked against the result, so that a mixed training set is reported.
    pub fn merge(crops: &[Self]) -> Option<Self> {
        let select = |sample_type: SampleType| {
            crops.iter().filter(move |crop| crop.sample_type == Some(sample_type))
        };
        let sample_type = [SampleType::Uint8, SampleType::Uint16, SampleType::Float32]
            .into_iter()
            .max_by_key(|&sample_type| select(sample_type).count())?;
        let mut merged = select(sample_type).next()?.clone();
        for crop in select(sample_type) {
            merged.has_normalized_crop |= crop.has_normalized_crop;
            for (range, &crop_range) in merged.channels.iter_mut().zip(&crop.channels) {
                *range = range.union(crop_range);
            }
        }
        Some(merged)
    }

    /// Checks that `array` has the units of the training crops that `self` describes.
    ///
    /// `is_clipped` says whether the model clips values to the training range. If it does not, an
    /// offset is harmless up to the values' magnitude, as with a thermal camera on a warmer day.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Invalid`] with both ranges if the crop's values are far too large or too small.
    pub fn check_crop(&self, array: &Array, is_clipped: bool) -> Result<()> {
        let is_same_type = match (self.sample_type, array) {
            (Some(SampleType::Uint8), Array::U8(_)) => return Ok(()),
            (Some(SampleType::Uint16) | None, Array::U16(_)) => true,
            (Some(SampleType::Float32) | None, Array::F32(_)) => true,
            _ => false,
        };
        let crop = Self::from_array(array);
        if self.is_too_small(&crop) {
            return Err(self.report_mismatch(&crop, None));
        }
        let tolerance = if is_same_type { SAME_TYPE_TOLERANCE } else { OTHER_TYPE_TOLERANCE };
        for (channel, (training, actual)) in self.channels.iter().zip(&crop.channels).enumerate() {
            let width = training.max - training.min;
            // A channel that was constant in training has no units to compare with.
            if width <= 0.0 {
                continue;
            }
            let extent = if is_clipped { width } else { width.max(training.magnitude()) };
            let margin = tolerance.margin * extent;
            let accepted = Interval { min: training.min - margin, max: training.max + margin };
            if accepted.contains(actual.min) && accepted.contains(actual.max) {
                continue;
            }
            let outlier_fraction = match array {
                Array::U8(values) => measure_outlier_fraction(values, channel, accepted),
                Array::U16(values) => measure_outlier_fraction(values, channel, accepted),
                Array::F32(values) => measure_outlier_fraction(values, channel, accepted),
            };
            if outlier_fraction > tolerance.max_outlier_fraction {
                let named_channel = (self.channels.len() > 1).then_some(channel);
                return Err(self.report_mismatch(&crop, named_channel));
            }
        }
        Ok(())
    }

    /// Whether `crop` is normalized where training was not, or has a type too narrow for the training values.
    ///
    /// Small values alone prove nothing, because a dark crop has them too.
    fn is_too_small(&self, crop: &Self) -> bool {
        let magnitude = self.total_range().magnitude();
        let is_normalized = crop.has_normalized_crop
            && !self.has_normalized_crop
            && magnitude >= MIN_UNNORMALIZED_MAGNITUDE;
        is_normalized || crop.sample_type.is_some_and(|narrow| magnitude > 2.0 * narrow.max_value())
    }

    /// Builds the error for a `crop` with other units, in one `channel` or in all.
    pub fn report_mismatch(&self, crop: &Self, channel: Option<usize>) -> Error {
        let subject = channel.map_or("the crop".into(), |index| format!("channel {index}"));
        Error::Invalid(format!(
            "{subject} has {}, but the model was trained on {}; convert the crop to the type and units of the training data",
            crop.format_range(channel),
            self.format_range(channel)
        ))
    }

    /// Describes the range of one `channel`, or of all, with the sample type.
    pub fn format_range(&self, channel: Option<usize>) -> String {
        let range = channel.map_or_else(|| self.total_range(), |index| self.channels[index]);
        let type_name = match self.sample_type {
            Some(SampleType::Uint8) => " as uint8 (0 to 255)",
            Some(SampleType::Uint16) => " as uint16 (0 to 65535)",
            Some(SampleType::Float32) => " as floats",
            None => "",
        };
        format!("values from {range}{type_name}")
    }

    fn total_range(&self) -> Interval {
        self.channels.iter().copied().fold(Interval::EMPTY, Interval::union)
    }
}

fn measure_channels<T: Copy + Into<f64>>(values: &ArrayD<T>) -> Vec<Interval> {
    let include = |range: Interval, &value: &T| {
        let value: f64 = value.into();
        range.union(Interval { min: value, max: value })
    };
    values.axis_iter(Axis(2)).map(|channel| channel.fold(Interval::EMPTY, include)).collect()
}

fn measure_outlier_fraction<T: Copy + Into<f64>>(
    values: &ArrayD<T>,
    channel: usize,
    accepted: Interval,
) -> f64 {
    let values = values.index_axis(Axis(2), channel);
    let outlier_count = values.iter().filter(|&&value| !accepted.contains(value.into())).count();
    outlier_count as f64 / values.len() as f64
}
