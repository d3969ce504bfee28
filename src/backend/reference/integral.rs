//! Integral images, in 64 bits so that nothing wraps.

use ndarray::{Array1, Array3, ArrayRef3, Axis, s};

use crate::plan::size_of_array;
use crate::{Result, limits};

/// At each corner, the sum of the cells above it and to its left.
pub fn integral(cells: &ArrayRef3<u64>) -> Result<Array3<u64>> {
    let mut sums = limits::zeros(size_of_array(cells).map(|cells| cells + 1), cells.dim().2)?;
    sums.slice_mut(s![1.., 1.., ..]).assign(cells);
    for axis in [Axis(0), Axis(1)] {
        sums.accumulate_axis_inplace(axis, |before, sum| *sum += before);
    }
    Ok(sums)
}

/// Every channel's sum between two cuts of each axis.
pub fn box_sums(
    integrals: &ArrayRef3<u64>,
    [left, right]: [usize; 2],
    [top, bottom]: [usize; 2],
) -> Array1<u64> {
    let at = |y: usize, x: usize| integrals.slice(s![y, x, ..]);
    &at(bottom, right) + &at(top, left) - at(top, right) - at(bottom, left)
}
