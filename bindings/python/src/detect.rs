//! Detectors: scanning, streams, training and evaluation.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use brownian::detect::{self, Classifier, Dataset, Describe, LabelledImage, Trainer};
use brownian::ndarray::{Array2, ArrayD};
use brownian::{
    Detection, Detector, LayerSet, Observer, PixelFormat, Rect, Result, Scoring, Size, limits,
};
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;

use crate::call::{Named, Object, array, chosen, plain, raise, run, settings, watched};
use crate::deep_samples::{SampleRangeArgument, to_sample_range};
use crate::engine::Engine;
use crate::memory::{NewArguments, copy_array, to_new_arguments};
use crate::overwrite::check_replacement;
use crate::source::{Picture, frame};

#[pyclass(frozen, module = "brownian._native")]
pub struct Model(Arc<detect::Model>);

/// The threshold, the least and the greatest height, and where to score.
type Scan = (f32, Option<f64>, Option<f64>, Named<Scoring>);

/// A COCO file or files with their boxes, then the category, and the negatives.
type Data = (Option<PathBuf>, Vec<(PathBuf, Vec<[f64; 4]>)>, Option<String>, Vec<PathBuf>);

settings! {
    struct Settings {
        classifier: Option<Named<Classifier>>,
        descriptor: Named<Describe>,
        tangent: bool,
        window: Option<(usize, usize)>,
        layers: Named<LayerSet>,
        paired: Option<Named<LayerSet>>,
        mirror: bool,
        holdout: f64,
        sample_range: Option<SampleRangeArgument>,
        seed: u64,
    }
}

fn dataset(
    (coco, images, category, negatives): Data,
    scored: Option<&detect::Model>,
    observer: &mut dyn Observer,
) -> Result<Dataset> {
    let labelled = |(path, boxes): (PathBuf, Vec<[f64; 4]>)| LabelledImage {
        path,
        boxes: boxes.into_iter().map(Rect::from).collect(),
        ..LabelledImage::default()
    };
    let mut dataset = match coco {
        Some(path) if scored.is_some() => {
            Dataset::for_evaluation(path, category.as_deref(), scored, observer)?.0
        }
        Some(path) => Dataset::from_coco(path, category.as_deref(), observer)?,
        None => Dataset {
            category: category.unwrap_or_else(|| "object".into()),
            images: images.into_iter().map(labelled).collect(),
            negatives: Vec::new(),
        },
    };
    for path in negatives {
        match path {
            folder if folder.is_dir() => dataset = dataset.with_negatives(folder)?,
            file => dataset.negatives.push(file),
        }
    }
    Ok(dataset)
}

/// A row for each: its box, then its score. Quarters of a pixel are exact in 32 bits.
fn table(found: Vec<Detection>) -> Array2<f32> {
    let row = |Detection { bbox: Rect { x, y, width, height }, score }| {
        [x as f32, y as f32, width as f32, height as f32, score]
    };
    Array2::from(Vec::from_iter(found.into_iter().map(row)))
}

impl Model {
    fn detector(
        &self,
        engine: &Engine,
        (threshold, least, greatest, scoring): Scan,
    ) -> Result<Detector> {
        let detector = Detector::new(engine.live()?, Arc::clone(&self.0));
        Ok(detector.threshold(threshold).min_height(least).max_height(greatest).scoring(scoring.0))
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, || Ok(Self(detect::Model::from_bytes(bytes)?.into())))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> NewArguments<'py> {
        to_new_arguments(py, &self.0.to_bytes())
    }

    #[staticmethod]
    fn find(py: Python<'_>, name: PathBuf) -> PyResult<Self> {
        run(py, || Ok(Self(detect::Model::find(name)?.into())))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, overwrite: bool) -> PyResult<()> {
        run(py, || {
            if !overwrite {
                check_replacement(&path, "detector", || {
                    let saved = detect::Model::load(&path)?;
                    let is_other_category = saved.category() != self.0.category();
                    Ok(is_other_category.then(|| format!("a detector of `{}`", saved.category())))
                })?;
            }
            self.0.save(&path)
        })
    }

    fn about(&self) -> (&str, (usize, usize)) {
        let Size { width, height } = self.0.window();
        (self.0.category(), (width, height))
    }

    fn check(&self, py: Python<'_>, engine: &Engine, scan: Scan) -> PyResult<()> {
        run(py, || self.detector(engine, scan)?.check())
    }

    fn detect<'py>(&self, engine: &Engine, scan: Scan, picture: Picture<'py>) -> Object<'py> {
        let (py, picture) = (picture.0.py(), picture.view());
        array(py, || self.detector(engine, scan)?.detect(picture.frame()?).map(table))
    }

    fn stream(
        &self,
        engine: &Engine,
        scan: Scan,
        depth: Option<usize>,
        sample_range: Option<SampleRangeArgument>,
    ) -> PyResult<Stream> {
        let sample_range = to_sample_range(sample_range);
        let detector = self.detector(engine, scan).map_err(raise)?;
        let stream = detector.engine().clone().stream(move |pending| match pending {
            Pending::File(path) => detector.detect(&brownian::io::open_with(path, sample_range)?),
            Pending::Copy(bytes, format) => detector.detect(frame(&bytes, format)?),
            Pending::Refused(cause) => Err(cause),
        });
        Ok(Stream(Mutex::new(stream.depth(depth))))
    }

    fn evaluate<'py>(
        &self,
        engine: &Engine,
        scan: Scan,
        data: Data,
        sample_range: Option<SampleRangeArgument>,
        watcher: Bound<'py, PyAny>,
    ) -> Object<'py> {
        let py = watcher.py();
        let scores = watched(watcher, |observer| {
            let dataset = dataset(data, Some(&self.0), observer)?;
            self.detector(engine, scan)?.evaluate_with(
                &dataset,
                to_sample_range(sample_range),
                observer,
            )
        })?;
        let report = plain(py, &scores)?;
        report.set_item("curve", scores.curve).and(Ok(report))
    }

    #[staticmethod]
    fn train<'py>(
        engine: &Engine,
        data: Data,
        settings: Settings,
        watcher: Bound<'py, PyAny>,
    ) -> PyResult<(Self, Bound<'py, PyAny>)> {
        let py = watcher.py();
        let trained = watched(watcher, |observer| {
            Trainer::new(engine.live()?)
                .classifier(chosen(settings.classifier))
                .descriptor(settings.descriptor.0)
                .tangent(settings.tangent)
                .window(settings.window.map(|(width, height)| Size::new(width, height)))
                .layers(settings.layers.0)
                .paired(chosen(settings.paired))
                .mirror(settings.mirror)
                .holdout(settings.holdout)
                .sample_range(to_sample_range(settings.sample_range))
                .seed(settings.seed)
                .train(&dataset(data, None, observer)?, observer)
        })?;
        Ok((Self(trained.model.into()), plain(py, &trained.held_out)?))
    }
}

/// A frame in flight. It is a copy, as a camera's caller may fill one array again and again.
enum Pending {
    File(PathBuf),
    Copy(ArrayD<u8>, Option<PixelFormat>),
    Refused(brownian::Error),
}

type Frames = brownian::Stream<Pending, Vec<Detection>>;
type Found<'py> = PyResult<Option<Bound<'py, PyArray2<f32>>>>;

#[pyclass(frozen, module = "brownian._native")]
pub struct Stream(Mutex<Frames>);

impl Stream {
    fn step<'py>(
        &self,
        py: Python<'py>,
        step: impl FnOnce(&mut Frames) -> Option<Result<Vec<Detection>>> + Send,
    ) -> Found<'py> {
        let step = || step(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)).transpose();
        Ok(run(py, step)?.map(|found| table(found).into_pyarray(py)))
    }
}

#[pymethods]
impl Stream {
    fn push<'py>(&self, py: Python<'py>, picture: Picture<'py>) -> Found<'py> {
        let (bytes, format) = (picture.0.as_array(), picture.1);
        self.step(py, |stream| {
            let copy = frame(&bytes, format)
                .and_then(|frame| limits::check_layers(frame.size(), 3))
                .and_then(|()| copy_array(&bytes));
            stream.push(copy.map_or_else(Pending::Refused, |copy| Pending::Copy(copy, format)))
        })
    }

    fn push_file<'py>(&self, py: Python<'py>, path: PathBuf) -> Found<'py> {
        self.step(py, |stream| stream.push(Pending::File(path)))
    }

    fn pop<'py>(&self, py: Python<'py>) -> Found<'py> {
        self.step(py, Frames::pop)
    }

    fn try_pop<'py>(&self, py: Python<'py>) -> Found<'py> {
        self.step(py, Frames::try_pop)
    }
}
