//! The largest inputs and results that the library takes on.

use bytemuck::Zeroable;
use ndarray::{Array2, Array3, Axis};

use crate::error::require;
use crate::{Error, Result, Size};

/// The most layers in a descriptor.
pub const MAX_LAYERS: usize = 256;

/// The most layers that have integral images. More are summed pixel by pixel.
pub const MAX_INTEGRAL_LAYERS: usize = 64;

/// The longest side of an image, in pixels.
pub const MAX_SIDE: usize = 65_535;

/// The most pixels in an image, or in the largest level of a pyramid: 268 megapixels.
pub const MAX_PIXELS: usize = 1 << 28;

/// The most pixels in all the levels of a pyramid, with their margins: 2,147 megapixels.
pub const MAX_PYRAMID_PIXELS: u64 = 1 << 31;

/// The most regions in one call. Their matrices of the default 12 layers take 3 GB.
pub const MAX_REGIONS: usize = 10_000_000;

/// The largest image file: 4 GiB, which is four 32-bit channels at the largest size.
pub const MAX_IMAGE_BYTES: u64 = 16 * MAX_PIXELS as u64;

/// The largest text file, such as a table or COCO annotations: 8 GiB.
pub const MAX_TEXT_BYTES: u64 = 8 << 30;

/// The largest file of a detector, a classifier or a re-identification model: 256 MiB.
pub const MAX_MODEL_BYTES: u64 = 256 << 20;

/// The largest file of a gallery: 16 GiB, or ten million untrained signatures.
pub const MAX_GALLERY_BYTES: u64 = 16 << 30;

/// The most classes of a classifier. Each has an SVM, so far more are a sign of a wrong file of labels.
pub const MAX_CLASSES: usize = 1000;

/// The longest side that a classifier resizes pictures to, in pixels.
pub const MAX_CROP_SIDE: usize = 2048;

/// The most threads of an engine.
pub const MAX_THREADS: usize = 1024;

/// The largest array that a call allocates: 16 GiB.
/// [`Engine::describe_in_bands`](crate::Engine::describe_in_bands) streams larger grids.
pub const MAX_RESULT_BYTES: u64 = 16 << 30;

/// Refuses an image that is empty, or past [`MAX_PIXELS`] or the longest side.
pub fn check_size(size: Size) -> Result<()> {
    require!(size.width > 0 && size.height > 0, "the image is empty: {size} pixels");
    require!(
        size.width.max(size.height) <= MAX_SIDE && size.area() <= MAX_PIXELS,
        "{size} pixels is past the limit of {MAX_SIDE} on a side and {} megapixels in all",
        MAX_PIXELS / 1_000_000
    );
    Ok(())
}

/// Refuses a stack of layers that is empty, or past a limit.
pub fn check_layers(size: Size, count: usize) -> Result<()> {
    check_size(size)?;
    require!(
        (1..=MAX_LAYERS).contains(&count),
        "an array of {size} pixels has {count} layers; the limit is 1 to {MAX_LAYERS}, on the last axis"
    );
    Ok(())
}

/// Refuses more than [`MAX_REGIONS`] regions.
pub fn check_regions(count: usize) -> Result<()> {
    require!(
        count <= MAX_REGIONS,
        "there are more than {} million regions, which is the limit; take them in parts",
        MAX_REGIONS / 1_000_000
    );
    Ok(())
}

/// The values in an array of this shape, unless it is past [`MAX_RESULT_BYTES`].
pub(crate) fn check_array<T>(shape: [usize; 3]) -> Result<usize> {
    let bytes = bytes_of::<T>(shape);
    if bytes > u128::from(MAX_RESULT_BYTES).min(isize::MAX as u128) {
        let limit = format!("the limit of {} GiB", MAX_RESULT_BYTES >> 30);
        return Err(Error::TooLarge { bytes, limit });
    }
    Ok(bytes as usize / size_of::<T>())
}

fn bytes_of<T>(shape: [usize; 3]) -> u128 {
    shape.iter().fold(size_of::<T>() as u128, |bytes, &len| bytes.saturating_mul(len as u128))
}

/// Allocates `len` zeros, or returns [`Error::OutOfMemory`] where `vec!` would abort.
pub(crate) fn try_zeroed_vec<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let values = bytemuck::allocation::try_zeroed_vec(len).ok();
    values.filter(|_| has_headroom_after(bytes)).ok_or(Error::OutOfMemory { path: None, bytes })
}

/// Returns whether a buffer of `bytes` has left enough memory for the small allocations that follow it,
/// such as the threads' scratch rows, whose failure would abort the process.
pub(crate) fn has_headroom_after(bytes: usize) -> bool {
    const MIN_CHECKED_BYTES: usize = 8 << 20;
    const HEADROOM_BYTES: usize = 48 << 20;
    if bytes < MIN_CHECKED_BYTES {
        return true;
    }
    // The reservation is never touched, so it costs address space only.
    let mut reservation = Vec::<u8>::new();
    let is_reserved = reservation.try_reserve_exact(HEADROOM_BYTES).is_ok();
    std::hint::black_box(reservation);
    is_reserved
}

/// A `(height, width, depth)` array of zeros, or an error where `Array3::zeros` would abort.
pub(crate) fn zeros<T: Zeroable>(size: Size, depth: usize) -> Result<Array3<T>> {
    let shape = [size.height, size.width, depth];
    let values = try_zeroed_vec(check_array::<T>(shape)?)?;
    Ok(Array3::from_shape_vec(shape, values).expect("the lengths agree"))
}

/// The same for a `(rows, columns)` array.
pub(crate) fn table<T: Zeroable>(rows: usize, columns: usize) -> Result<Array2<T>> {
    Ok(zeros(Size::new(rows, 1), columns)?.remove_axis(Axis(0)))
}
