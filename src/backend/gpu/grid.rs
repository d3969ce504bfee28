//! Layers and grids of matrices, in tiles that fit the device's buffers.

use ndarray::{ArrayViewMut3, s};

use super::device::failure;
use super::integral::{LONGEST_LOOP, array, halve_until};
use super::kernel::{Kernel, PIECE_PASSES, words};
use super::recording::Recording;
use super::sources::Feed;
use super::task::Task;
use super::workspace::Slot;
use crate::descriptor::triangle_len;
use crate::plan::{Axis, Cuts, Source};
use crate::{Grid, Region, Result, Size};

impl Recording<'_> {
    pub fn read_layers(
        &mut self,
        source: Source<'_>,
        mut out: ArrayViewMut3<'_, u8>,
    ) -> Result<()> {
        let count = source.layer_count();
        for area in source.size().tiles(self.largest_piece(source.size(), words(count))) {
            self.layers(Feed::Host(source.part(area)))?;
            self.read(Slot::Layers, area.size.area() * words(count), |layers| {
                let layers = array::<u8>(layers, area.size, 4 * words(count));
                out.slice_mut(area.slice()).assign(&layers.slice(s![.., .., ..count]));
            })?;
        }
        Ok(())
    }

    pub fn read_matrices(
        &mut self,
        source: Source<'_>,
        grid: &Grid,
        mut out: ArrayViewMut3<'_, f32>,
    ) -> Result<()> {
        let entries = out.dim().2;
        self.matrices(Feed::Host(source), grid, |recording, patches| {
            recording.read(Slot::Results, patches.size.area() * entries, |matrices| {
                out.slice_mut(patches.slice()).assign(&array(matrices, patches.size, entries));
            })
        })
    }

    /// Records a grid tile by tile, and has `take` submit each, for the start of the buffer of results.
    pub fn matrices(
        &mut self,
        feed: Feed<'_>,
        grid: &Grid,
        mut take: impl FnMut(&mut Self, Region) -> Result<()>,
    ) -> Result<()> {
        let (layers, descriptor) = (feed.layer_count(), grid.wanted.descriptor);
        let all = grid.patches(feed.size())?;
        let (tile, longest_cell) = self.grid_tile(grid, all, layers)?;
        for patches in all.tiles(tile) {
            let [x, y] = axes(grid, patches.size, longest_cell);
            let (under, cuts) =
                (feed.part(grid.pixels_under(patches)), Cuts { x: &x.cuts, y: &y.cuts });
            let integrals = self.integrals(under, descriptor.term(), cuts)?;
            let [x_table, y_table] =
                [&x, &y].map(|axis| self.table(axis.cuts.iter().chain(&axis.stops).copied()));
            let matrices = self.plane(Slot::Results, patches.size, triangle_len(layers));
            let task = Task {
                args: [x_table, y_table, x.pieces, grid.patch.pow(2)],
                ..Task::new(integrals, matrices)
            };
            self.dispatch(
                Kernel::Matrices { layers, descriptor },
                [Slot::Sums, Slot::Results],
                &[task],
            );
            take(self, patches)?;
        }
        Ok(())
    }

    /// The patches to take at a time, and the longest side of a cell.
    fn grid_tile(&self, grid: &Grid, patches: Size, layers: usize) -> Result<(Size, usize)> {
        let channels = grid.wanted.descriptor.term().channels(layers);
        // Small cells spread the work well. Only a huge patch needs larger ones to fit.
        let tiling = [16, 64, 176].into_iter().find_map(|longest_cell| {
            let fits = |tile: Size| {
                let [x, y] = axes(grid, tile, longest_cell);
                let turns = x.pieces * y.pieces * PIECE_PASSES;
                turns <= LONGEST_LOOP && self.holds(Size::new(x.cuts.len(), y.cuts.len()), channels)
            };
            Some((halve_until(patches, fits)?, longest_cell))
        });
        tiling.ok_or_else(|| {
            failure(format!(
                "a patch of {} pixels and {layers} layers is too large for it; use the cpu backend",
                Size::square(grid.patch)
            ))
        })
    }
}

fn axes(grid: &Grid, patches: Size, longest_cell: usize) -> [Axis; 2] {
    [patches.width, patches.height].map(|patches| Axis::new(grid, patches, longest_cell))
}
