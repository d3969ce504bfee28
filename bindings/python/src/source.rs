//! NumPy's arrays as the library's inputs, with no copy.

use std::path::PathBuf;

use brownian::ndarray::{Array3, ArrayRef, ArrayView3, ArrayViewD, IxDyn};
use brownian::{FrameView, Input, LayerSet, PixelFormat, Result, Scaling};
use numpy::{PyReadonlyArray3, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::call::{Named, Object, array, chosen, run};
use crate::deep_samples::{SampleRangeArgument, to_sample_range};
use crate::engine::Engine;

/// A set of layers that has been parsed once.
#[pyclass(frozen, module = "brownian._native")]
pub struct Layers(pub LayerSet);

#[pymethods]
impl Layers {
    #[new]
    fn new(names: Named<LayerSet>) -> Self {
        Self(names.0)
    }

    fn names(&self) -> Vec<String> {
        self.0.iter().map(ToString::to_string).collect()
    }
}

/// Bytes, and their format if the caller named one.
pub struct Picture<'py>(pub PyReadonlyArrayDyn<'py, u8>, pub Option<PixelFormat>);

impl<'py> FromPyObject<'_, 'py> for Picture<'py> {
    type Error = PyErr;

    fn extract(pair: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        pair.extract().map(|(bytes, format)| Self(bytes, chosen(format)))
    }
}

/// The same, for use without the GIL.
pub struct PictureView<'a>(ArrayViewD<'a, u8>, Option<PixelFormat>);

impl Picture<'_> {
    pub fn view(&self) -> PictureView<'_> {
        PictureView(self.0.as_array(), self.1)
    }
}

impl PictureView<'_> {
    pub fn frame(&self) -> Result<FrameView<'_>> {
        frame(&self.0, self.1)
    }
}

pub fn frame(bytes: &ArrayRef<u8, IxDyn>, format: Option<PixelFormat>) -> Result<FrameView<'_>> {
    FrameView::from_array(bytes, format.unwrap_or(PixelFormat::usual_for(bytes.shape())))
}

/// A picture with the layers to make of it, or the caller's own.
pub enum Source<'py> {
    Picture(Picture<'py>, Bound<'py, Layers>),
    U8(PyReadonlyArray3<'py, u8>),
    U16(PyReadonlyArray3<'py, u16>),
    F32(PyReadonlyArray3<'py, f32>),
}

// A derived one would build an exception for each variant that it passes over.
impl<'py> FromPyObject<'_, 'py> for Source<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<pyo3::types::PyTuple>() {
            return object.extract().map(|(picture, layers)| Self::Picture(picture, layers));
        }
        let own = object.extract().map(Self::U8).or_else(|_| object.extract().map(Self::U16));
        own.or_else(|_| object.extract().map(Self::F32))
    }
}

pub enum SourceView<'a> {
    Picture(PictureView<'a>, &'a LayerSet),
    U8(ArrayView3<'a, u8>),
    U16(ArrayView3<'a, u16>),
    F32(ArrayView3<'a, f32>),
}

impl Source<'_> {
    pub fn view(&self) -> SourceView<'_> {
        match self {
            Self::Picture(picture, layers) => SourceView::Picture(picture.view(), &layers.get().0),
            Self::U8(layers) => SourceView::U8(layers.as_array()),
            Self::U16(layers) => SourceView::U16(layers.as_array()),
            Self::F32(layers) => SourceView::F32(layers.as_array()),
        }
    }
}

impl SourceView<'_> {
    pub fn input<'a>(&'a self, scaling: &'a Option<Scaling>) -> Result<Input<'a>> {
        let input = match self {
            Self::Picture(picture, layers) => layers.of(picture.frame()?),
            Self::U8(layers) => layers.view().into(),
            Self::U16(layers) => layers.view().into(),
            Self::F32(layers) => layers.view().into(),
        };
        Ok(input.scaled(scaling))
    }
}

fn pixels(image: brownian::image::RgbImage) -> Array3<u8> {
    let shape = (image.height() as usize, image.width() as usize, 3);
    Array3::from_shape_vec(shape, image.into_raw()).expect("an image holds all its pixels")
}

#[pyfunction]
pub fn open(
    py: Python<'_>,
    path: PathBuf,
    sample_range: Option<SampleRangeArgument>,
) -> Object<'_> {
    array(py, || brownian::io::open_with(path, to_sample_range(sample_range)).map(pixels))
}

#[pyfunction]
pub fn to_rgb<'py>(
    py: Python<'py>,
    engine: &Engine,
    picture: Picture<'py>,
    full_range: bool,
    bt709: bool,
) -> Object<'py> {
    let picture = picture.view();
    array(py, || {
        engine.live()?.to_rgb(picture.frame()?.full_range(full_range).bt709(bt709)).map(pixels)
    })
}

#[pyfunction]
pub fn save_png(engine: &Engine, picture: Picture<'_>, path: PathBuf) -> PyResult<()> {
    let (py, picture) = (picture.0.py(), picture.view());
    run(py, || brownian::io::save_png(path, &engine.live()?.to_rgb(picture.frame()?)?))
}

#[pyfunction]
pub fn narrow<'py>(py: Python<'py>, layers: PyReadonlyArrayDyn<'py, f64>) -> Object<'py> {
    let layers = layers.as_array();
    array(py, || brownian::io::Array::narrow(layers))
}
