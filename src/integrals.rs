//! Full-resolution integral images.

use std::ops::Range;

use ndarray::{Array1, Array3, ArrayView2, ArrayView3, Axis, Zip, s};

use crate::error::require;
use crate::plan::size_of_array;
use crate::{Result, Size, Term};

/// The integral image of each layer and of each pair of layers.
///
/// Entry `(y, x)` is the sum over the pixels above `y` and to the left of `x`, modulo 2³². With
/// wrapping arithmetic four corners give a box's sum exactly, whenever that sum itself fits 32 bits.
///
/// ```
/// # use brownian::{Backend, Engine, Term, ndarray::Array3};
/// let layers = Array3::from_shape_fn((48, 64, 2), |(_, _, k)| [200u8, 50][k]);
/// let integrals = Engine::new(Backend::Cpu)?.integrals(&layers, Term::AbsDiff)?;
/// assert_eq!(integrals.pair(0, 1).unwrap()[[48, 64]], 150 * 48 * 64);
/// assert_eq!(integrals.sums(10..20, 5..7)?.to_vec(), [4000, 1000, 3000]);
/// # Ok::<(), brownian::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Integrals {
    pub(crate) corners: Array3<u32>,
    pub(crate) term: Term,
    pub(crate) layers: usize,
}

impl Integrals {
    /// All of them, as `(height + 1, width + 1, channels)`. [`Term`] gives the order of the channels.
    pub fn view(&self) -> ArrayView3<'_, u32> {
        self.corners.view()
    }

    /// The array behind [`Integrals::view`].
    pub fn into_array(self) -> Array3<u32> {
        self.corners
    }

    /// The integral image of layer `k`, if there is such a layer.
    pub fn layer(&self, k: usize) -> Option<ArrayView2<'_, u32>> {
        (k < self.layers).then(|| self.corners.index_axis(Axis(2), k))
    }

    /// The integral image of layers `k` and `l`, in either order, if that pair has one.
    pub fn pair(&self, k: usize, l: usize) -> Option<ArrayView2<'_, u32>> {
        let pair = self.term.pairs(self.layers).position(|pair| pair == (k.min(l), k.max(l)))?;
        Some(self.corners.index_axis(Axis(2), self.layers + pair))
    }

    /// Every channel's exact sum over the columns `x` and the rows `y`, for a box of any size.
    pub fn sums(&self, x: Range<usize>, y: Range<usize>) -> Result<Array1<u64>> {
        let size = size_of_array(&self.corners).map(|corners| corners - 1);
        require!(
            x.end <= size.width && y.end <= size.height,
            "columns {x:?} and rows {y:?} reach outside {size} pixels"
        );
        let longest_exact_side = match self.term {
            Term::AbsDiff => 4096,
            Term::Product => 256,
        };
        let mut sums = Array1::zeros(self.corners.dim().2);
        for piece in Size::new(x.len(), y.len()).tiles(Size::square(longest_exact_side)) {
            let (left, top) = (x.start + piece.x, y.start + piece.y);
            let (right, bottom) = (left + piece.size.width, top + piece.size.height);
            let at = |y: usize, x: usize| self.corners.slice(s![y, x, ..]);
            Zip::from(&mut sums)
                .and(at(top, left))
                .and(at(top, right))
                .and(at(bottom, left))
                .and(at(bottom, right))
                .for_each(|sum: &mut u64, &a, &b, &c, &d| {
                    *sum += u64::from(d.wrapping_sub(c).wrapping_sub(b).wrapping_add(a))
                });
        }
        Ok(sums)
    }
}
