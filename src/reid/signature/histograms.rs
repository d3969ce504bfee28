//! Histograms of the patches of a grid.

use std::array::from_fn;
use std::sync::LazyLock;

use ndarray::{Array2, ArrayView3, s};

use crate::{Channel, Filter, Layer, Size, hog};

/// What one channel of a pixel votes for.
#[derive(Clone, Copy, Debug)]
pub enum Histogram {
    /// Its value, in 16 bins.
    Values,
    /// Its local binary pattern: a bin for each that has at most two edges, and one for the rest.
    Patterns,
    /// The same, whichever way they are turned.
    TurnedPatterns,
    /// Its gradient's direction, by its length. This takes a layer of each.
    Directions,
}

fn is_uniform(pattern: u8) -> bool {
    (pattern ^ pattern.rotate_left(1)).count_ones() <= 2
}

static UNIFORM_BINS: LazyLock<[u8; 256]> = LazyLock::new(|| {
    let place = |pattern| (0..pattern).filter(|&other| is_uniform(other)).count() as u8;
    from_fn(|pattern| if is_uniform(pattern as u8) { place(pattern as u8) } else { 58 })
});

/// One filter of each of a picture's three channels.
pub const fn filtered(filter: Filter) -> [Layer; 3] {
    use {Channel::*, Layer::Filtered};
    [Filtered(Red, filter), Filtered(Green, filter), Filtered(Blue, filter)]
}

impl Histogram {
    pub const fn bins(self) -> usize {
        [16, 59, 10, hog::BINS][self as usize]
    }

    /// A row for each square cell, with each channel's sums in turn. Directions have all the lengths' layers first.
    pub fn cells(self, layers: ArrayView3<'_, u8>, cell: usize) -> Cells {
        let ((height, width, depth), bins) = (layers.dim(), self.bins());
        let channels = if let Self::Directions = self { depth / 2 } else { depth };
        let size = Size::new(width / cell, height / cell);
        let (mut sums, uniform) = (vec![0.0; size.area() * channels * bins], &*UNIFORM_BINS);
        for (place, pixel) in
            layers.to_slice().expect("the layout is standard").chunks_exact(depth).enumerate()
        {
            let own = &mut sums
                [(place / width / cell * size.width + place % width / cell) * channels * bins..];
            for (channel, (own, &value)) in
                own.chunks_exact_mut(bins).zip(&pixel[..channels]).enumerate()
            {
                match self {
                    Self::Values => own[usize::from(value / 16)] += 1.0,
                    Self::Patterns => own[usize::from(uniform[usize::from(value)])] += 1.0,
                    Self::TurnedPatterns => {
                        own[if is_uniform(value) { value.count_ones() as usize } else { 9 }] += 1.0
                    }
                    Self::Directions => hog::shared(value, pixel[channels + channel])
                        .into_iter()
                        .for_each(|(bin, vote)| own[bin] += vote),
                }
            }
        }
        Cells {
            sums: Array2::from_shape_vec((size.area(), channels * bins), sums)
                .expect("the lengths agree"),
            size,
            bins,
        }
    }
}

pub struct Cells {
    sums: Array2<f32>,
    size: Size,
    bins: usize,
}

impl Cells {
    /// Adds the histograms of half-overlapping patches, `side` cells wide. Each channel's sums to about 1.
    pub fn patches(&self, side: usize, out: &mut Vec<f32>) {
        let shape = (self.size.height, self.size.width, self.sums.ncols());
        let sums = self.sums.view().into_shape_with_order(shape).expect("the lengths agree");
        for y in (0..=self.size.height - side).step_by(side / 2) {
            for x in (0..=self.size.width - side).step_by(side / 2) {
                let first = out.len();
                out.resize(first + shape.2, 0.0);
                for cell in sums.slice(s![y..y + side, x..x + side, ..]).rows() {
                    out[first..].iter_mut().zip(cell).for_each(|(out, sum)| *out += sum);
                }
                for bins in out[first..].chunks_exact_mut(self.bins) {
                    let total = bins.iter().sum::<f32>().max(1.0);
                    bins.iter_mut().for_each(|bin| *bin /= total);
                }
            }
        }
    }
}
