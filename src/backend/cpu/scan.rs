//! One tile of a scan on one thread: from an octave to rows of features, band by band.

use fearless_simd::prelude::*;

use super::cell_sums::CellSums;
use super::feature_rows::FeatureRows;
use super::features::FeatureStream;
use super::layers::LayerStream;
use super::resize::Planes;
use super::rows::Rows;
use super::simd::prefetch;
use crate::backend::{Stage, Stopwatch};
use crate::plan::{CELL, Features, Level};

#[derive(Default)]
pub struct ScanWorker {
    layers: LayerStream,
    band: Rows<u8>,
    cells: CellSums,
    features: FeatureStream,
    pub rows: FeatureRows,
}

impl ScanWorker {
    /// Calls `visit` after each row of features.
    pub fn features<S: Simd>(
        &mut self,
        simd: S,
        (level, octave): (&Level, &Planes),
        features: &Features,
        watch: &mut Stopwatch<'_>,
        mut visit: impl FnMut(usize, &FeatureRows, &mut Stopwatch<'_>),
    ) {
        let (layers, patches) = (features.layers.len(), features.patches_in(level.size));
        let pitch = self.band.reshape(CELL * layers, level.size.width).pitch();
        self.layers.start::<S>(level, octave, &features.layers);
        self.cells.start::<S>(features, level.size.width);
        self.features.start::<S>(features);
        self.rows.start(features, patches.width);
        for y in 0..level.size.height / CELL {
            let top = (y + 1).checked_sub(features.patch / CELL);
            top.into_iter().for_each(|top| self.rows.make_room(top));
            for slot in 0..CELL {
                // The lines that this row's features go to have long left the cache.
                for line in top
                    .map_or(&[][..], |top| self.rows.row(top))
                    .chunks(self.rows.pitch() / 4)
                    .skip(slot)
                    .step_by(CELL)
                {
                    prefetch(
                        simd,
                        bytemuck::must_cast_slice(&line[..features.line_words(patches.width)]),
                    );
                }
                self.layers.row(
                    simd,
                    (level, octave),
                    y * CELL + slot,
                    self.band.rows_mut(slot * layers, layers),
                    pitch,
                    watch,
                );
            }
            self.cells.add(simd, &self.band, y, level.size.width);
            watch.lap(Stage::PairSums);
            if let Some(top) = top {
                let pitch = self.rows.pitch();
                self.features.row(
                    simd,
                    (features, &self.cells),
                    top,
                    patches.width,
                    self.rows.append(top),
                    pitch,
                );
                watch.lap(Stage::Features);
                visit(top, &self.rows, watch);
            }
        }
    }
}
