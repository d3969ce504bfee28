//! Scans whose features are finished in floats. The backend gives exact sums, and the host does the
//! rest in a fixed order, so the boxes are still the same on every backend.

use ndarray::{Array2, Array3, ArrayView3, s};

use super::{Engine, direct};
use crate::backend::Executor;
use crate::input::Values;
use crate::plan::{FEATURE_TOTAL, Features, Finish, Hit, Level, ScanPlan, Source, Tile, Weights};
use crate::regularization::Regularization;
use crate::{Descriptor, Grid, Input, Region, Result, Size, hog};

/// A window's sum is divided by this, which makes any sum of 16-bit products fit a hit's score.
pub(crate) const FLOAT_SUM_UNIT: f64 = 65_536.0;

impl Engine {
    pub(super) fn float_scan(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        weights: &Weights,
    ) -> Result<Vec<Hit>> {
        let (patches, entries) = (plan.features.patches(), plan.features.entries());
        // Sums of these whole numbers are exact in 64-bit floats, in any order.
        let as_rows = |array: Array3<i16>| {
            let rows = array.len() / entries;
            array.mapv(f64::from).into_shape_with_order((rows, entries)).expect("the lengths agree")
        };
        let filters = as_rows(weights.by_patch(entries));
        let hits = self.map_float_tiles(pixels, plan, |tile, grid| {
            let ((rows, columns, _), Size { width, height }) = (grid.dim(), tile.windows.size);
            let responses = filters.dot(&as_rows(grid).t());
            let mut sums = Array2::<f64>::zeros((height, width));
            for (Region { x, y, .. }, response) in
                patches.tiles(Size::square(1)).zip(responses.rows())
            {
                let response = response.to_shape((rows, columns)).expect("the lengths agree");
                sums += &response.slice(s![y..y + height, x..x + width]);
            }
            let hits = sums
                .indexed_iter()
                .map(|((y, x), sum)| tile.hit(x, y, (sum / FLOAT_SUM_UNIT) as i32));
            Vec::from_iter(hits.filter(|hit| hit.score >= weights.floor))
        })?;
        Ok(hits.concat())
    }

    /// Maps each tile's features, which are `(row, column, entry)`.
    pub(super) fn map_float_tiles<T: Send>(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        map: impl Fn(&Tile, Array3<i16>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let deepest = plan.levels.iter().map(|level| level.octave).max().unwrap_or(0);
        let octaves = self.octaves(pixels, deepest)?;
        self.map(plan.tiles(Size::square(128)), |tile| {
            let (pixels, level) =
                Level { octave: 0, ..tile.level }.crop(octaves[tile.level.octave].view());
            let source = Source::Image { pixels, level, layers: &plan.features.layers };
            Ok(map(&tile, self.float_features(source, plan.features)?))
        })
    }

    fn float_features(&self, source: Source<'_>, features: &Features) -> Result<Array3<i16>> {
        let patches = features.patches_in(source.size());
        let (values, scale) = match features.finish {
            Finish::Matrix { descriptor, tangent } => {
                let grid = Grid::new(features.patch, features.stride).descriptor(descriptor);
                let mut matrices = Array2::zeros((patches.area(), features.entries()));
                self.describe_list(
                    &Input { values: Values::U8(source), scaling: None },
                    grid.wanted,
                    patches.tiles(Size::square(1)).map(|patch| grid.pixels_under(patch)),
                    direct::cell_of(&grid),
                    matrices.as_slice_mut().expect("the layout is standard"),
                )?;
                if tangent {
                    let mut logarithms = Array2::zeros(matrices.dim());
                    self.0.cpu.logarithms(
                        matrices.view(),
                        Regularization::Spectral,
                        logarithms.view_mut(),
                    )?;
                    matrices = logarithms;
                }
                (matrices, fullest_scale(descriptor, tangent, features.layers.len()))
            }
            _ => (hog::blocks(self.bytes_of(source)?.view()), FEATURE_TOTAL as f32),
        };
        let whole = values.mapv(|value| (value * scale + 0.5f32.copysign(value)) as i16);
        Ok(whole
            .into_shape_with_order((patches.height, patches.width, features.entries()))
            .expect("the lengths agree"))
    }
}

/// About the most that a matrix of 8-bit layers can be multiplied by, and stay within 16 bits.
fn fullest_scale(descriptor: Descriptor, tangent: bool, layers: usize) -> f32 {
    match descriptor {
        _ if tangent => 1024.0,
        Descriptor::Brownian => FEATURE_TOTAL as f32 / (layers * layers) as f32,
        Descriptor::Covariance => 2.0,
        Descriptor::Correlation => FEATURE_TOTAL as f32,
    }
}
