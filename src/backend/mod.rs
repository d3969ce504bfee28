//! The three backends, behind one trait that runs whole jobs.

mod adapter_info;
pub(crate) mod cpu;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;
mod profile;
pub(crate) mod reference;
mod shelf;
mod traffic;

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, ArrayViewMut3};

pub use adapter_info::AdapterInfo;
pub use profile::Stage;
pub(crate) use profile::{Profile, Stopwatch};
pub(crate) use shelf::{Shelf, lock};
pub use traffic::Traffic;

use crate::plan::{Cuts, Factors, FeatureMap, Hit, Pieces, ScanPlan, Scorer, Source, Tile};
use crate::regularization::Regularization;
use crate::{Grid, Result, Term};

/// Runs jobs that the caller has checked. Outputs are in standard layout and of the right shape.
///
/// Integer results are exact, and the same on every backend.
pub(crate) trait Executor: Send + Sync {
    /// Writes `(height, width, n)` layers.
    fn layers(&self, source: Source<'_>, out: ArrayViewMut3<'_, u8>) -> Result<()>;

    /// Writes `(y cuts, x cuts, channels)` integral images. Cuts are at most 8 pixels apart.
    fn integrals(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        out: ArrayViewMut3<'_, u32>,
    ) -> Result<()>;

    /// Writes the integral images only at `places`, which are sorted pairs of a y cut and an x cut.
    /// The whole of them must fit the [capacity](Executor::capacity).
    fn corners(
        &self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        places: &[[u32; 2]],
        out: ArrayViewMut2<'_, u32>,
    ) -> Result<()>;

    /// Writes each piece's moments.
    fn direct_sums(&self, pieces: &Pieces<'_>, out: ArrayViewMut2<'_, f64>) -> Result<()>;

    /// Writes `(rows, columns, entries)` matrices.
    fn matrices(&self, source: Source<'_>, grid: &Grid, out: ArrayViewMut3<'_, f32>) -> Result<()>;

    /// Hands the features of every tile to `sink`, in any order and from any thread.
    fn features(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        sink: &(dyn Fn(&Tile, FeatureMap<'_>) + Sync),
    ) -> Result<()>;

    /// Finds the windows that score at least the floor, in any order.
    fn scan(
        &self,
        pixels: ArrayView3<'_, u8>,
        plan: &ScanPlan<'_>,
        scorer: &Scorer,
    ) -> Result<Vec<Hit>>;

    /// Writes the logarithm of each row's matrix, after `regularization`.
    ///
    /// Under [`Regularization::ScaleInvariant`], a matrix whose variances span too wide a range for `f32`
    /// gets an unspecified result, which the caller replaces.
    fn logarithms(
        &self,
        triangles: ArrayView2<'_, f32>,
        regularization: Regularization,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()>;

    /// Writes the Frobenius distance of every pair. Both lists are in standard layout, and neither is empty.
    fn euclidean(
        &self,
        left: ArrayView2<'_, f32>,
        right: ArrayView2<'_, f32>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()>;

    /// Writes the geodesic distance of every pair, in `f32`.
    ///
    /// The caller replaces the results of very close pairs, and of those whose layers differ too much in scale.
    fn geodesics(
        &self,
        left: Factors<'_>,
        right: Factors<'_>,
        out: ArrayViewMut2<'_, f32>,
    ) -> Result<()>;

    /// Measures the bytes that it copies in a second, so many at a time.
    fn copy_rate(&self, _bytes: usize) -> Result<f64> {
        Ok(f64::INFINITY)
    }

    /// Measures its simplest operations in a second: on bytes for the CPU, and on floats for a GPU.
    fn operation_rate(&self) -> Result<f64> {
        Ok(f64::INFINITY)
    }

    fn profile(&self) -> &Profile;

    /// The most 32-bit values that one buffer holds.
    fn capacity(&self) -> usize {
        usize::MAX
    }

    /// The threads whose times the profile adds up.
    fn threads(&self) -> usize {
        1
    }
}
