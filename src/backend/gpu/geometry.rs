//! Logarithms of matrices and distances between them, in blocks.

use fearless_simd::{Level, dispatch};
use ndarray::{ArrayRef2, ArrayView2, ArrayViewMut2, Axis, s};

use super::kernel::Kernel;
use super::recording::Recording;
use super::task::{Plane, Task};
use super::workspace::Slot;
use crate::backend::cpu::cholesky::{RootScaling, for_each_root};
use crate::plan::Factors;
use crate::regularization::Regularization;
use crate::spectrum::{multiplicities, side_of};
use crate::{Region, Result, Size};

/// About the multiplications of one dispatch, which a laptop's GPU finishes well within its watchdog.
const DISPATCH_WORK: usize = 1 << 33;
/// About the multiplications that Jacobi takes, for each side³.
const JACOBI_WORK: usize = 24;

impl Recording<'_> {
    pub fn read_logarithms(
        &mut self,
        triangles: ArrayView2<'_, f32>,
        regularization: Regularization,
        mut out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let side = side_of(triangles.ncols()).expect("the length was checked");
        let block = (self.gpu.capacity / (packed_len(side) + 1))
            .min(DISPATCH_WORK / (JACOBI_WORK * side.pow(3)));
        for (triangles, out) in
            triangles.axis_chunks_iter(Axis(0), block).zip(out.axis_chunks_iter_mut(Axis(0), block))
        {
            let mut input = Vec::new();
            let mut append = |root: ArrayView2<'_, f32>, scaling: RootScaling<f32>| {
                let RootScaling { scale, shift, absolute_floor, relative_floor } = scaling;
                pack(&root, [shift, absolute_floor, scale.ln(), relative_floor], &mut input);
            };
            dispatch!(Level::new(), simd => for_each_root(simd, triangles, regularization, &mut append));
            let output = self.plane(Slot::Results, Size::new(out.nrows(), 1), out.ncols());
            self.compute(
                Kernel::Logarithms { side },
                &input,
                Task::new(Plane::default(), output),
                out,
            )?;
        }
        Ok(())
    }

    pub fn read_euclidean(
        &mut self,
        left: ArrayView2<'_, f32>,
        right: ArrayView2<'_, f32>,
        mut out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let entries = left.ncols();
        for Region { x, y, size } in self.blocks(&out, entries, entries) {
            let (left, right) =
                (left.slice(s![y..y + size.height, ..]), right.slice(s![x..x + size.width, ..]));
            let input = Vec::from_iter(left.iter().chain(right.t()).copied());
            let args =
                [self.table(multiplicities(entries).into_iter().map(f32::to_bits)), entries, 0, 0];
            let task =
                Task { args, ..Task::new(Plane::default(), self.plane(Slot::Results, size, 1)) };
            self.compute(
                Kernel::Euclidean,
                &input,
                task,
                out.slice_mut(s![y..y + size.height, x..x + size.width]),
            )?;
        }
        Ok(())
    }

    pub fn read_geodesics(
        &mut self,
        left: Factors<'_>,
        right: Factors<'_>,
        mut out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let side = left.side();
        for Region { x, y, size } in self.blocks(&out, packed_len(side), JACOBI_WORK * side.pow(3))
        {
            let mut input = Vec::new();
            let mut append = |factors: Factors<'_>| {
                factors
                    .rows
                    .outer_iter()
                    .zip(factors.exponents)
                    .for_each(|(rows, &exponent)| pack(&rows, [exponent; 4], &mut input));
            };
            append(left.part(y, size.height));
            append(right.part(x, size.width));
            let task = Task::new(Plane::default(), self.plane(Slot::Results, size, 1));
            self.compute(
                Kernel::Geodesics { side },
                &input,
                task,
                out.slice_mut(s![y..y + size.height, x..x + size.width]),
            )?;
        }
        Ok(())
    }

    /// Cuts a table of pairs so that each block's matrices, of `words` each, and its results fit a buffer.
    fn blocks(
        &self,
        table: &ArrayViewMut2<'_, f32>,
        words: usize,
        work: usize,
    ) -> impl Iterator<Item = Region> + use<> {
        let (matrices, pairs) =
            ((self.gpu.capacity - 1) / (2 * words), (DISPATCH_WORK / work).min(self.gpu.capacity));
        let width = table.ncols().min(matrices).min(pairs.isqrt().max(pairs / table.nrows()));
        Size::new(table.ncols(), table.nrows())
            .tiles(Size::new(width, (pairs / width).min(matrices)))
    }

    fn compute(
        &mut self,
        kernel: Kernel,
        input: &[f32],
        task: Task,
        mut out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        self.upload_words(Slot::Upload, input)?;
        self.dispatch(kernel, [Slot::Upload, Slot::Results], &[task]);
        let shape = out.dim();
        self.read(Slot::Results, out.len(), |words| {
            out.assign(
                &ArrayView2::from_shape(shape, bytemuck::cast_slice(words))
                    .expect("the words fill the shape"),
            )
        })
    }
}

fn packed_len(side: usize) -> usize {
    side * side.next_multiple_of(4) + 4
}

/// Appends a matrix in whole vectors, and one vector more.
fn pack(rows: &ArrayRef2<f32>, last: [f32; 4], out: &mut Vec<f32>) {
    for row in rows.rows() {
        out.extend(row);
        out.resize(out.len().next_multiple_of(4), 0.0);
    }
    out.extend(last);
}
