//! The moments of regions whose layers have no exact integral image, summed pixel by pixel.
//!
//! Backends sum small pieces in 32-bit floats, each about its own mean, and pieces are merged in 64.
//! No pixel outside a region takes part, so a no-data value spoils only the regions that hold it.
//! Regions that overlap share the whole cells of a lattice.

use std::collections::BTreeMap;

use ndarray::{Array2, Array3, ArrayView3, Axis};

use super::Engine;
use crate::backend::Executor;
use crate::backend::reference::Reference;
use crate::error::{first_not_finite, require};
use crate::input::{Values, write_positions};
use crate::moments::Moments;
use crate::plan::{LONGEST_PIECE, Piece, Pieces};
use crate::{Grid, Input, Region, Result, Scaling, Size, Term};

/// The floats in a tile, and in the results of one batch of its pieces. The smallest GPU buffer holds them.
const TILE_VALUES: usize = 1 << 19;

/// Outside this range of a layer's peak, squares would overflow or vanish in 32 bits.
const ORDINARY: std::ops::Range<f32> = 1e-10..1e15;

/// The side of a cell, unless a grid suggests another.
pub(super) const CELL: usize = 16;

/// The largest cell that every patch is made of. Under four pixels, merging would cost more than summing.
pub(super) fn cell_of(grid: &Grid) -> usize {
    let divides =
        |&cell: &usize| grid.patch.is_multiple_of(cell) && grid.stride.is_multiple_of(cell);
    (4..=LONGEST_PIECE).rev().find(divides).unwrap_or(CELL)
}

/// Some of the input as floats.
struct Tile<'a> {
    engine: &'a Engine,
    area: Region,
    /// As [`Pieces::values`].
    values: Array3<f32>,
    is_ordinary: bool,
    moments: Moments,
    positions: [Option<usize>; 2],
    cell: usize,
}

impl Engine {
    /// Writes the moments of each region to a row of `out`.
    pub(super) fn direct(
        &self,
        input: &Input<'_>,
        term: Term,
        regions: &[Region],
        cell: usize,
        out: &mut [f64],
    ) -> Result<()> {
        let moments = Moments { term, layers: input.layer_count() };
        let side = (TILE_VALUES / moments.layers.next_multiple_of(4)).isqrt() / cell * cell;
        let mut visitors: BTreeMap<[usize; 2], Vec<u32>> = BTreeMap::new();
        for (index, region) in regions.iter().enumerate() {
            for y in region.y / side..region.bottom().div_ceil(side) {
                for x in region.x / side..region.right().div_ceil(side) {
                    visitors.entry([y, x]).or_default().push(index as u32);
                }
            }
        }
        let parts_in = |([y, x], visitors): &([usize; 2], Vec<u32>)| {
            let bounds = Region::new(x * side, y * side, side, side);
            let visitors = Vec::from_iter(visitors.iter().map(|&index| regions[index as usize]));
            let area = visitors
                .iter()
                .copied()
                .reduce(Region::union)
                .expect("a tile has a visitor")
                .within(bounds);
            let values = self.floats(input, area)?;
            let (is_ordinary, positions) = (is_ordinary(values.view()), input.positions());
            Tile { engine: self, area, values, is_ordinary, moments, positions, cell }
                .parts_of(&visitors)
        };

        let mut pixels = vec![0; regions.len()];
        for wave in Vec::from_iter(visitors).chunks(4 * self.threads()) {
            for ((_, visitors), parts) in wave.iter().zip(self.map(wave, parts_in)?) {
                for (index, part) in visitors.iter().map(|&index| index as usize).zip(parts.iter())
                {
                    let total = &mut out[index * moments.len()..][..moments.len()];
                    moments.merge((total, &mut pixels[index]), part);
                }
            }
        }
        Ok(())
    }

    /// A tile of the input, scaled, with `x` and `y` counted from its corner.
    fn floats(&self, input: &Input<'_>, tile: Region) -> Result<Array3<f32>> {
        let layers = input.layer_count();
        let mut values =
            Array3::zeros((tile.size.height, tile.size.width, layers.next_multiple_of(4)));
        let bands = input.scaling.map(Scaling::bands);
        match input.values {
            Values::U8(source) => {
                convert(self.bytes_of(source.part(tile))?.view(), bands, &mut values)
            }
            Values::U16(layers) => convert(layers.slice(tile.slice()), bands, &mut values),
            Values::F32(layers) => convert(layers.slice(tile.slice()), bands, &mut values),
            Values::Yuv(..) => unreachable!("the frame was converted"),
        }
        require!(
            bands.is_none() || first_not_finite(&values).is_none(),
            "the scaling takes a value past the range of 32-bit floats"
        );
        write_positions(&mut values, input.positions(), |count| count as f32);
        Ok(values)
    }
}

impl Tile<'_> {
    /// The moments of each region's part in this tile.
    fn parts_of(&self, regions: &[Region]) -> Result<Totals> {
        let lattice = self.area.size.map(|side| side / self.cell + 2);
        let index_of = |cell: Region| {
            (cell.y - self.area.y) / self.cell * lattice.width + (cell.x - self.area.x) / self.cell
        };
        let mut wanted = vec![None; lattice.area()];
        for cell in regions.iter().flat_map(|&region| self.whole_cells(region)) {
            wanted[index_of(cell)] = Some(cell);
        }
        let mut cells = Totals::new(self.moments, wanted.len());
        let wanted = wanted.into_iter().enumerate();
        self.sum(
            wanted.filter_map(|(index, cell)| Some((index, self.piece(cell?, self.area)))),
            &mut cells,
        )?;

        let mut parts = Totals::new(self.moments, regions.len());
        for (owner, &region) in regions.iter().enumerate() {
            self.whole_cells(region).for_each(|cell| parts.add(owner, cells.get(index_of(cell))));
        }
        let own_pieces = regions.iter().enumerate().flat_map(|(owner, &region)| {
            let pieces = self
                .rest(region)
                .into_iter()
                .flat_map(|strip| strip.tiles(Size::square(LONGEST_PIECE)));
            pieces.map(move |area| (owner, self.piece(area, region)))
        });
        self.sum(own_pieces, &mut parts)?;
        Ok(parts)
    }

    /// The rectangle of whole cells in a region's part, which may be empty.
    fn core(&self, region: Region) -> Region {
        let part = region.within(self.area);
        let [x, y] = [part.x, part.y].map(|edge| edge.next_multiple_of(self.cell));
        let [right, bottom] =
            [part.right(), part.bottom()].map(|edge| edge / self.cell * self.cell);
        // `x` and `y` differ from one region to the next.
        if x < right && y < bottom && self.positions == [None; 2] {
            Region::new(x, y, right - x, bottom - y)
        } else {
            Region::new(part.x, part.y, 0, 0)
        }
    }

    fn whole_cells(&self, region: Region) -> impl Iterator<Item = Region> {
        self.core(region).tiles(Size::square(self.cell))
    }

    /// The strips above, left of, right of and below the core.
    fn rest(&self, region: Region) -> [Region; 4] {
        let (part, core) = (region.within(self.area), self.core(region));
        [
            Region::new(part.x, part.y, part.size.width, core.y - part.y),
            Region::new(part.x, core.y, core.x - part.x, core.size.height),
            Region::new(core.right(), core.y, part.right() - core.right(), core.size.height),
            Region::new(part.x, core.bottom(), part.size.width, part.bottom() - core.bottom()),
        ]
    }

    fn piece(&self, area: Region, owner: Region) -> Piece {
        Piece {
            area: Region { x: area.x - self.area.x, y: area.y - self.area.y, ..area },
            shift: [self.area.x as f32 - owner.x as f32, self.area.y as f32 - owner.y as f32],
        }
    }

    /// Adds each piece to the total of its index.
    fn sum(
        &self,
        mut pieces: impl Iterator<Item = (usize, Piece)>,
        totals: &mut Totals,
    ) -> Result<()> {
        let Self { moments, positions, .. } = *self;
        loop {
            let batch = TILE_VALUES / (moments.len() + moments.layers + 8);
            let (indices, list): (Vec<usize>, Vec<Piece>) = pieces.by_ref().take(batch).unzip();
            if list.is_empty() {
                return Ok(());
            }
            let pieces = Pieces { values: self.values.view(), moments, positions, list: &list };
            let mut found = Array2::zeros((list.len(), moments.len()));
            self.engine.executor().direct_sums(&pieces, found.view_mut())?;
            for ((piece, index), mut found) in
                list.iter().zip(indices).zip(found.axis_chunks_iter_mut(Axis(0), 1))
            {
                if !self.is_ordinary && !is_ordinary(self.values.slice(piece.area.slice())) {
                    Reference::default()
                        .direct_sums(&Pieces { list: &[*piece], ..pieces }, found.view_mut())?;
                }
                totals.add(
                    index,
                    (found.as_slice().expect("a row is contiguous"), piece.area.size.area()),
                );
            }
        }
    }
}

/// A list of moments, each with the pixels that it has so far.
struct Totals {
    moments: Moments,
    values: Vec<f64>,
    pixels: Vec<usize>,
}

impl Totals {
    fn new(moments: Moments, count: usize) -> Self {
        Self { moments, values: vec![0.0; count * moments.len()], pixels: vec![0; count] }
    }

    fn get(&self, index: usize) -> (&[f64], usize) {
        (&self.values[index * self.moments.len()..][..self.moments.len()], self.pixels[index])
    }

    fn iter(&self) -> impl Iterator<Item = (&[f64], usize)> {
        (0..self.pixels.len()).map(|index| self.get(index))
    }

    fn add(&mut self, index: usize, more: (&[f64], usize)) {
        let total = &mut self.values[index * self.moments.len()..][..self.moments.len()];
        self.moments.merge((total, &mut self.pixels[index]), more);
    }
}

fn convert<T: Copy + Into<f32>>(
    layers: ArrayView3<'_, T>,
    bands: Option<&[(f64, f64)]>,
    out: &mut Array3<f32>,
) {
    let ((_, width, count), pitch) = (layers.dim(), out.dim().2);
    // A whole row at a time, so that the loops vectorise however few the layers are.
    let (offsets, gains): (Vec<f64>, Vec<f64>) =
        bands.unwrap_or_default().repeat(width).into_iter().unzip();
    let mut floats = vec![0.0; width * count + 4];
    for (out, row) in out.outer_iter_mut().zip(layers.outer_iter()) {
        let row = row.as_standard_layout();
        let row = row.as_slice().expect("the layout is standard");
        floats.iter_mut().zip(row).for_each(|(out, &value)| *out = value.into());
        for ((value, offset), gain) in floats.iter_mut().zip(&offsets).zip(&gains) {
            *value = ((f64::from(*value) - offset) * gain) as f32;
        }
        let out = out.into_slice().expect("a row is contiguous");
        if pitch == count {
            out.copy_from_slice(&floats[..out.len()]);
            continue;
        }
        for (x, pixel) in out.chunks_exact_mut(pitch).enumerate() {
            for (quad, first) in pixel.as_chunks_mut::<4>().0.iter_mut().zip((0..).step_by(4)) {
                let values = &floats[x * count + first..][..4];
                *quad = std::array::from_fn(
                    |lane| if first + lane < count { values[lane] } else { 0.0 },
                );
            }
        }
    }
}

fn is_ordinary(values: ArrayView3<'_, f32>) -> bool {
    // The bits of magnitudes order as the magnitudes do, and their maximum vectorises.
    let mut peaks = vec![0; values.dim().1 * values.dim().2];
    for row in values.outer_iter() {
        peaks
            .iter_mut()
            .zip(row.to_slice().expect("a row is contiguous"))
            .for_each(|(peak, value)| *peak = value.abs().to_bits().max(*peak));
    }
    let peak = |layer: usize| {
        peaks[layer..]
            .iter()
            .step_by(values.dim().2)
            .max()
            .map_or(0.0, |&bits| f32::from_bits(bits))
    };
    (0..values.dim().2).map(peak).all(|peak| peak == 0.0 || ORDINARY.contains(&peak))
}
