//! Hands a tile's rows of features to its kind of classifier.

use fearless_simd::prelude::*;

use super::cascade::Walker;
use super::feature_rows::{BATCH, FeatureRows};
use super::scores::Correlator;
use crate::plan::{Features, Hit, Scorer, Tile};

#[derive(Default)]
pub struct WindowWorker {
    correlator: Correlator,
    walker: Walker,
}

impl WindowWorker {
    /// Takes in row `y` of a tile's features. After the last, every window has been reported.
    pub fn add_row<S: Simd>(
        &mut self,
        simd: S,
        (tile, features, scorer): (&Tile, &Features, &Scorer),
        y: usize,
        rows: &FeatureRows,
        hits: &mut Vec<Hit>,
    ) {
        match scorer {
            Scorer::Linear(weights) => {
                if y == 0 {
                    self.correlator.start(features, tile);
                }
                self.correlator.add_row(simd, (tile, features, weights), y, rows.row(y), hits);
            }
            Scorer::Boosted(trees) => {
                let done = (y + 2).saturating_sub(features.patches_in(features.window).height);
                if done > 0 && (done % BATCH == 0 || done == tile.windows.size.height) {
                    self.walker.run(
                        simd,
                        (tile, trees),
                        (rows, (done - 1) / BATCH * BATCH..done),
                        hits,
                    );
                }
            }
        }
    }
}
