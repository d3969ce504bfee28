//! No-data values such as −9999, which would otherwise dominate a classifier's scalings and features.

use ndarray::{ArrayD, Axis};
use serde::{Deserialize, Serialize};

use crate::io::Array;

/// An extreme value is isolated if its gap to the other values exceeds this multiple of their width.
const MIN_GAP_RATIO: f64 = 16.0;

/// The two smallest and the two largest distinct values of a channel.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    min: f32,
    inner_min: f32,
    inner_max: f32,
    max: f32,
}

impl Extremes {
    const EMPTY: Self = Self {
        min: f32::INFINITY,
        inner_min: f32::INFINITY,
        inner_max: f32::NEG_INFINITY,
        max: f32::NEG_INFINITY,
    };

    /// Measures each channel of a `(height, width, channels)` crop. An 8-bit crop gives an empty list.
    pub fn from_array(array: &Array) -> Vec<Self> {
        match array {
            Array::U8(_) => Vec::new(),
            Array::U16(values) => Self::from_values(values),
            Array::F32(values) => Self::from_values(values),
        }
    }

    fn from_values<T: Copy + Into<f32>>(values: &ArrayD<T>) -> Vec<Self> {
        let include = |extremes: Self, &value: &T| extremes.include(value.into());
        values.axis_iter(Axis(2)).map(|channel| channel.fold(Self::EMPTY, include)).collect()
    }

    fn include(mut self, value: f32) -> Self {
        if value != self.min {
            self.inner_min = self.inner_min.min(value.max(self.min));
            self.min = self.min.min(value);
        }
        if value != self.max {
            self.inner_max = self.inner_max.max(value.min(self.max));
            self.max = self.max.max(value);
        }
        self
    }

    fn union(self, other: Self) -> Self {
        let values = [other.min, other.inner_min, other.inner_max, other.max];
        values.into_iter().filter(|value| value.is_finite()).fold(self, Self::include)
    }
}

/// Moves an isolated value next to the other values of its channel, where it remains distinct from them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Substitution {
    pub channel: usize,
    pub value: f32,
    pub replacement: f32,
}

impl Substitution {
    /// Finds the isolated minimum and maximum of each channel, from the extremes of each crop.
    pub fn find_all(crops: &[Vec<Extremes>]) -> Vec<Self> {
        let channel_count = crops.iter().map(Vec::len).max().unwrap_or(0);
        let mut substitutions = Vec::new();
        for channel in 0..channel_count {
            let extremes = crops.iter().filter_map(|crop| crop.get(channel).copied());
            let Extremes { min, inner_min, inner_max, max } =
                extremes.fold(Extremes::EMPTY, Extremes::union);
            let width = inner_max - inner_min;
            if width <= 0.0 {
                continue;
            }
            for (value, neighbor, offset) in [(min, inner_min, -width), (max, inner_max, width)] {
                let gap = (f64::from(value) - f64::from(neighbor)).abs();
                if gap > MIN_GAP_RATIO * f64::from(width) {
                    substitutions.push(Self { channel, value, replacement: neighbor + offset });
                }
            }
        }
        substitutions
    }

    /// Replaces the value in a `(height, width, channels)` crop. An 8-bit crop is left unchanged.
    pub fn apply(&self, array: &mut Array) {
        match array {
            Array::U8(_) => {}
            Array::U16(values) => self.replace(values, self.replacement as u16),
            Array::F32(values) => self.replace(values, self.replacement),
        }
    }

    fn replace<T: Copy + Into<f32>>(&self, values: &mut ArrayD<T>, replacement: T) {
        let Some(channel) = values.axis_iter_mut(Axis(2)).nth(self.channel) else { return };
        for sample in channel {
            if (*sample).into() == self.value {
                *sample = replacement;
            }
        }
    }
}
