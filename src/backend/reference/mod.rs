//! The definition of every stage: plain loops over whole arrays, on one thread.

mod cascade;
mod direct_sums;
mod distances;
mod features;
mod integral;
mod jacobi;
mod layers;
mod matrices;
mod pair_sums;
mod resize;
mod scores;

use ndarray::{
    Array2, Array3, ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, CowArray, Ix3,
};

use super::{Executor, Profile, Stage, Stopwatch};
use crate::plan::{
    Axis, CELL, Cuts, Factors, FeatureMap, Features, Hit, Level, Pieces, ScanPlan, Scorer, Source,
    Tile,
};
use crate::regularization::Regularization;
use crate::spectrum::{Orthogonalise, write_triangle};
use crate::{Grid, Result, Size, Term};

#[derive(Debug, Default)]
pub(crate) struct Reference {
    profile: Profile,
}

impl Executor for Reference {
    fn layers(&self, source: Source<'_>, mut out: ArrayViewMut3<'_, u8>) -> Result<()> {
        out.assign(&layers_of(source, &mut self.profile.stopwatch()));
        Ok(())
    }

    fn integrals(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        mut out: ArrayViewMut3<'_, u32>,
    ) -> Result<()> {
        let integrals = integrals_of(source, term, cuts, &mut self.profile.stopwatch())?;
        out.zip_mut_with(&integrals, |out, &sum| *out = sum as u32);
        Ok(())
    }

    fn corners(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        places: &[[u32; 2]],
        mut out: ArrayViewMut2<'_, u32>,
    ) -> Result<()> {
        let integrals = integrals_of(source, term, cuts, &mut self.profile.stopwatch())?;
        for ((place, channel), out) in out.indexed_iter_mut() {
            *out =
                integrals[[places[place][0] as usize, places[place][1] as usize, channel]] as u32;
        }
        Ok(())
    }

    fn direct_sums(&self, pieces: &Pieces<'_>, out: ArrayViewMut2<'_, f64>) -> Result<()> {
        direct_sums::direct_sums(pieces, out);
        Ok(())
    }

    fn matrices(&self, source: Source<'_>, grid: &Grid, out: ArrayViewMut3<'_, f32>) -> Result<()> {
        let watch = &mut self.profile.stopwatch();
        let (rows, columns, _) = out.dim();
        let [x, y] = [columns, rows].map(|patches| Axis::new(grid, patches, usize::MAX));
        let integrals = integrals_of(
            source,
            grid.wanted.descriptor.term(),
            Cuts { x: &x.cuts, y: &y.cuts },
            watch,
        )?;
        matrices::matrices(&integrals, source.layer_count(), grid, [&x, &y], out);
        watch.lap(Stage::Matrices);
        Ok(())
    }

    fn features(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        sink: &(dyn Fn(&Tile, FeatureMap<'_>) + Sync),
    ) -> Result<()> {
        self.for_each_level(pixels, plan, |tile, features, _| sink(tile, features))
    }

    fn scan(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        self.for_each_level(pixels, plan, |tile, map, watch| {
            hits.extend(match scorer {
                Scorer::Linear(weights) => scores::scores(tile, map, plan.features, weights),
                Scorer::Boosted(trees) => cascade::cascade(tile, map, trees),
            });
            watch.lap(Stage::of(scorer));
        })?;
        Ok(hits)
    }

    fn logarithms(
        &self,
        triangles: ArrayView2<'_, f32>,
        regularization: Regularization,
        mut out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let logarithms = regularization.compute_logarithms(self, &triangles);
        for (logarithm, row) in logarithms.iter().zip(out.rows_mut()) {
            write_triangle(logarithm, row);
        }
        Ok(())
    }

    fn euclidean(
        &self,
        left: ArrayView2<'_, f32>,
        right: ArrayView2<'_, f32>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        distances::euclidean(left, right, out);
        Ok(())
    }

    fn geodesics(
        &self,
        left: Factors<'_>,
        right: Factors<'_>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        distances::geodesics(left, right, out);
        Ok(())
    }

    fn profile(&self) -> &Profile {
        &self.profile
    }
}

impl Orthogonalise for Reference {
    fn orthogonalise(&self, matrices: &mut [Array2<f64>]) {
        matrices.iter_mut().for_each(jacobi::orthogonalise);
    }
}

impl Reference {
    fn for_each_level(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        mut visit: impl FnMut(&Tile, FeatureMap<'_>, &mut Stopwatch<'_>),
    ) -> Result<()> {
        let watch = &mut self.profile.stopwatch();
        for tile in plan.tiles(Size::square(usize::MAX)) {
            let features = features_of(pixels, tile.level, plan.features, watch)?;
            visit(&tile, features.view(), watch);
        }
        Ok(())
    }
}

fn layers_of<'a>(source: Source<'a>, watch: &mut Stopwatch<'_>) -> CowArray<'a, u8, Ix3> {
    match source {
        Source::Layers(layers) => layers.into(),
        Source::Image { pixels, level, layers } => {
            let resized = resize::resize(pixels, level.with_halo());
            watch.lap(Stage::Resize);
            let layers = layers::layers(&resized, layers);
            watch.lap(Stage::Layers);
            layers.into()
        }
    }
}

fn integrals_of(
    source: Source<'_>,
    term: Term,
    cuts: Cuts<'_>,
    watch: &mut Stopwatch<'_>,
) -> Result<Array3<u64>> {
    let cells = pair_sums::pair_sums(&layers_of(source, watch), term, cuts)?;
    watch.lap(Stage::PairSums);
    let integrals = integral::integral(&cells)?;
    watch.lap(Stage::Integral);
    Ok(integrals)
}

fn features_of(
    pixels: ArrayView3<'_, u8>,
    level: Level,
    features: &Features,
    watch: &mut Stopwatch<'_>,
) -> Result<Array3<u8>> {
    let layers = layers_of(
        Source::Image { pixels: pixels.reborrow(), level, layers: &features.layers },
        watch,
    );
    let [x, y] = [level.size.width, level.size.height]
        .map(|side| Vec::from_iter((0..=side as u32).step_by(CELL)));
    let cells = pair_sums::pair_sums(&layers, Term::AbsDiff, Cuts { x: &x, y: &y })?;
    watch.lap(Stage::PairSums);
    let features = features::features(&cells, features);
    watch.lap(Stage::Features);
    Ok(features)
}
