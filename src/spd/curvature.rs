//! Sectional curvature.

use ndarray::{AsArray, Axis, Ix1};

use super::{check_same_side, check_symmetric};
use crate::Result;
use crate::spectrum::square;

/// The curvature in the plane of two tangent vectors, as Bąk et al. define it:
/// `2·Tr((XY)² − X²Y²) / (Tr X² · Tr Y² − (Tr XY)²)`.
///
/// It runs from −2 to 0, which is flat. Vectors that span no plane give 0. The vectors are those of
/// [`Geometry::to_tangent`](super::Geometry::to_tangent), at any one point.
pub fn sectional_curvature<'a, 'b>(
    x: impl AsArray<'a, f32, Ix1>,
    y: impl AsArray<'b, f32, Ix1>,
) -> Result<f64> {
    let (x, y) = (x.into(), y.into());
    check_same_side(
        check_symmetric(&x.insert_axis(Axis(0)))?,
        check_symmetric(&y.insert_axis(Axis(0)))?,
    )?;
    let (x, y) = (square(&x), square(&y));
    // Only the plane matters. With Y made perpendicular to X, neither side of the ratio has to cancel.
    let x_squared = x.pow2().sum();
    let across = &y - &x * ((&x * &y).sum() / x_squared.max(f64::MIN_POSITIVE));
    let across_squared = across.pow2().sum();
    if x_squared == 0.0 || across_squared <= 1e-12 * y.pow2().sum() {
        return Ok(0.0);
    }
    Ok(0.0 - (x.dot(&across) - across.dot(&x)).pow2().sum() / (x_squared * across_squared))
}
