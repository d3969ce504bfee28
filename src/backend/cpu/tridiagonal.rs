//! Eigenvalues without eigenvectors, in 64 bits, with one matrix in each lane: Householder's reduction
//! to three diagonals, and then the root-free QL iteration of Pal, Walker and Kahan.

use fearless_simd::prelude::*;

/// The vectors that go side by side. Each step waits for a division, and the others fill that time.
pub const WAYS: usize = 4;
pub type Wide<S> = [<S as Simd>::f64s; WAYS];

const MOST_ITERATIONS: usize = 30;
/// A coupling is dropped when its square is this fraction of the product of its neighbors on the diagonal.
/// The relative error of the smallest eigenvalue is about this times the condition number.
const NEGLIGIBLE: f64 = 1e-16;
/// Keeps divisors from being zero. Eigenvalues are far above it.
const TINY: f64 = 1e-100;

pub struct Eigenvalues<S: Simd> {
    simd: S,
    side: usize,
    /// Row by row. Only the diagonal and what lies under it are read.
    pub matrix: Vec<Wide<S>>,
    diagonal: Vec<Wide<S>>,
    /// The squares of the entries beside the diagonal.
    couplings: Vec<Wide<S>>,
    /// An iteration writes these two anew. In place, its stores would be masked ones, which some processors do slowly.
    next: [Vec<Wide<S>>; 2],
}

impl<S: Simd> Eigenvalues<S> {
    #[inline(always)]
    pub fn new(simd: S, side: usize) -> Self {
        let zeros = vec![[S::f64s::splat(simd, 0.0); WAYS]; side];
        Self {
            simd,
            side,
            matrix: zeros.repeat(side),
            diagonal: zeros.clone(),
            couplings: zeros.clone(),
            next: [zeros.clone(), zeros],
        }
    }

    /// Those of `matrix`, which is positive definite and is used up. A lane's do not depend on the other lanes.
    #[inline(always)]
    pub fn find(&mut self) -> &[Wide<S>] {
        for row in (1..self.side).rev() {
            self.reflect(row);
        }
        self.diagonal[0] = self.matrix[0];
        for first in 0..self.side - 1 {
            for _ in 0..MOST_ITERATIONS {
                if !self.iterate(first) {
                    break;
                }
                std::mem::swap(&mut self.diagonal, &mut self.next[0]);
                std::mem::swap(&mut self.couplings, &mut self.next[1]);
            }
            self.next[0][first] = self.diagonal[first];
        }
        &self.diagonal
    }

    /// Clears `row` but for its last two entries, and reflects the rows above it to match.
    #[inline(always)]
    fn reflect(&mut self, row: usize) {
        let (side, zeros) = (self.side, [S::f64s::splat(self.simd, 0.0); WAYS]);
        let (above, own) = self.matrix.split_at_mut(row * side);
        self.diagonal[row] = own[row];
        let (normal, image) = (&mut own[..row], &mut self.next[0][..row]);
        let (squared, mut gain) = (dot::<S>(normal, normal, zeros), zeros);
        self.couplings[row - 1] = squared;
        if row == 1 {
            return;
        }
        for way in 0..WAYS {
            let last = normal[row - 1][way];
            let length = squared[way].sqrt().copysign(last);
            let half_norm = last.mul_add(length, squared[way]);
            normal[row - 1][way] += length;
            gain[way] = half_norm.simd_gt(TINY).select(half_norm.recip(), zeros[way]);
        }

        for (k, entries) in above.chunks_exact(side).enumerate() {
            let (own, mut sum) = (normal[k], zeros);
            for ((entry, other), image) in entries[..k].iter().zip(&*normal).zip(&mut *image) {
                for way in 0..WAYS {
                    sum[way] = entry[way].mul_add(other[way], sum[way]);
                    image[way] = entry[way].mul_add(own[way], image[way]);
                }
            }
            for way in 0..WAYS {
                image[k][way] = entries[k][way].mul_add(own[way], sum[way]);
            }
        }
        let along = dot::<S>(normal, image, zeros);
        for (image, normal) in image.iter_mut().zip(&*normal) {
            for way in 0..WAYS {
                image[way] =
                    (along[way] * gain[way] * 0.5).mul_sub(normal[way], image[way]) * gain[way];
            }
        }
        for (k, entries) in above.chunks_exact_mut(side).enumerate() {
            let (own_normal, own_image) = (normal[k], image[k]);
            for ((entry, normal), image) in entries[..k + 1].iter_mut().zip(&*normal).zip(&*image) {
                for way in 0..WAYS {
                    entry[way] = own_normal[way]
                        .mul_add(image[way], own_image[way].mul_add(normal[way], entry[way]));
                }
            }
        }
    }

    /// One shifted step, in the lanes where row `first` is still coupled. Returns whether there were any.
    #[inline(always)]
    fn iterate(&mut self, first: usize) -> bool {
        let (diagonal, couplings) =
            (&self.diagonal[first..self.side], &self.couplings[first..self.side]);
        let [next_diagonal, next_couplings] =
            self.next.each_mut().map(|next| &mut next[first..self.side]);
        let mut active = [S::mask64s::splat(self.simd, false); WAYS];
        for (way, active) in active.iter_mut().enumerate() {
            *active =
                couplings[0][way].simd_gt((diagonal[0][way] * diagonal[1][way]).abs() * NEGLIGIBLE);
        }
        if !(active[0] | active[1] | active[2] | active[3]).any_true() {
            return false;
        }

        // The cosine and the sine are squared.
        let (last, zero, one) =
            (diagonal.len() - 1, S::f64s::splat(self.simd, 0.0), S::f64s::splat(self.simd, 1.0));
        let [mut shift, mut gamma, mut pivot, mut sine, mut cosine] =
            [zero, zero, zero, zero, one].map(|start| [start; WAYS]);
        for way in 0..WAYS {
            let (gap, coupling) = ((diagonal[1][way] - diagonal[0][way]) * 0.5, couplings[0][way]);
            shift[way] = diagonal[0][way]
                - coupling / (gap + gap.mul_add(gap, coupling).sqrt().copysign(gap));
            gamma[way] = diagonal[last][way] - shift[way];
            pivot[way] = gamma[way] * gamma[way];
        }
        for row in (0..last).rev() {
            for way in 0..WAYS {
                let (entry, coupling) = (diagonal[row][way], couplings[row][way].max(TINY.sqrt()));
                let (sum, old_gamma, swapped) =
                    (pivot[way] + coupling, gamma[way], cosine[way] * coupling);
                next_couplings[row + 1][way] =
                    active[way].select(sine[way] * sum, couplings[row + 1][way]);
                // One division serves for both `1 / sum` and `sum / pivot`.
                let divisor = pivot[way].max(TINY);
                let both = one / (sum * divisor);
                let (inverse, growth) = (both * divisor, both * (sum * sum));
                (cosine[way], sine[way]) = (pivot[way] * inverse, coupling * inverse);
                gamma[way] = pivot[way].mul_sub(entry - shift[way], coupling * old_gamma) * inverse;
                next_diagonal[row + 1][way] =
                    active[way].select(old_gamma + (entry - gamma[way]), diagonal[row + 1][way]);
                pivot[way] =
                    pivot[way].simd_gt(TINY).select(gamma[way] * gamma[way] * growth, swapped);
            }
        }
        for way in 0..WAYS {
            next_couplings[0][way] = active[way].select(sine[way] * pivot[way], couplings[0][way]);
            next_diagonal[0][way] = active[way].select(shift[way] + gamma[way], diagonal[0][way]);
        }
        true
    }
}

/// `start` plus the products of two lists.
#[inline(always)]
pub fn dot<S: Simd>(a: &[Wide<S>], b: &[Wide<S>], start: Wide<S>) -> Wide<S> {
    let mut sum = start;
    for (a, b) in a.iter().zip(b) {
        for way in 0..WAYS {
            sum[way] = a[way].mul_add(b[way], sum[way]);
        }
    }
    sum
}
