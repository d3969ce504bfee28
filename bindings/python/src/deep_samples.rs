//! Arrays of 16-bit and float samples as 8-bit images.

use brownian::io::{self, SampleHistogram, SampleRange};
use brownian::{Result, Size, limits};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;

use crate::call::{Object, array, raise, run};
use crate::memory::map_array;

/// A [`SampleRange`] from a sequence of two numbers.
#[derive(Clone, Copy)]
pub struct SampleRangeArgument(pub SampleRange);

impl FromPyObject<'_, '_> for SampleRangeArgument {
    type Error = PyErr;

    fn extract(pair: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let [min, max]: [f64; 2] = pair.extract()?;
        SampleRange::new(min, max).map(Self).map_err(raise)
    }
}

/// Unwraps an optional `sample_range` argument.
pub fn to_sample_range(argument: Option<SampleRangeArgument>) -> Option<SampleRange> {
    argument.map(|SampleRangeArgument(range)| range)
}

#[derive(FromPyObject)]
pub enum DeepSamples<'py> {
    U16(PyReadonlyArrayDyn<'py, u16>),
    F32(PyReadonlyArrayDyn<'py, f32>),
    F64(PyReadonlyArrayDyn<'py, f64>),
}

/// Checks the limits before any sample of a `(height, width)` or `(height, width, channels)` array is read.
fn check_shape(shape: &[usize]) -> Result<()> {
    let get_length = |axis: usize| shape.get(axis).copied().unwrap_or(1);
    limits::check_layers(Size::new(get_length(1), get_length(0)), get_length(2))
}

/// Converts `range` to the pair that Python uses.
pub fn to_bounds(range: SampleRange) -> (f64, f64) {
    (range.min(), range.max())
}

/// Infers one range over all the `images`.
#[pyfunction]
pub fn infer_sample_range(
    py: Python<'_>,
    images: Vec<PyReadonlyArrayDyn<'_, u16>>,
) -> PyResult<(f64, f64)> {
    let views = Vec::from_iter(images.iter().map(|image| image.as_array()));
    run(py, || {
        let mut histogram = SampleHistogram::default();
        for view in &views {
            check_shape(view.shape())?;
            match view.as_slice_memory_order() {
                Some(slice) => histogram.add(slice.iter().copied()),
                None => histogram.add(view.iter().copied()),
            }
        }
        Ok(to_bounds(histogram.infer_range(&[])))
    })
}

#[pyclass(module = "brownian._native")]
#[derive(Default)]
pub struct SampleRangeTracker(io::SampleRangeTracker);

#[pymethods]
impl SampleRangeTracker {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn update_range(&mut self, samples: PyReadonlyArrayDyn<'_, u16>) -> PyResult<(f64, f64)> {
        let view = samples.as_array();
        run(samples.py(), || {
            check_shape(view.shape())?;
            let range = match view.as_slice_memory_order() {
                Some(slice) => self.0.update_range(slice.iter().copied()),
                None => self.0.update_range(view.iter().copied()),
            };
            range.map(to_bounds)
        })
    }
}

#[pyfunction]
pub fn to_8_bits<'py>(
    py: Python<'py>,
    samples: DeepSamples<'py>,
    sample_range: SampleRangeArgument,
) -> Object<'py> {
    match samples {
        DeepSamples::U16(samples) => convert_samples(py, &samples, sample_range.0),
        DeepSamples::F32(samples) => convert_samples(py, &samples, sample_range.0),
        DeepSamples::F64(samples) => convert_samples(py, &samples, sample_range.0),
    }
}

fn convert_samples<'py, T: numpy::Element + Copy + Into<f64>>(
    py: Python<'py>,
    samples: &PyReadonlyArrayDyn<'py, T>,
    range: SampleRange,
) -> Object<'py> {
    let view = samples.as_array();
    array(py, || {
        check_shape(view.shape())?;
        map_array(&view, |sample| range.to_u8(sample))
    })
}
