//! The matrix of each patch, from the integral images.

use ndarray::{ArrayRef3, ArrayViewMut3, s};

use super::integral::box_sums;
use crate::Grid;
use crate::moments::Moments;
use crate::plan::Axis;

pub fn matrices(
    integrals: &ArrayRef3<u64>,
    layers: usize,
    grid: &Grid,
    [x, y]: [&Axis; 2],
    mut out: ArrayViewMut3<'_, f32>,
) {
    let (descriptor, pixels) = (grid.wanted.descriptor, grid.patch.pow(2));
    let moments = Moments { term: descriptor.term(), layers };
    let (mut own, mut scratch) = (vec![0.0; moments.len()], vec![0.0; layers]);
    let ends = |stops: &[u32]| [stops[0] as usize, stops[stops.len() - 1] as usize];
    for (row, down) in y.patches().enumerate() {
        for (column, across) in x.patches().enumerate() {
            moments.of_sums(
                &box_sums(integrals, ends(across), ends(down)).to_vec(),
                pixels,
                &mut own,
            );
            let out =
                out.slice_mut(s![row, column, ..]).into_slice().expect("a patch is contiguous");
            moments.finish(descriptor, &own, pixels, &mut scratch, out);
        }
    }
}
