//! Matrices of grids and regions: which way each job takes.

use ndarray::{Array2, Array3, ArrayView3, ArrayViewMut3, s};

use super::{BAND_BYTES, Engine, check_output, direct};
use crate::descriptor::Wanted;
use crate::error::require;
use crate::interrupt::checkpoint;
use crate::moments::Moments;
use crate::{Error, Grid, Input, Region, Regions, Result, Size, Term, limits};

/// With more pixels than this for each region of a block, a pass over the image takes longer than the regions do.
const PIXELS_TO_A_REGION: usize = 64;

impl Engine {
    /// The matrix of every patch of a grid, as `(rows, columns, n(n + 1)/2)`.
    pub fn describe<'a>(&self, input: impl Into<Input<'a>>, grid: &Grid) -> Result<Array3<f32>> {
        let input = input.into();
        let (rows, columns, entries) = grid.shape(&input)?;
        let mut matrices = limits::zeros(Size::new(columns, rows), entries)?;
        self.describe_into(input, grid, matrices.view_mut())?;
        Ok(matrices)
    }

    /// [`Engine::describe`] into your own array, of [`Grid::shape`] and in standard layout.
    /// For a stream of frames this saves allocating and clearing each result.
    pub fn describe_into<'a>(
        &self,
        input: impl Into<Input<'a>>,
        grid: &Grid,
        out: ArrayViewMut3<'_, f32>,
    ) -> Result<()> {
        let input = input.into();
        check_output(&out, grid.shape(&input)?)?;
        input.check()?;
        let patches = grid.patches(input.size())?.into();
        self.without_yuv(input, |input| self.describe_patches(&input, grid, patches, out))
    }

    /// [`Engine::describe`] for results too large to hold: `take` gets some rows at a time, from the top.
    pub fn describe_in_bands<'a, E: From<Error>>(
        &self,
        input: impl Into<Input<'a>>,
        grid: &Grid,
        mut take: impl FnMut(ArrayView3<'_, f32>) -> Result<(), E>,
    ) -> Result<(), E> {
        let input = input.into();
        let (rows, columns, entries) = grid.shape(&input)?;
        input.check()?;
        let band = Size::new(
            columns,
            (BAND_BYTES / (columns * entries * size_of::<f32>())).clamp(1, rows),
        );
        let mut matrices = limits::zeros(band, entries)?;
        self.without_yuv(input, |input| {
            for patches in Size::new(columns, rows).tiles(band) {
                checkpoint();
                let mut out = matrices.slice_mut(s![..patches.size.height, .., ..]);
                self.describe_patches(&input, grid, patches, out.view_mut())?;
                take(out.view())?;
            }
            Ok(())
        })
    }

    /// The matrix of each region, as `(regions, n(n + 1)/2)`.
    ///
    /// For up to 64 unscaled 8-bit layers this takes a pass over the pixels and a constant time for
    /// each region, unless a Brownian matrix has `x` or `y`. Otherwise the time grows with the regions' area.
    /// There may be up to [`limits::MAX_REGIONS`].
    pub fn describe_regions<'a>(
        &self,
        input: impl Into<Input<'a>>,
        regions: &Regions<'_>,
    ) -> Result<Array2<f32>> {
        let (input, Regions { list, wanted }) = (input.into(), *regions);
        limits::check_regions(list.len())?;
        input.check()?;
        for (index, region) in list.iter().enumerate() {
            require!(
                region.fits(input.size()),
                "region {index}, {region}, is empty or reaches outside the image's {} pixels",
                input.size()
            );
        }
        let mut matrices = limits::table(list.len(), wanted.len(input.layer_count()))?;
        let out = matrices.as_slice_mut().expect("the layout is standard");
        self.without_yuv(input, |input| {
            let block =
                block_len(Moments { term: wanted.descriptor.term(), layers: input.layer_count() });
            if list.len() > block && input.size().area() > PIXELS_TO_A_REGION * block {
                self.describe_from_the_top(&input, regions, block, out)
            } else {
                self.describe_list(&input, wanted, list.iter().copied(), direct::CELL, out)
            }
        })?;
        Ok(matrices)
    }

    /// Gives each block the regions of one band of the image, or each would go over all its pixels again.
    fn describe_from_the_top(
        &self,
        input: &Input<'_>,
        &Regions { list, wanted }: &Regions<'_>,
        block: usize,
        out: &mut [f32],
    ) -> Result<()> {
        let (mut order, entries) = (Vec::from_iter(0..list.len()), out.len() / list.len());
        order.sort_by_key(|&index| list[index].y);
        let mut buffer = limits::try_zeroed_vec(block * entries)?;
        for indices in order.chunks(block) {
            let matrices = &mut buffer[..indices.len() * entries];
            let regions = indices.iter().map(|&index| list[index]);
            self.describe_list(input, wanted, regions, direct::CELL, matrices)?;
            for (index, matrix) in indices.iter().zip(matrices.chunks_exact(entries)) {
                out[index * entries..][..entries].copy_from_slice(matrix);
            }
        }
        Ok(())
    }

    fn describe_patches(
        &self,
        input: &Input<'_>,
        grid: &Grid,
        patches: Region,
        out: ArrayViewMut3<'_, f32>,
    ) -> Result<()> {
        match input.fixed_bytes() {
            Some(source) if !grid.wanted.means => {
                self.executor().matrices(source.part(grid.pixels_under(patches)), grid, out)
            }
            _ => {
                let list = patches.tiles(Size::square(1)).map(|patch| grid.pixels_under(patch));
                let out = out.into_slice().expect("the layout is standard");
                self.describe_list(input, grid.wanted, list, direct::cell_of(grid), out)
            }
        }
    }

    /// Takes the regions in blocks.
    pub(super) fn describe_list(
        &self,
        input: &Input<'_>,
        wanted: Wanted,
        mut regions: impl Iterator<Item = Region>,
        cell: usize,
        out: &mut [f32],
    ) -> Result<()> {
        let moments = Moments { term: wanted.descriptor.term(), layers: input.layer_count() };
        let (block, entries) = (block_len(moments), wanted.len(moments.layers));
        // A covariance is blind to where x and y start, so they have integral images. A distance is not.
        let exact = if moments.term == Term::Product { input.bytes() } else { input.fixed_bytes() };
        let mut buffer = limits::try_zeroed_vec(block.min(out.len() / entries) * moments.len())?;
        for out in out.chunks_mut(block * entries) {
            let regions = Vec::from_iter(regions.by_ref().take(block));
            let all = &mut buffer[..regions.len() * moments.len()];
            match exact {
                Some(source) => {
                    self.sweep(source, input.positions(), moments.term, &regions, all)?
                }
                None => self.direct(input, moments.term, &regions, cell, all)?,
            }
            let items = Vec::from_iter(regions.iter().zip(all.chunks_exact(moments.len())));
            self.for_each_chunk(&items, out, |items, out| {
                let mut scratch = vec![0.0; moments.layers];
                for ((region, own), out) in items.iter().zip(out.chunks_exact_mut(entries)) {
                    moments.finish(wanted.descriptor, own, region.size.area(), &mut scratch, out);
                }
            });
        }
        Ok(())
    }
}

/// The regions whose moments fill a band.
fn block_len(moments: Moments) -> usize {
    BAND_BYTES / (size_of::<f64>() * (moments.len() + 16))
}
