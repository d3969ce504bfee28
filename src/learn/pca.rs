//! Principal component analysis, for far more features than samples.

use faer::{Mat, MatRef};

use super::dense;
use crate::{Engine, Result};

/// The most samples that the axes are found from. More are thinned evenly.
pub const MOST_SAMPLES: usize = 1024;

/// Up to `most` unit axes of centred samples, by falling variance.
pub fn principal_axes(engine: &Engine, samples: MatRef<'_, f32>, most: usize) -> Result<Mat<f32>> {
    dense::product(engine, samples, shares(dense::gram(engine, samples)?.as_ref(), most)?.as_ref())
}

/// Each of those axes' share of each sample, from the samples' dot products.
pub fn shares(gram: MatRef<'_, f32>, most: usize) -> Result<Mat<f32>> {
    let step = gram.nrows().div_ceil(MOST_SAMPLES);
    let kept = gram.nrows().div_ceil(step);
    let thinned = Mat::from_fn(kept, kept, |i, j| f64::from(gram[(i * step, j * step)]));
    let (squares, vectors) = dense::leading(thinned.as_ref(), most, 1e-5)?;
    if squares.is_empty() {
        return Err(dense::unsolvable());
    }
    Ok(Mat::from_fn(gram.nrows(), squares.len(), |sample, axis| match sample % step {
        0 => (vectors[(sample / step, axis)] / squares[axis].sqrt()) as f32,
        _ => 0.0,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axes_are_those_that_the_samples_were_spread_along() {
        // Three along (1, 1, 0, 0) for each one along (0, 0, 1, 0), and nothing else.
        let sign = |bit: usize| if bit == 0 { 1.0 } else { -1.0 };
        let samples =
            Mat::from_fn(4, 8, |i, j| [3.0, 3.0, 1.0, 0.0][i] * sign(j & [1, 1, 2, 0][i]));
        let engine = Engine::new(crate::Backend::Cpu).unwrap();
        let axes = principal_axes(&engine, samples.as_ref(), 3).unwrap();
        let wanted = [[0.5f32.sqrt(), 0.5f32.sqrt(), 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
        assert_eq!(axes.ncols(), 2);
        assert!(
            (0..8).all(|at| (axes[(at % 4, at / 4)].abs() - wanted[at / 4][at % 4]).abs() < 1e-5)
        );
    }
}
