//! Explicit feature maps, whose dot products stand in for a kernel.

use std::f32::consts::{PI, TAU};

use ndarray::{Array2, ArrayView2};

use super::codes::Codes;
use crate::Engine;

/// The values that [`chi_squared`] makes of one.
pub const CHI_SQUARED_LEN: usize = 3;
/// The distance between the sampled frequencies.
const PERIOD: f32 = 0.5;

/// The homogeneous map of the kernel 2xy / (x + y), after Vedaldi and Zisserman.
pub fn chi_squared(value: f32) -> [f32; CHI_SQUARED_LEN] {
    if value <= 0.0 {
        return [0.0; CHI_SQUARED_LEN];
    }
    let (root, (sine, cosine)) = ((value * PERIOD).sqrt(), (PERIOD * value.ln()).sin_cos());
    let wave = root * (2.0 / (PI * PERIOD).cosh()).sqrt();
    [root, wave * cosine, wave * sine]
}

/// Random frequencies for the kernel exp(−γ‖x − y‖²).
pub fn frequencies(width: usize, count: usize, gamma: f32, random: &mut fastrand::Rng) -> Codes {
    let mut normal = || (-2.0 * (1.0 - random.f32()).ln()).sqrt() * (TAU * random.f32()).cos();
    let values = Vec::from_iter((0..width * count).map(|_| (2.0 * gamma).sqrt() * normal()));
    Codes::of(width, values.chunks_exact(width))
}

/// Random Fourier features: a cosine and a sine for each frequency.
pub fn fourier(engine: &Engine, frequencies: &Codes, inputs: ArrayView2<'_, f32>) -> Array2<f32> {
    let gain = (frequencies.len() as f32).sqrt().recip();
    let phases = frequencies.project(engine, inputs);
    let waves = phases.iter().flat_map(|phase| [phase.cos() * gain, phase.sin() * gain]);
    Array2::from_shape_vec((inputs.nrows(), 2 * frequencies.len()), waves.collect())
        .expect("the lengths agree")
}

/// The values of a [`sketch`].
pub const SKETCH_LEN: usize = 1536;

/// A count sketch: each value is added, with a sign, to one of few. Dot products keep their expectation.
pub fn sketch(values: &[f32]) -> [f32; SKETCH_LEN] {
    let mut sums = [0.0; SKETCH_LEN];
    for (place, value) in (1u64..).zip(values) {
        // Saved galleries depend on these constants, which are SplitMix64's.
        let mixed = place.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 31;
        let sign = ((hash & 1) as u32) << 31;
        sums[(((hash >> 1) * SKETCH_LEN as u64) >> 32) as usize] +=
            f32::from_bits(value.to_bits() ^ sign);
    }
    sums
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn dot(a: &[f32], b: &[f32]) -> f32 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    #[test]
    fn the_maps_give_their_kernels() {
        for (x, y) in [(0.3, 0.3), (0.1, 0.4), (0.02, 0.3), (0.0, 0.5)] {
            let found = dot(&chi_squared(x), &chi_squared(y));
            assert!((found - 2.0 * x * y / (x + y)).abs() < 0.06 * (x + y), "{found} for {x}, {y}");
        }

        let engine = Engine::new(crate::Backend::Cpu).unwrap();
        let frequencies = frequencies(2, 20_000, 0.2, &mut fastrand::Rng::with_seed(1));
        let waves = fourier(&engine, &frequencies, array![[1.0, 2.0], [2.0, 0.0]].view());
        assert!((waves.row(0).dot(&waves.row(1)) - (-0.2f32 * 5.0).exp()).abs() < 0.02);

        let (a, b) = (vec![0.01; 10_000], [vec![0.01; 7500], vec![-0.01; 2500]].concat());
        assert!((dot(&sketch(&a), &sketch(&b)) - 0.5).abs() < 0.08);
    }
}
