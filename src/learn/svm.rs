//! A linear SVM with the squared hinge loss, by dual coordinate descent (Hsieh et al., ICML 2008).
//!
//! It minimises ½(‖w‖² + (b / bias_feature)²) + cost · Σ max(0, 1 − y(w·x + b))², as LIBLINEAR's
//! `-s 1 -B bias_feature` does. The arithmetic has a fixed order, so every machine gets the same weights.

use fearless_simd::{Level, dispatch};

use crate::Result;

/// Independent partial sums of a dot product, which fill several vectors of any width.
const LANES: usize = 64;

pub struct Sample<F = Vec<i16>> {
    pub features: F,
    pub positive: bool,
    /// The sample's dual variable: 0 for a new one. Later solves start from it.
    pub alpha: f64,
}

impl<F> Sample<F> {
    pub fn new(features: F, positive: bool) -> Self {
        Self { features, positive, alpha: 0.0 }
    }

    fn sign(&self) -> f64 {
        if self.positive { 1.0 } else { -1.0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Svm {
    pub cost: f64,
    pub bias_feature: f64,
    /// The solve ends when the projected gradients span less than this.
    pub tolerance: f64,
    pub most_passes: usize,
}

#[derive(Clone, Debug)]
pub struct Hyperplane {
    pub weights: Vec<f32>,
    pub bias: f32,
}

impl Hyperplane {
    pub fn score(&self, features: &[i16]) -> f64 {
        f64::from(dispatch!(Level::new(), _ => dot(&self.weights, features)) + self.bias)
    }

    fn add(&mut self, sample: &Sample<impl AsRef<[i16]>>, alpha: f64, bias_feature: f64) {
        let step = alpha * sample.sign();
        dispatch!(Level::new(), _ => add_scaled(&mut self.weights, sample.features.as_ref(), step as f32));
        self.bias += (step * bias_feature * bias_feature) as f32;
    }
}

impl Svm {
    /// Solves for samples of equal length. `after_pass` gets the passes done, and may cancel.
    pub fn solve(
        &self,
        samples: &mut [Sample],
        random: &mut fastrand::Rng,
        after_pass: impl FnMut(usize) -> Result<()>,
    ) -> Result<Hyperplane> {
        let mut plane = Hyperplane {
            weights: vec![0.0; samples.first().map_or(0, |sample| sample.features.len())],
            bias: 0.0,
        };
        for sample in samples.iter().filter(|sample| sample.alpha > 0.0) {
            plane.add(sample, sample.alpha, self.bias_feature);
        }
        self.resume(&mut plane, samples, random, after_pass)?;
        Ok(plane)
    }

    /// Goes on from a plane that already holds these samples' multipliers, and perhaps other samples' too.
    pub fn resume(
        &self,
        plane: &mut Hyperplane,
        samples: &mut [Sample<impl AsRef<[i16]>>],
        random: &mut fastrand::Rng,
        mut after_pass: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let square = |features: &[i16]| {
            features.iter().map(|&value| i64::from(value).pow(2)).sum::<i64>() as f64
        };
        let norms = Vec::from_iter(
            samples
                .iter()
                .map(|sample| square(sample.features.as_ref()) + self.bias_feature.powi(2)),
        );

        let mut active = Vec::from_iter(0..samples.len());
        let (softness, mut shrink_above) = (0.5 / self.cost, f64::INFINITY);
        for pass in 1..=self.most_passes {
            let (checks_all, mut lowest, mut highest) =
                (active.len() == samples.len(), 0.0f64, 0.0f64);
            random.shuffle(&mut active);
            active.retain(|&index| {
                let sample = &mut samples[index];
                let gradient = sample.sign() * plane.score(sample.features.as_ref()) - 1.0
                    + softness * sample.alpha;
                if sample.alpha == 0.0 && gradient >= 0.0 {
                    // Samples well outside the margin sit out until the rest have settled.
                    return gradient <= shrink_above;
                }
                (lowest, highest) = (lowest.min(gradient), highest.max(gradient));
                let alpha = (sample.alpha - gradient / (norms[index] + softness)).max(0.0);
                plane.add(sample, alpha - sample.alpha, self.bias_feature);
                sample.alpha = alpha;
                true
            });
            after_pass(pass)?;
            shrink_above = if highest > 0.0 { highest } else { f64::INFINITY };
            if highest - lowest <= self.tolerance {
                if checks_all {
                    break;
                }
                (active, shrink_above) = (Vec::from_iter(0..samples.len()), f64::INFINITY);
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn dot(weights: &[f32], features: &[i16]) -> f32 {
    let ((weights, last_weights), (features, last_features)) =
        (weights.as_chunks::<LANES>(), features.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (weights, features) in weights.iter().zip(features) {
        for lane in 0..LANES {
            sums[lane] += weights[lane] * f32::from(features[lane]);
        }
    }
    let rest = last_weights
        .iter()
        .zip(last_features)
        .map(|(weight, &feature)| weight * f32::from(feature));
    sums.into_iter().chain(rest).sum()
}

#[inline(always)]
fn add_scaled(weights: &mut [f32], features: &[i16], step: f32) {
    for (weight, &feature) in weights.iter_mut().zip(features) {
        *weight += step * f32::from(feature);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples, and what LIBLINEAR makes of them. `scripts/liblinear_case.py` writes the file.
    #[derive(serde::Deserialize)]
    struct Case {
        samples: Vec<(bool, Vec<i16>)>,
        cost: f64,
        bias_feature: f64,
        weights: Vec<f32>,
        bias: f32,
    }

    #[test]
    fn the_solution_is_liblinears_from_a_cold_start_and_from_a_warm_one() {
        let case: Case =
            serde_json::from_str(include_str!("../../tests/data/liblinear.json")).unwrap();
        let svm = Svm {
            cost: case.cost,
            bias_feature: case.bias_feature,
            tolerance: 1e-4,
            most_passes: 10_000,
        };
        let largest = case.weights.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        for warmed_on in [0, 60] {
            let mut samples = Vec::from_iter(
                case.samples
                    .iter()
                    .map(|(positive, features)| Sample::new(features.clone(), *positive)),
            );
            let random = &mut fastrand::Rng::with_seed(0);
            svm.solve(&mut samples[..warmed_on], random, |_| Ok(())).unwrap();
            let plane = svm.solve(&mut samples, random, |_| Ok(())).unwrap();
            assert_eq!(plane.weights.len(), case.weights.len());
            for (ours, theirs) in plane.weights.iter().zip(&case.weights) {
                assert!((ours - theirs).abs() < 1e-3 * largest, "{ours} is not {theirs}");
            }
            assert!((plane.bias - case.bias).abs() < 1e-3, "{} is not {}", plane.bias, case.bias);
        }
    }
}
