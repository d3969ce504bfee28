//! One-sided Jacobi, with one matrix in each lane.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use ndarray::Array2;

const MOST_SWEEPS: usize = 40;

/// A vector of square matrices.
pub struct Jacobi<V> {
    side: usize,
    /// Row by row.
    pub entries: Vec<V>,
    /// Room for the pairs of a round.
    pairs: Vec<Pair<V>>,
}

#[derive(Clone, Copy)]
struct Pair<V> {
    /// Where the two rows start.
    starts: (usize, usize),
    /// The second row's squared length less the first's. Later, the cosine to turn by.
    x: V,
    /// Twice the rows' dot product, or zero in a lane that is settled. Later, the sine.
    y: V,
}

impl<V: Copy> Jacobi<V> {
    #[inline(always)]
    pub fn new(side: usize, zero: V) -> Self {
        let pairs = vec![Pair { starts: (0, 0), x: zero, y: zero }; side / 2];
        Self { side, entries: vec![zero; side * side], pairs }
    }

    /// Rotates rows until their cosines are at most `tolerance`. A lane's result does not depend on the others.
    #[inline(always)]
    pub fn orthogonalise<S: Simd>(&mut self, tolerance: V)
    where
        V: SimdFloat<S>,
    {
        let mut quiet_rounds = 0;
        for round in (0..self.side).cycle().skip(1).take(MOST_SWEEPS * self.side) {
            let count = self.find_skewed(round, tolerance);
            self.turn(count);
            quiet_rounds = if count == 0 { quiet_rounds + 1 } else { 0 };
            if quiet_rounds == self.side {
                return;
            }
        }
    }

    /// Lists the pairs of a round that any lane has to turn, and counts them.
    #[inline(always)]
    fn find_skewed<S: Simd>(&mut self, round: usize, tolerance: V) -> usize
    where
        V: SimdFloat<S>,
    {
        let (side, zero, mut count) = (self.side, V::splat(tolerance.token(), 0u8.into()), 0);
        for pair in 0..pair_count(side, round) {
            let (p, q) = rows_of(side, round, pair);
            let starts = (p * side, q * side);
            let (mut alpha, mut beta, mut gamma) = (zero, zero, zero);
            for (&a, &b) in
                self.entries[starts.0..][..side].iter().zip(&self.entries[starts.1..][..side])
            {
                alpha = a.mul_add(a, alpha);
                beta = b.mul_add(b, beta);
                gamma = a.mul_add(b, gamma);
            }
            let skewed = (gamma * gamma).simd_gt(tolerance * tolerance * alpha * beta);
            self.pairs[count] =
                Pair { starts, x: beta - alpha, y: skewed.select(gamma + gamma, zero) };
            count += usize::from(skewed.any_true());
        }
        count
    }

    #[inline(always)]
    fn turn<S: Simd>(&mut self, count: usize)
    where
        V: SimdFloat<S>,
    {
        // The angles have a loop of their own, in which their slow roots and divisions overlap.
        for Pair { x, y, .. } in &mut self.pairs[..count] {
            let (zero, one) = (V::splat(x.token(), 0u8.into()), V::splat(x.token(), 1u8.into()));
            let (settled, square) = (y.simd_eq(zero), *y * *y);
            let run = x.abs() + x.mul_add(*x, square).sqrt();
            let inverse = one / run.mul_add(run, square).sqrt();
            (*x, *y) = (
                settled.select(one, run * inverse),
                settled.select(zero, *y * inverse.copysign(*x)),
            );
        }
        for &Pair { starts, x: cosine, y: sine } in &self.pairs[..count] {
            let (before, after) = self.entries.split_at_mut(starts.1);
            for (a, b) in before[starts.0..][..self.side].iter_mut().zip(&mut after[..self.side]) {
                (*a, *b) = (cosine.mul_sub(*a, sine * *b), cosine.mul_add(*b, sine * *a));
            }
        }
    }
}

/// A round pairs the rows whose numbers add up to it, modulo the side. On the matrices of photos,
/// that takes fewer sweeps than a round-robin tournament.
#[inline(always)]
fn rows_of(side: usize, round: usize, pair: usize) -> (usize, usize) {
    match pair.checked_sub(round.div_ceil(2)) {
        None => (pair, round - pair),
        Some(pair) => (round + 1 + pair, side - 1 - pair),
    }
}

#[inline(always)]
fn pair_count(side: usize, round: usize) -> usize {
    round.div_ceil(2) + (side - 1 - round) / 2
}

/// Orthogonalises matrices of one size in 64 bits, a vector of them at a time.
#[simd]
pub fn orthogonalise_all<S: Simd>(simd: S, matrices: &mut [Array2<f64>]) {
    let Some(side) = matrices.first().map(Array2::nrows) else { return };
    let mut jacobi = Jacobi::new(side, S::f64s::splat(simd, 0.0));
    for group in matrices.chunks_mut(S::f64s::LEN) {
        for (lane, matrix) in group.iter().enumerate() {
            jacobi.entries.iter_mut().zip(matrix).for_each(|(out, &entry)| out[lane] = entry);
        }
        jacobi.orthogonalise(S::f64s::splat(simd, 1e-14));
        for (lane, matrix) in group.iter_mut().enumerate() {
            matrix.iter_mut().zip(&jacobi.entries).for_each(|(out, entry)| *out = entry[lane]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_meets_every_pair_of_rows_once() {
        for side in 1..20 {
            let round =
                |round| (0..pair_count(side, round)).map(move |pair| rows_of(side, round, pair));
            let mut pairs = Vec::from_iter((0..side).flat_map(round));
            pairs.sort_unstable();
            assert_eq!(pairs, Vec::from_iter(crate::Term::AbsDiff.pairs(side)));
        }
    }
}
