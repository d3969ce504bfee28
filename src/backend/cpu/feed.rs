//! Feeds a tile's rows of layers to the sums of cells, band by band.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::layers::LayerStream;
use super::pair_sums::{CellSummer, LONGEST_CELL};
use super::resize::Planes;
use super::rows::Rows;
use super::unpack::{interleave, unpack};
use crate::Term;
use crate::backend::{Stage, Stopwatch};
use crate::plan::{Source, size_of_array};

#[derive(Default)]
pub struct Feed {
    planes: Planes,
    stream: LayerStream,
    /// A row for each layer of each of the last few rows.
    band: Rows<u8>,
}

impl Feed {
    pub fn start<S: Simd>(&mut self, simd: S, source: Source<'_>, watch: &mut Stopwatch<'_>) {
        self.band.reshape(LONGEST_CELL * source.layer_count(), source.size().width);
        if let Source::Image { pixels, level, layers } = source {
            self.planes.reshape(size_of_array(&pixels));
            let pitch = self.planes.rows.pitch();
            for (y, row) in pixels.outer_iter().enumerate() {
                unpack(simd, row, self.planes.rows.rows_mut(3 * y, 3), pitch);
            }
            watch.lap(Stage::Unpack);
            self.stream.start::<S>(&level, &self.planes, layers);
        }
    }

    /// Writes row `y` with each pixel's layers side by side. Rows must be asked for in order, here and below.
    pub fn pixels<S: Simd>(
        &mut self,
        simd: S,
        source: Source<'_>,
        y: usize,
        out: &mut [u8],
        watch: &mut Stopwatch<'_>,
    ) {
        self.read_row(simd, source, y, 0, watch);
        interleave(simd, self.band.all(), self.band.pitch(), source.layer_count(), out);
    }

    pub fn add_rows<S: Simd>(
        &mut self,
        simd: S,
        (source, term): (Source<'_>, Term),
        rows: Range<u32>,
        summers: &mut [CellSummer],
        watch: &mut Stopwatch<'_>,
    ) {
        for top in rows.clone().step_by(LONGEST_CELL) {
            let (top, height) = (top as usize, LONGEST_CELL.min((rows.end - top) as usize));
            let (mut both, found) =
                ([&[][..]; 2 * LONGEST_CELL], (top..).map_while(|y| contiguous_row(source, y)));
            let count =
                both[..2 * height].iter_mut().zip(found).map(|(row, found)| *row = found).count();
            let (own, mut upcoming) = both[..count].split_at(height.min(count));
            match summers {
                [summer] if summer.takes_interleaved(term, own) => {
                    summer.add_interleaved(simd, own, upcoming)
                }
                _ => {
                    (0..height)
                        .for_each(|slot| self.read_row(simd, source, top + slot, slot, watch));
                    for summer in &mut *summers {
                        summer.add(simd, term, &self.band, height, std::mem::take(&mut upcoming));
                    }
                }
            }
            watch.lap(Stage::PairSums);
        }
    }

    /// Puts row `y` of the source at row `slot` of the band.
    fn read_row<S: Simd>(
        &mut self,
        simd: S,
        source: Source<'_>,
        y: usize,
        slot: usize,
        watch: &mut Stopwatch<'_>,
    ) {
        let (count, pitch) = (source.layer_count(), self.band.pitch());
        let out = self.band.rows_mut(slot * count, count);
        match source {
            Source::Image { level, .. } => {
                self.stream.row(simd, (&level, &self.planes), y, out, pitch, watch)
            }
            Source::Layers(layers) => {
                unpack(simd, layers.index_axis(ndarray::Axis(0), y), out, pitch);
                watch.lap(Stage::Unpack);
            }
        }
    }
}

/// A row of the caller's own layers, if there is one, and it is in standard layout.
pub fn contiguous_row(source: Source<'_>, y: usize) -> Option<&[u8]> {
    match source {
        Source::Layers(layers) if y < layers.dim().0 => {
            layers.index_axis_move(ndarray::Axis(0), y).to_slice()
        }
        _ => None,
    }
}
