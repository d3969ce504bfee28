//! Features with zero mean and unit variance, kept in 16 bits.

/// What one standard deviation becomes. Values then reach 64 deviations before they saturate.
pub const DEVIATION: f32 = 512.0;

#[derive(Clone, Debug)]
pub struct Standardiser {
    pub means: Vec<f32>,
    pub gains: Vec<f32>,
}

impl Standardiser {
    /// From each feature's mean and deviation. One with no deviation becomes 0.
    pub fn new(features: impl Iterator<Item = (f64, f64)>) -> Self {
        let gain = |deviation: f64| {
            Some(DEVIATION / deviation as f32).filter(|gain| gain.is_finite()).unwrap_or(0.0)
        };
        let (means, gains) =
            features.map(|(mean, deviation)| (mean as f32, gain(deviation))).unzip();
        Self { means, gains }
    }

    /// `floor` is added to each deviation.
    pub fn fit<'a>(samples: impl Iterator<Item = &'a [i16]>, len: usize, floor: f64) -> Self {
        let (mut sums, mut count) = (vec![(0i64, 0i64); len], 0.0);
        for sample in samples {
            for ((sum, squares), &value) in sums.iter_mut().zip(sample) {
                *sum += i64::from(value);
                *squares += i64::from(value).pow(2);
            }
            count += 1.0;
        }
        Self::new(sums.into_iter().map(|(sum, squares)| {
            let mean = sum as f64 / count;
            (mean, (squares as f64 / count - mean * mean).max(0.0).sqrt() + floor)
        }))
    }

    pub fn apply(&self, sample: &mut [i16]) {
        for ((value, &mean), &gain) in sample.iter_mut().zip(&self.means).zip(&self.gains) {
            *value = standardised(f32::from(*value), mean, gain);
        }
    }

    /// The same from floats.
    pub fn convert(&self, sample: &[f32]) -> Vec<i16> {
        let features = sample.iter().zip(&self.means).zip(&self.gains);
        features.map(|((&value, &mean), &gain)| standardised(value, mean, gain)).collect()
    }

    /// The weights and bias that score raw features as the given ones score standardised features.
    pub fn fold(&self, weights: &[f32], bias: f32) -> (Vec<f64>, f64) {
        let raw = Vec::from_iter(
            weights
                .iter()
                .zip(&self.gains)
                .map(|(&weight, &gain)| f64::from(weight) * f64::from(gain)),
        );
        let shift: f64 =
            raw.iter().zip(&self.means).map(|(weight, &mean)| weight * f64::from(mean)).sum();
        (raw, f64::from(bias) - shift)
    }
}

#[inline(always)]
fn standardised(value: f32, mean: f32, gain: f32) -> i16 {
    let scaled = (value - mean) * gain;
    (scaled + 0.5f32.copysign(scaled)) as i16
}
