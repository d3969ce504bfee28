//! Image files.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr::null;

use brownian::Result;
use brownian::io::{self, SampleRange};

use crate::allocations;
use crate::frame::BrownianFrame;
use crate::status::{BrownianStatus, fill, given, text};

/// Decodes the image at `path` into a frame whose pixels are registered for `brownian_image_free`.
///
/// # Safety
///
/// `path` is null, or a string that is valid during the call.
unsafe fn open_frame(path: *const c_char, range: Option<SampleRange>) -> Result<BrownianFrame> {
    // SAFETY: `path` is null or a valid string, as this function requires.
    let path = given(unsafe { text(path, "path") }?, "path")?;
    let image = io::open_with(path, range)?;
    let width = image.width() as usize;
    let height = image.height() as usize;
    let pixels = allocations::register(image.into_raw())?;
    let planes = [pixels.cast_const().cast(), null(), null()];
    let strides = [3 * width as isize, 0, 0];
    Ok(BrownianFrame { width, height, planes, strides, ..Default::default() })
}

/// Reads an image file as it is displayed, into an RGB frame that `brownian_image_free` frees.
///
/// Samples of more than 8 bits are scaled by the range that the file declares, or else by the one that they use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_image_open(
    path: *const c_char,
    out: Option<&mut MaybeUninit<BrownianFrame>>,
) -> BrownianStatus {
    // SAFETY: the header requires that `path` is null or a string.
    fill(out, || unsafe { open_frame(path, None) })
}

/// Reads an image file into an RGB frame that `brownian_image_free` frees, with an explicit sample range.
///
/// In a 16-bit or float image, `min_sample` becomes 0 and `max_sample` becomes 255. An 8-bit image is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_image_open_with_range(
    path: *const c_char,
    min_sample: f64,
    max_sample: f64,
    out: Option<&mut MaybeUninit<BrownianFrame>>,
) -> BrownianStatus {
    fill(out, || {
        let range = SampleRange::new(min_sample, max_sample)?;
        // SAFETY: the header requires that `path` is null or a string.
        unsafe { open_frame(path, Some(range)) }
    })
}

/// Frees all the pixels of an opened image, and fills the frame with zeros.
///
/// The frame may have been narrowed: any field may differ, provided that `planes[0]` still points into the pixels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn brownian_image_free(image: Option<&mut BrownianFrame>) {
    if let Some(image) = image {
        allocations::release(std::mem::take(image).planes[0]);
    }
}
