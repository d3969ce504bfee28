//! Classifiers of whole crops, and their features.

use std::path::PathBuf;

use brownian::classify::{self, LabelType, Labelled, Trainer};
use brownian::io::SampleRanges;
use brownian::ndarray::{Array2, Array4, ArrayView4};
use brownian::{Descriptor, LayerSet, Result, Scale, Size, limits};
use numpy::{IntoPyArray, PyReadonlyArray4};
use pyo3::prelude::*;

use crate::call::{Named, Object, chosen, plain, raise, run, settings, watched};
use crate::deep_samples::{SampleRangeArgument, to_bounds, to_sample_range};
use crate::engine::Engine;
use crate::memory::{NewArguments, allocate_vec, copy_array, to_new_arguments};
use crate::overwrite::check_replacement;
use crate::source::Picture;

#[pyclass(module = "brownian._native")]
#[derive(Default)]
pub struct Crops(classify::Crops);

impl Crops {
    /// Leaves the list empty.
    pub fn take(&mut self) -> classify::Crops {
        std::mem::take(&mut self.0)
    }
}

#[derive(FromPyObject)]
enum Stack<'py> {
    U8(PyReadonlyArray4<'py, u8>),
    U16(PyReadonlyArray4<'py, u16>),
    F32(PyReadonlyArray4<'py, f32>),
}

#[pymethods]
impl Crops {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn add_file(
        &mut self,
        py: Python<'_>,
        path: PathBuf,
        sample_range: Option<SampleRangeArgument>,
    ) -> PyResult<()> {
        let crops = run(py, || classify::Crops::open(path))?;
        self.0.append(crops.sample_range(to_sample_range(sample_range)));
        Ok(())
    }

    fn add_picture(&mut self, engine: &Engine, picture: Picture<'_>) -> PyResult<()> {
        let (py, picture) = (picture.0.py(), picture.view());
        self.0.append(vec![run(py, || engine.live()?.to_rgb(picture.frame()?))?].into());
        Ok(())
    }

    fn add_layers(&mut self, py: Python<'_>, stack: Stack<'_>) -> PyResult<()> {
        self.0.append(match stack {
            Stack::U8(crops) => copy(py, crops.as_array())?.into(),
            Stack::U16(crops) => copy(py, crops.as_array())?.into(),
            Stack::F32(crops) => copy(py, crops.as_array())?.into(),
        });
        Ok(())
    }
}

fn copy<T: Copy + Send + Sync>(py: Python<'_>, crops: ArrayView4<'_, T>) -> PyResult<Array4<T>> {
    run(py, || {
        let (_, height, width, layers) = crops.dim();
        limits::check_layers(Size::new(width, height), layers)?;
        copy_array(&crops)
    })
}

fn list_bounds(ranges: SampleRanges) -> [Option<(f64, f64)>; 2] {
    [ranges.uint16, ranges.float].map(|range| range.map(to_bounds))
}

settings! {
    struct Settings {
        size: Option<(usize, usize)>,
        layers: Option<Named<LayerSet>>,
        uint16_range: Option<SampleRangeArgument>,
        float_range: Option<SampleRangeArgument>,
        scale: Option<String>,
        descriptor: Option<Named<Descriptor>>,
        tangent: bool,
        means: bool,
        patch: Option<usize>,
        stride: Option<usize>,
        seed: u64,
    }
}

impl Settings {
    fn trainer(self, engine: &Engine) -> Result<Trainer> {
        let trainer = Trainer::new(engine.live()?)
            .size(self.size.map(|(width, height)| Size::new(width, height)))
            .layers(chosen(self.layers))
            .sample_ranges(SampleRanges {
                uint16: to_sample_range(self.uint16_range),
                float: to_sample_range(self.float_range),
            })
            .descriptor(chosen(self.descriptor))
            .tangent(self.tangent)
            .means(self.means)
            .patch(self.patch)
            .stride(self.stride)
            .seed(self.seed);
        Ok(match self.scale.as_deref() {
            None => trainer,
            Some("none") => trainer.scale(None),
            Some(name) => trainer.scale(name.parse::<Scale>()?),
        })
    }
}

#[pyclass(frozen, module = "brownian._native")]
pub struct Features(classify::Features);

#[pymethods]
impl Features {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, || classify::Features::from_bytes(bytes).map(Self))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> NewArguments<'py> {
        to_new_arguments(py, &self.0.to_bytes())
    }

    #[staticmethod]
    fn fit(
        engine: &Engine,
        crops: &Crops,
        settings: Settings,
        watcher: Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        watched(watcher, |observer| {
            settings.trainer(engine)?.features(&crops.0, observer).map(Self)
        })
    }

    /// Returns the ranges of `uint16` images and of float images.
    fn get_sample_ranges(&self) -> [Option<(f64, f64)>; 2] {
        list_bounds(self.0.sample_ranges())
    }

    fn dimensions(&self) -> usize {
        self.0.dimensions()
    }

    fn of<'py>(&self, engine: &Engine, crops: &Crops, watcher: Bound<'py, PyAny>) -> Object<'py> {
        let py = watcher.py();
        let vectors = watched(watcher, |observer| self.0.of(engine.live()?, &crops.0, observer))?;
        Ok(vectors.into_pyarray(py).into_any())
    }
}

#[pyclass(frozen, module = "brownian._native")]
pub struct Classifier(classify::Model);

#[pymethods]
impl Classifier {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, || classify::Model::from_bytes(bytes).map(Self))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> NewArguments<'py> {
        to_new_arguments(py, &self.0.to_bytes())
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, || classify::Model::load(path).map(Self))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, overwrite: bool) -> PyResult<()> {
        run(py, || {
            if !overwrite {
                check_replacement(&path, "classifier", || {
                    let saved = classify::Model::load(&path)?;
                    let lost_class = saved.find_lost_class(self.0.classes());
                    Ok(lost_class.map(|class| format!("a classifier with the class `{class}`")))
                })?;
            }
            self.0.save(&path)
        })
    }

    #[staticmethod]
    fn train(
        engine: &Engine,
        crops: &mut Crops,
        labels: (Vec<String>, Named<LabelType>),
        settings: Settings,
        cost: f64,
        watcher: Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let (names, Named(label_type)) = labels;
        watched(watcher, |observer| {
            let data = Labelled::new(crops.take(), names)?.with_label_type(label_type)?;
            settings.trainer(engine)?.cost(cost).train(&data, observer).map(Self)
        })
    }

    /// Returns the class names, and the name of the labels' type.
    fn classes(&self) -> (Vec<String>, String) {
        (self.0.classes().to_vec(), self.0.label_type().to_string())
    }

    /// Returns the ranges of `uint16` images and of float images.
    fn get_sample_ranges(&self) -> [Option<(f64, f64)>; 2] {
        list_bounds(self.0.sample_ranges())
    }

    fn takes_pictures(&self) -> bool {
        self.0.layers().is_some()
    }

    /// The watcher raises for a crop that has none.
    fn scores<'py>(
        &self,
        engine: &Engine,
        crops: &Crops,
        watcher: Bound<'py, PyAny>,
    ) -> Object<'py> {
        let (py, classes) = (watcher.py(), self.0.classes().len());
        let found =
            watched(watcher, |observer| self.0.predict(engine.live()?, &crops.0, observer))?;
        let mut scores = allocate_vec(found.len() * classes).map_err(raise)?;
        scores.extend(found.into_iter().flatten().flat_map(|crop| crop.scores));
        let scores = Array2::from_shape_vec((scores.len() / classes, classes), scores);
        Ok(scores.expect("each crop has a score for each class").into_pyarray(py).into_any())
    }

    fn evaluate<'py>(
        &self,
        engine: &Engine,
        crops: &mut Crops,
        labels: Vec<String>,
        watcher: Bound<'py, PyAny>,
    ) -> Object<'py> {
        let py = watcher.py();
        let scores = watched(watcher, |observer| {
            self.0.evaluate(engine.live()?, &Labelled::new(crops.take(), labels)?, observer)
        })?;
        plain(py, &scores)
    }
}
