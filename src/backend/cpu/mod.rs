//! The SIMD backend. This file hands each job to its kernels. Each kernel is written once, over
//! `fearless_simd`'s vectors, and compiled for every instruction set.

mod cascade;
mod cell_sums;
pub(super) mod cholesky;
mod direct_sums;
mod distances;
mod feature_rows;
mod features;
mod feed;
mod fine_integral;
mod formulas;
mod grid;
mod grid_tiles;
mod integral;
pub(crate) mod isa;
mod jacobi;
mod lanes;
mod layers;
mod logarithms;
mod matrices;
mod pair_sums;
mod patches;
mod peak;
mod resize;
mod rows;
mod scan;
mod scan_tiles;
mod scores;
mod simd;
pub(crate) mod squarings;
mod strides;
mod threads;
mod tridiagonal;
mod unpack;
mod windows;
mod yuv;

use std::sync::Mutex;

use fearless_simd::dispatch;
use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3, Axis, s};

use self::direct_sums::DirectSummer;
use self::grid::GridWorker;
use self::grid_tiles::split;
use self::resize::{Planes, Resizer};
use self::scan::ScanWorker;
pub(crate) use self::threads::Threads;
use self::windows::WindowWorker;
use super::{Executor, Profile, Shelf, Stage, Stopwatch, lock};
use crate::plan::{
    Cuts, Factors, FeatureMap, Hit, Pieces, ScanPlan, Scorer, Source, Tile, size_of_array,
};
use crate::regularization::Regularization;
use crate::spectrum::{Orthogonalise, multiplicities};
use crate::{Grid, Result, Size, Term};

pub(crate) struct Cpu {
    pub isa: &'static str,
    pub simd: fearless_simd::Level,
    pub threads: Threads,
    pyramids: Shelf<Vec<Planes>>,
    workers: Shelf<Worker>,
    profile: Profile,
}

/// One thread's scratch.
#[derive(Default)]
struct Worker {
    grid: GridWorker,
    direct: DirectSummer,
    scan: ScanWorker,
    windows: WindowWorker,
    resizer: Resizer,
    feature_map: Vec<u32>,
}

impl Executor for Cpu {
    fn layers(&self, source: Source<'_>, out: ArrayViewMut3<'_, u8>) -> Result<()> {
        self.for_each(split(out, Size::new(1024, 256)), |(area, out), worker, watch| {
            dispatch!(self.simd, simd => worker.grid.layers(simd, source.part(area), out, watch));
        });
        Ok(())
    }

    fn integrals(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        out: ArrayViewMut3<'_, u32>,
    ) -> Result<()> {
        let band = Size::new(cuts.x.len(), cuts.y.len().div_ceil(self.threads.count()).max(64));
        if cuts.corners() == source.size().map(|side| side + 1)
            && source.layer_count() <= fine_integral::MOST_LAYERS
        {
            self.fine_integrals(source, term, cuts.x, band, out);
            return Ok(());
        }
        // Each band first sums the rows above it, which costs little beside writing so many channels.
        self.for_each(split(out, band), |(area, out), worker, watch| {
            let cuts = Cuts { y: &cuts.y[area.y..][..area.size.height], ..cuts };
            dispatch!(self.simd, simd => worker.grid.integrals(simd, source, (term, cuts), out, watch));
        });
        Ok(())
    }

    fn corners(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        places: &[[u32; 2]],
        out: ArrayViewMut2<'_, u32>,
    ) -> Result<()> {
        self.workers.lend(|Worker { grid, .. }| {
            dispatch!(self.simd, simd => grid.corners(simd, source, (term, cuts), places, out, &mut self.profile.stopwatch()));
        });
        Ok(())
    }

    fn direct_sums(&self, pieces: &Pieces<'_>, out: ArrayViewMut2<'_, f64>) -> Result<()> {
        self.workers
            .lend(|worker| dispatch!(self.simd, simd => worker.direct.run(simd, pieces, out)));
        Ok(())
    }

    fn matrices(&self, source: Source<'_>, grid: &Grid, out: ArrayViewMut3<'_, f32>) -> Result<()> {
        let tile = self.grid_tile(grid, size_of_array(&out), source.layer_count());
        self.for_each(split(out, tile), |(patches, out), worker, watch| {
            let source = source.part(grid.pixels_under(patches));
            dispatch!(self.simd, simd => worker.grid.matrices(simd, source, grid, out, watch));
        });
        Ok(())
    }

    fn features(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        sink: &(dyn Fn(&Tile, FeatureMap<'_>) + Sync),
    ) -> Result<()> {
        self.for_each_tile(pixels, plan, |tile, octave, worker, watch| {
            let map = &mut worker.feature_map;
            let patches = plan.features.patches_in(tile.level.size);
            let words = plan.features.line_words(patches.width);
            map.clear();
            dispatch!(self.simd, simd => {
                worker.scan.features(simd, (&tile.level, octave), plan.features, watch, |y, rows, _| {
                    rows.row(y).chunks_exact(rows.pitch() / 4).for_each(|line| map.extend(&line[..words]));
                });
            });
            let shape = (patches.height, plan.features.lines(), 4 * words);
            sink(tile, FeatureMap::from_shape(shape, bytemuck::cast_slice(map)).expect("the rows are equally long"));
        })
    }

    fn scan(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>> {
        let all = Mutex::new(Vec::new());
        self.for_each_tile(pixels, plan, |tile, octave, Worker { scan, windows, .. }, watch| {
            let mut hits = Vec::new();
            dispatch!(self.simd, simd => scan.features(simd, (&tile.level, octave), plan.features, watch, |y, rows, watch| {
                windows.add_row(simd, (tile, plan.features, scorer), y, rows, &mut hits);
                watch.lap(Stage::of(scorer));
            }));
            lock(&all).append(&mut hits);
        })?;
        Ok(std::mem::take(&mut lock(&all)))
    }

    fn logarithms(
        &self,
        triangles: ArrayView2<'_, f32>,
        regularization: Regularization,
        mut out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let chunk =
            (16_384 / triangles.ncols()).next_multiple_of(simd::MAX_LANES).max(simd::MAX_LANES);
        let chunks = triangles
            .axis_chunks_iter(Axis(0), chunk)
            .zip(out.axis_chunks_iter_mut(Axis(0), chunk));
        self.threads.for_each(chunks.collect(), |(triangles, out)| {
            dispatch!(self.simd, simd => logarithms::logarithms(simd, triangles, regularization, out));
        });
        Ok(())
    }

    fn euclidean(
        &self,
        left: ArrayView2<'_, f32>,
        right: ArrayView2<'_, f32>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let weights = multiplicities(left.ncols());
        let blocks = split(out.insert_axis(Axis(2)), Size::new(1024, 128));
        self.threads.for_each(blocks, |(block, out)| {
            let left = left.slice(s![block.y..block.bottom(), ..]);
            let right = right.slice(s![block.x..block.right(), ..]);
            let out = out.remove_axis(Axis(2));
            dispatch!(self.simd, simd => distances::euclidean(simd, [left, right], &weights, out));
        });
        Ok(())
    }

    fn geodesics(
        &self,
        left: Factors<'_>,
        right: Factors<'_>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        let blocks = split(out.insert_axis(Axis(2)), Size::new(64, 32));
        self.threads.for_each(blocks, |(block, out)| {
            let left = left.part(block.y, block.size.height);
            let right = right.part(block.x, block.size.width);
            let out = out.remove_axis(Axis(2));
            dispatch!(self.simd, simd => distances::geodesics(simd, left, right, out));
        });
        Ok(())
    }

    fn copy_rate(&self, bytes: usize) -> Result<f64> {
        Ok(peak::copy_rate(&self.threads, bytes))
    }

    fn operation_rate(&self) -> Result<f64> {
        Ok(dispatch!(self.simd, simd => peak::operation_rate(simd, &self.threads)))
    }

    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn threads(&self) -> usize {
        self.threads.count()
    }
}

impl Orthogonalise for Cpu {
    fn orthogonalise(&self, matrices: &mut [Array2<f64>]) {
        dispatch!(self.simd, simd => jacobi::orthogonalise_all(simd, matrices));
    }
}

impl Cpu {
    pub fn new((isa, simd): (&'static str, fearless_simd::Level), threads: Threads) -> Self {
        Self {
            isa,
            simd,
            threads,
            pyramids: Shelf::default(),
            workers: Shelf::default(),
            profile: Profile::default(),
        }
    }

    fn for_each<T: Send>(
        &self,
        tasks: Vec<T>,
        run: impl Fn(T, &mut Worker, &mut Stopwatch<'_>) + Sync,
    ) {
        self.threads.for_each(tasks, |task| {
            self.workers.lend(|worker| run(task, worker, &mut self.profile.stopwatch()))
        });
    }
}
