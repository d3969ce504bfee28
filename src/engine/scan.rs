//! Scans, and the features of single windows for training.

use std::sync::Mutex;

use ndarray::{ArrayView3, CowArray, Ix3};

use super::{Engine, Scoring};
use crate::backend::{Executor, lock};
use crate::plan::{
    CELL, FeatureMap, Hit, Level, Place, ScanPlan, Scorer, Source, share, size_of_array,
};
use crate::{Layer, Result};

impl Engine {
    /// The windows that a classifier keeps, best first.
    pub(crate) fn scan(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
        scoring: Scoring,
    ) -> Result<Vec<Hit>> {
        if plan.levels.is_empty() {
            return Ok(Vec::new());
        }
        let job = |executor: &dyn Executor| match scoring {
            Scoring::Auto | Scoring::Device => executor.scan(pixels, plan, scorer),
            Scoring::Host => {
                let all = Mutex::new(Vec::new());
                executor.features(pixels, plan, &|tile, map| {
                    let mut hits = self.0.cpu.score(tile, map, plan.features, scorer);
                    lock(&all).append(&mut hits);
                })?;
                Ok(std::mem::take(&mut *lock(&all)))
            }
        };
        let mut hits = match (scorer, &self.0.chosen) {
            (Scorer::Linear(weights), _) if plan.features.finish.is_float() => {
                self.float_scan(pixels, plan, weights)?
            }
            #[cfg(feature = "gpu")]
            (_, super::Chosen::Auto(auto)) => {
                auto.run(&self.0.cpu, plan.levels.iter().map(|level| level.size.area()).sum(), job)?
            }
            _ => job(self.executor())?,
        };
        hits.sort_unstable_by_key(Hit::rank);
        Ok(hits)
    }

    /// What a linear classifier sees of levels that are one window each, as `(patch row, patch column, entry)`.
    pub(crate) fn window_vectors(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
    ) -> Result<Vec<Vec<i16>>> {
        let features = plan.features;
        if features.finish.is_float() {
            return self.map_float_tiles(pixels, plan, |_, grid| grid.into_iter().collect());
        }
        let (step, patches) = (features.stride / CELL, features.patches());
        self.map_windows(pixels, plan, |map| {
            let entries = ndarray::indices((patches.height, patches.width, features.entries()));
            entries
                .into_iter()
                .map(|(row, column, entry)| share(&map, row * step, entry, column * step))
                .collect()
        })
    }

    /// What trees see of them: the bytes at some places.
    pub(crate) fn window_bytes(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        places: &[Place],
    ) -> Result<Vec<Vec<u8>>> {
        self.map_windows(pixels, plan, |map| {
            places.iter().map(|place| map[[place.row, place.plane, place.column]]).collect()
        })
    }

    fn map_windows<T: Clone + Send>(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        pick: impl Fn(FeatureMap<'_>) -> Vec<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let all = Mutex::new(vec![Vec::new(); plan.levels.len()]);
        self.executor().features(pixels, plan, &|tile, map| {
            let picked = pick(map);
            lock(&all)[tile.index] = picked;
        })?;
        Ok(std::mem::take(&mut lock(&all)))
    }

    /// An image and its halves, down to the octave `deepest`.
    pub(crate) fn octaves<'a>(
        &self,
        pixels: ArrayView3<'a, u8>,
        deepest: usize,
    ) -> Result<Vec<CowArray<'a, u8, Ix3>>> {
        let mut octaves = vec![CowArray::from(pixels)];
        for larger in 0..deepest {
            let (pixels, layers) = (octaves[larger].view(), &Layer::RGB);
            let half = self.bytes_of(Source::Image {
                pixels,
                level: Level::half(size_of_array(&pixels)),
                layers,
            })?;
            octaves.push(half.into());
        }
        Ok(octaves)
    }
}
