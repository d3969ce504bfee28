//! Matrices, and the distances between them.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use brownian::ndarray::{ArrayView2, ArrayViewMut3};
use brownian::spd::{Geometry, Metric};
use brownian::{Descriptor, Error, Grid, Input, LayerSet, Region, Regions, Result};

use crate::engine::{BrownianEngine, live};
use crate::frame::BrownianFrame;
use crate::status::{BrownianStatus, fill, given, guard, output, slice, text, unknown};

/// The double-centred L1 distances between layers, squared and divided by their mean.
pub const BROWNIAN_DESCRIPTOR_BROWNIAN: u32 = 0;
/// The sample covariance of the layers.
pub const BROWNIAN_DESCRIPTOR_COVARIANCE: u32 = 1;
/// Pearson's correlation of the layers.
pub const BROWNIAN_DESCRIPTOR_CORRELATION: u32 = 2;

/// The Frobenius norm of the difference.
pub const BROWNIAN_METRIC_EUCLIDEAN: u32 = 0;
/// The same between the matrices' logarithms.
pub const BROWNIAN_METRIC_LOG_EUCLIDEAN: u32 = 1;
/// The affine-invariant distance.
pub const BROWNIAN_METRIC_GEODESIC: u32 = 2;

/// What to make of a frame. A matrix of n layers is its upper triangle, row by row: n(n + 1)/2 floats.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct BrownianDescribeOptions {
    /// A `BROWNIAN_DESCRIPTOR_` constant.
    pub descriptor: u32,
    /// A picture's layers: a preset, or a list such as "x,y,r,g,b". Null is the standard twelve.
    pub layers: *const c_char,
    /// The side of a grid's patches. 0 is 16.
    pub patch: usize,
    /// The pixels from one patch to the next. 0 is 8.
    pub stride: usize,
    /// Whether each layer's mean follows the matrix, as n more floats.
    pub means: bool,
}

/// The shape of a grid, whose floats lie row by row.
#[repr(C)]
#[derive(Default)]
pub struct BrownianShape {
    /// The patches down.
    pub rows: usize,
    /// The patches across.
    pub columns: usize,
    /// The floats of each.
    pub entries: usize,
}

/// A rectangle of whole pixels.
#[repr(C)]
pub struct BrownianRegion {
    /// The first column.
    pub x: usize,
    /// The first row.
    pub y: usize,
    /// The columns.
    pub width: usize,
    /// The rows.
    pub height: usize,
}

/// Converts the caller's regions, or returns [`Error::OutOfMemory`] if the copy cannot be allocated.
fn copy_regions(regions: &[BrownianRegion]) -> Result<Vec<Region>> {
    brownian::limits::check_regions(regions.len())?;
    let mut copy = Vec::new();
    copy.try_reserve_exact(regions.len())
        .map_err(|_| Error::OutOfMemory { path: None, bytes: size_of_val(regions) })?;
    copy.extend(
        regions.iter().map(|region| Region::new(region.x, region.y, region.width, region.height)),
    );
    Ok(copy)
}

/// Runs a job on what the arguments stand for, whose pointers hold for the call.
unsafe fn with_input<T>(
    frame: Option<&BrownianFrame>,
    options: Option<&BrownianDescribeOptions>,
    job: impl FnOnce(Input<'_>, Grid, Descriptor) -> Result<T>,
) -> Result<T> {
    let options = options.copied().unwrap_or_default();
    let descriptor = match options.descriptor {
        BROWNIAN_DESCRIPTOR_BROWNIAN => Descriptor::Brownian,
        BROWNIAN_DESCRIPTOR_COVARIANCE => Descriptor::Covariance,
        BROWNIAN_DESCRIPTOR_CORRELATION => Descriptor::Correlation,
        other => Err(unknown("descriptor", other, "BROWNIAN_DESCRIPTOR"))?,
    };
    let or = |value: usize, default: usize| if value == 0 { default } else { value };
    let grid = Grid::new(or(options.patch, 16), or(options.stride, 8));
    // SAFETY: it is null or a string.
    let layers: LayerSet =
        unsafe { text(options.layers, "layers") }?.unwrap_or("standard").parse()?;
    // SAFETY: the caller's promise.
    let input = unsafe { given(frame, "frame")?.input(&layers) }?;
    job(input, grid.descriptor(descriptor).means(options.means), descriptor)
}

/// The shape that `brownian_describe` writes. `options` may be null, here and below.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_grid_shape(
    frame: Option<&BrownianFrame>,
    options: Option<&BrownianDescribeOptions>,
    out: Option<&mut MaybeUninit<BrownianShape>>,
) -> BrownianStatus {
    fill(out, || {
        // SAFETY: the arguments hold for the call.
        let (rows, columns, entries) =
            unsafe { with_input(frame, options, |input, grid, _| grid.shape(&input)) }?;
        Ok(BrownianShape { rows, columns, entries })
    })
}

/// Writes the matrix of every patch of a grid to `out`, which has room for `capacity` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_describe(
    engine: Option<&BrownianEngine>,
    frame: Option<&BrownianFrame>,
    options: Option<&BrownianDescribeOptions>,
    out: *mut f32,
    capacity: usize,
) -> BrownianStatus {
    let job = |input: Input<'_>, grid: Grid, _| {
        let shape = grid.shape(&input)?;
        // SAFETY: `out` has the room that the caller says.
        let out = unsafe { output(out, capacity, (shape.0 * shape.1).saturating_mul(shape.2)) }?;
        let out = ArrayViewMut3::from_shape(shape, out).expect("the lengths agree");
        live(engine)?.describe_into(input, &grid, out)
    };
    // SAFETY: the arguments hold for the call.
    guard(|| unsafe { with_input(frame, options, job) })
}

/// Writes the matrix of each of `count` regions to `out`, which has room for `capacity` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_describe_regions(
    engine: Option<&BrownianEngine>,
    frame: Option<&BrownianFrame>,
    options: Option<&BrownianDescribeOptions>,
    regions: *const BrownianRegion,
    count: usize,
    out: *mut f32,
    capacity: usize,
) -> BrownianStatus {
    let job = |input: Input<'_>, _, descriptor| {
        // SAFETY: there are as many as the caller says.
        let list = copy_regions(unsafe { slice(regions, count, "regions") }?)?;
        let means = options.is_some_and(|options| options.means);
        let regions = Regions::new(&list).descriptor(descriptor).means(means);
        let matrices = live(engine)?.describe_regions(input, &regions)?;
        // SAFETY: `out` has the room that the caller says.
        let out = unsafe { output(out, capacity, matrices.len()) }?;
        out.copy_from_slice(matrices.as_slice().expect("the layout is standard"));
        Ok(())
    };
    // SAFETY: the arguments hold for the call.
    guard(|| unsafe { with_input(frame, options, job) })
}

/// Writes the distance from each left matrix to each right one, row by row, to `out`, which has room
/// for `capacity` floats. A matrix has `entries` floats. `metric` is a `BROWNIAN_METRIC_` constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_distances(
    engine: Option<&BrownianEngine>,
    metric: u32,
    left: *const f32,
    left_count: usize,
    right: *const f32,
    right_count: usize,
    entries: usize,
    out: *mut f32,
    capacity: usize,
) -> BrownianStatus {
    guard(|| {
        let metric = match metric {
            BROWNIAN_METRIC_EUCLIDEAN => Metric::Euclidean,
            BROWNIAN_METRIC_LOG_EUCLIDEAN => Metric::LogEuclidean,
            BROWNIAN_METRIC_GEODESIC => Metric::Geodesic,
            _ => Err(unknown("metric", metric, "BROWNIAN_METRIC"))?,
        };
        let list = |start, count: usize, name| {
            // SAFETY: there are as many as the caller says.
            let values = unsafe { slice(start, count.saturating_mul(entries), name) }?;
            ArrayView2::from_shape((count, entries), values)
                .map_err(|cause| Error::Invalid(format!("`{name}`: {cause}")))
        };
        let (left, right) = (list(left, left_count, "left")?, list(right, right_count, "right")?);
        // SAFETY: `out` has the room that the caller says.
        let mut rest = unsafe { output(out, capacity, left_count.saturating_mul(right_count)) }?;
        Geometry::new(live(engine)?).distances_in_bands(left, right, metric, |band| {
            let out = rest.split_off_mut(..band.len()).expect("the bands fill the table");
            out.copy_from_slice(band.as_slice().expect("the layout is standard"));
            Ok(())
        })
    })
}
