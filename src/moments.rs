//! What a region's matrix is made from, in 64-bit floats, and the matrix itself.
//!
//! Moments have a [`Term`]'s channels: each layer's mean, and then for each pair either the sum of
//! |L_k − L_l| or the sum of products about the means.

use crate::descriptor::{diagonal_place, triangle_len};
use crate::limits::MAX_INTEGRAL_LAYERS;
use crate::{Descriptor, Term};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Moments {
    pub term: Term,
    pub layers: usize,
}

impl Moments {
    pub fn len(self) -> usize {
        self.term.channels(self.layers)
    }

    /// Visits each pair of layers with its channel.
    #[inline(always)]
    pub fn for_each_pair(self, mut visit: impl FnMut(usize, usize, usize)) {
        let mut channel = self.layers;
        for k in 0..self.layers {
            for l in k + usize::from(self.term == Term::AbsDiff)..self.layers {
                visit(k, l, channel);
                channel += 1;
            }
        }
    }

    /// From exact sums over `pixels` pixels.
    pub fn of_sums(self, sums: &[u64], pixels: usize, out: &mut [f64]) {
        let count = pixels as f64;
        let ((own, mut pairs), (means, mut out)) =
            (sums.split_at(self.layers), out.split_at_mut(self.layers));
        means.iter_mut().zip(own).for_each(|(mean, &sum)| *mean = sum as i64 as f64 / count);
        if self.term == Term::AbsDiff {
            return out.iter_mut().zip(pairs).for_each(|(out, &sum)| *out = sum as i64 as f64);
        }
        // Centring on whole means is exact, and leaves the floats little to cancel.
        let mut layers = [(0, 0, 0.0); MAX_INTEGRAL_LAYERS];
        for ((layer, &sum), mean) in layers.iter_mut().zip(own).zip(means) {
            let (sum, whole) = (sum as i64, (*mean + 0.5) as i64);
            *layer = (sum, whole, (sum - whole * pixels as i64) as f64 / count);
        }
        for (k, &(sum, whole, _)) in layers[..self.layers].iter().enumerate() {
            let (rest, later) = (sum - whole * pixels as i64, &layers[k..self.layers]);
            let row = out.split_off_mut(..later.len()).zip(pairs.split_off(..later.len()));
            let (out, products) = row.expect("a row of pairs");
            for ((out, &product), &(other_sum, other_whole, other_fraction)) in
                out.iter_mut().zip(products).zip(later)
            {
                let centred = product as i64 - whole * other_sum - other_whole * rest;
                *out = centred as f64 - rest as f64 * other_fraction;
            }
        }
    }

    /// Adds the moments of more pixels to those of `total`, which may have none yet.
    pub fn merge(self, (total, pixels): (&mut [f64], &mut usize), (part, more): (&[f64], usize)) {
        let before = std::mem::replace(pixels, *pixels + more);
        if before == 0 {
            return total.copy_from_slice(part);
        }
        let share = more as f64 / *pixels as f64;
        let ((means, mut pairs), (other_means, others)) =
            (total.split_at_mut(self.layers), part.split_at(self.layers));
        pairs.iter_mut().zip(others).for_each(|(pair, other)| *pair += other);
        if self.term == Term::Product {
            for k in 0..self.layers {
                let row = pairs.split_off_mut(..self.layers - k).expect("a row of pairs");
                let spread = (other_means[k] - means[k]) * before as f64 * share;
                for ((pair, other), mean) in row.iter_mut().zip(&other_means[k..]).zip(&means[k..])
                {
                    *pair += (other - mean) * spread;
                }
            }
        }
        for (mean, other) in means.iter_mut().zip(other_means) {
            *mean += (other - *mean) * share;
        }
    }

    /// Writes the matrix's triangle, and then the means if `out` has room for them.
    /// `scratch` has a value for each layer.
    pub fn finish(
        self,
        descriptor: Descriptor,
        moments: &[f64],
        pixels: usize,
        scratch: &mut [f64],
        out: &mut [f32],
    ) {
        let (n, (matrix, means)) = (self.layers, out.split_at_mut(triangle_len(self.layers)));
        means.iter_mut().zip(moments).for_each(|(out, &mean)| *out = mean as f32);
        match descriptor {
            Descriptor::Brownian => self.brownian(moments, scratch, matrix),
            Descriptor::Covariance => {
                let scale = 1.0 / (pixels - 1).max(1) as f64;
                matrix
                    .iter_mut()
                    .zip(&moments[n..])
                    .for_each(|(out, product)| *out = (product * scale) as f32);
            }
            Descriptor::Correlation => {
                for (k, scale) in scratch.iter_mut().enumerate() {
                    let squares = moments[n + diagonal_place(k, n)];
                    *scale = if squares > 0.0 { squares.sqrt().recip() } else { 0.0 };
                }
                self.for_each_pair(|k, l, channel| {
                    matrix[channel - n] =
                        (moments[channel] * scratch[k] * scratch[l]).clamp(-1.0, 1.0) as f32
                });
            }
        }
    }

    fn brownian(self, moments: &[f64], row_means: &mut [f64], matrix: &mut [f32]) {
        let (n, share) = (self.layers, 1.0 / self.layers as f64);
        // The diagonal entries have no channel.
        let distances = |k: usize| &moments[n + diagonal_place(k, n) - k..][..n - k - 1];
        row_means.fill(0.0);
        for k in 0..n {
            let (own, later) = row_means[k..].split_first_mut().expect("the row is there");
            later.iter_mut().zip(distances(k)).for_each(|(sum, distance)| *sum += distance);
            *own = (*own + distances(k).iter().sum::<f64>()) * share;
        }
        let grand_mean = row_means.iter().sum::<f64>() * share;
        let squares = |k: usize| {
            let shift = grand_mean - row_means[k];
            let others = distances(k).iter().zip(&row_means[k + 1..]);
            (
                (shift - row_means[k]).powi(2),
                others.map(move |(distance, mean)| (distance - mean + shift).powi(2)),
            )
        };

        let energy: f64 =
            (0..n).map(squares).map(|(own, others)| own + 2.0 * others.sum::<f64>()).sum();
        let scale = if energy > 0.0 { (n * n) as f64 / energy } else { 0.0 };
        for (k, (own, others)) in (0..n).map(squares).enumerate() {
            let row = &mut matrix[diagonal_place(k, n)..];
            row[0] = (own * scale) as f32;
            row[1..]
                .iter_mut()
                .zip(others)
                .for_each(|(out, square)| *out = (square * scale) as f32);
        }
    }
}
