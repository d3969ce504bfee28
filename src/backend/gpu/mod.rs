//! The WGSL backend. A frame is one upload, one submission and one read-back, unless it has to be tiled.

pub(crate) mod adapter;
mod clock;
mod device;
mod frame;
mod geometry;
mod grid;
mod integral;
mod kernel;
mod options;
mod peak;
mod pool;
mod receipt;
mod recording;
mod regions;
mod runner;
mod scan;
mod scores;
mod shaders;
mod sources;
mod staging;
mod task;
mod variant;
mod wgsl;
mod workspace;

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

pub use self::frame::DeviceFrame;
pub(crate) use self::kernel::MAX_JACOBI_SIDE;
pub(crate) use self::options::GpuOptions;
pub(crate) use self::runner::Gpu;
pub use self::variant::Variant;
use super::{Executor, Profile};
use crate::plan::{Cuts, Factors, FeatureMap, Hit, Pieces, ScanPlan, Scorer, Source, Tile};
use crate::regularization::Regularization;
use crate::{Grid, Layer, Result, Term};

impl Executor for Gpu {
    fn layers(&self, source: Source<'_>, out: ArrayViewMut3<'_, u8>) -> Result<()> {
        self.run(|recording| recording.read_layers(source, out))
    }

    fn integrals(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        out: ArrayViewMut3<'_, u32>,
    ) -> Result<()> {
        self.run(|recording| recording.read_integrals(source, term, cuts, out))
    }

    fn corners(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        places: &[[u32; 2]],
        out: ArrayViewMut2<'_, u32>,
    ) -> Result<()> {
        self.run(|recording| recording.read_corners(source, term, cuts, places, out))
    }

    fn direct_sums(&self, pieces: &Pieces<'_>, out: ArrayViewMut2<'_, f64>) -> Result<()> {
        self.run(|recording| recording.read_direct_sums(pieces, out))
    }

    fn matrices(&self, source: Source<'_>, grid: &Grid, out: ArrayViewMut3<'_, f32>) -> Result<()> {
        self.run(|recording| recording.read_matrices(source, grid, out))
    }

    fn features(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        sink: &(dyn Fn(&Tile, FeatureMap<'_>) + Sync),
    ) -> Result<()> {
        self.run(|recording| recording.read_features(pixels, plan, sink))
    }

    fn scan(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>> {
        self.run(|recording| recording.read_hits(pixels, plan, scorer))
    }

    fn logarithms(
        &self,
        triangles: ArrayView2<'_, f32>,
        regularization: Regularization,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        self.run(|recording| recording.read_logarithms(triangles, regularization, out))
    }

    fn euclidean(
        &self,
        left: ArrayView2<'_, f32>,
        right: ArrayView2<'_, f32>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        self.run(|recording| recording.read_euclidean(left, right, out))
    }

    fn geodesics(
        &self,
        left: Factors<'_>,
        right: Factors<'_>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()> {
        self.run(|recording| recording.read_geodesics(left, right, out))
    }

    fn copy_rate(&self, bytes: usize) -> Result<f64> {
        self.run(|recording| recording.copy_rate(bytes))
    }

    fn operation_rate(&self) -> Result<f64> {
        self.run(|recording| recording.operation_rate())
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    fn profile(&self) -> &Profile {
        &self.profile
    }
}

/// Jobs that only a GPU has.
impl Gpu {
    pub fn scan_frame(
        &self,
        frame: &DeviceFrame,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>> {
        self.run(|recording| recording.read_frame_hits(frame, plan, scorer))
    }

    pub fn describe_frame(
        &self,
        frame: &DeviceFrame,
        layers: &[Layer],
        grid: &Grid,
        out: &wgpu::Buffer,
    ) -> Result<()> {
        self.run(|recording| recording.write_matrices(frame, layers, grid, out))
    }
}
