//! Re-identification: models, galleries and evaluation.

use std::collections::HashSet;
use std::path::PathBuf;

use brownian::Result;
use brownian::reid::{
    self, DatasetLayout, Evaluator, Label, Labelled, Learning, Method, Sighting, Trainer,
};
use pyo3::prelude::*;

use crate::call::{Named, Object, array, chosen, plain, raise, run, settings, watched};
use crate::classify::Crops;
use crate::deep_samples::{SampleRangeArgument, to_sample_range};
use crate::engine::Engine;
use crate::memory::{NewArguments, to_new_arguments};
use crate::overwrite::check_replacement;

/// Crops with their people and cameras.
#[pyclass(frozen, module = "brownian._native")]
pub struct People(Labelled);

#[pymethods]
impl People {
    #[new]
    fn new(crops: &mut Crops, labels: Vec<(Option<String>, Option<String>)>) -> PyResult<Self> {
        let labels = labels.into_iter().map(|(person, camera)| Label { person, camera });
        Labelled::new(crops.take(), labels).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn open(
        py: Python<'_>,
        directories: Vec<PathBuf>,
        layout: Named<DatasetLayout>,
        sample_range: Option<SampleRangeArgument>,
    ) -> PyResult<Self> {
        let data = run(py, || Labelled::open_with_layout(directories, layout.0))?;
        Ok(Self(data.sample_range(to_sample_range(sample_range))))
    }

    fn evaluate<'py>(
        &self,
        engine: &Engine,
        model: Option<&ReidModel>,
        protocol: Protocol,
        watcher: Bound<'py, PyAny>,
    ) -> Object<'py> {
        let py = watcher.py();
        let scores = watched(watcher, |observer| {
            protocol.evaluator(engine, model)?.evaluate(&self.0, observer)
        })?;
        plain(py, &scores)
    }
}

#[pyclass(module = "brownian._native")]
pub struct Sightings(reid::Sightings);

#[pymethods]
impl Sightings {
    #[new]
    fn new() -> Self {
        Self(reid::Sightings::default())
    }

    fn add_path(
        &mut self,
        py: Python<'_>,
        path: PathBuf,
        camera: Option<&str>,
        sample_range: Option<SampleRangeArgument>,
    ) -> PyResult<()> {
        let found =
            run(py, || reid::Sightings::open(path))?.sample_range(to_sample_range(sample_range));
        self.0.append(camera.into_iter().fold(found, reid::Sightings::camera));
        Ok(())
    }

    fn add(&mut self, crops: &mut Crops, source: String, camera: Option<String>) -> PyResult<()> {
        self.0.push(Sighting::new(source).camera(camera), crops.take()).map_err(raise)
    }
}

#[pyclass(frozen, module = "brownian._native")]
pub struct ReidModel(reid::Model);

#[pymethods]
impl ReidModel {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, || reid::Model::from_bytes(bytes).map(Self))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> NewArguments<'py> {
        to_new_arguments(py, &self.0.to_bytes())
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    #[staticmethod]
    fn untrained(method: Named<Method>) -> PyResult<Self> {
        reid::Model::untrained(method.0).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, || reid::Model::load(path).map(Self))
    }

    #[staticmethod]
    fn train(
        engine: &Engine,
        people: &People,
        method: Named<Method>,
        seed: u64,
        watcher: Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        watched(watcher, |observer| {
            let trainer = Trainer::new(engine.live()?).method(method.0).seed(seed);
            trainer.train(&people.0, observer).map(Self)
        })
    }

    fn save(&self, py: Python<'_>, path: PathBuf, overwrite: bool) -> PyResult<()> {
        run(py, || {
            if !overwrite {
                check_replacement(&path, "re-identification model", || Ok(None))?;
            }
            self.0.save(&path)
        })
    }

    fn about(&self) -> (String, bool) {
        (self.0.method().to_string(), self.0.is_trained())
    }
}

#[pyclass(module = "brownian._native")]
pub struct Gallery {
    entries: reid::Gallery,
    /// Past every place, and past every name that is a number.
    #[pyo3(get)]
    next_number: usize,
}

impl From<reid::Gallery> for Gallery {
    fn from(entries: reid::Gallery) -> Self {
        Self { next_number: number_past(&entries), entries }
    }
}

fn number_past(gallery: &reid::Gallery) -> usize {
    let numbers = gallery.sightings().iter().filter_map(|seen| seen.source.parse::<u32>().ok());
    numbers.fold(gallery.len(), |next, number| next.max(number as usize + 1))
}

/// A place in the gallery, its source and its distance.
type Match = (usize, String, f32);

#[pymethods]
impl Gallery {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, || reid::Gallery::from_bytes(bytes).map(Self::from))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> NewArguments<'py> {
        to_new_arguments(py, &self.entries.to_bytes())
    }

    fn __len__(&self) -> usize {
        self.entries.len()
    }

    #[staticmethod]
    fn empty(model: &ReidModel) -> Self {
        reid::Gallery::new(&model.0).into()
    }

    #[staticmethod]
    fn of(
        engine: &Engine,
        model: &ReidModel,
        sightings: &Sightings,
        watcher: Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        watched(watcher, |observer| {
            reid::Gallery::of(engine.live()?, &model.0, &sightings.0, observer).map(Self::from)
        })
    }

    #[staticmethod]
    fn load(
        py: Python<'_>,
        path: PathBuf,
        model: Option<&ReidModel>,
    ) -> PyResult<(Self, ReidModel)> {
        run(py, || {
            let gallery = reid::Gallery::load(path)?;
            let model =
                model.map_or_else(|| gallery.untrained_model(), |model| Ok(model.0.clone()))?;
            gallery.check_model(&model).map(|()| (gallery.into(), ReidModel(model)))
        })
    }

    /// Entries of the file whose source is in `removed_names` may be lost without `overwrite`.
    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        overwrite: bool,
        removed_names: HashSet<String>,
    ) -> PyResult<()> {
        run(py, || {
            if !overwrite {
                check_replacement(&path, "gallery", || {
                    let saved = reid::Gallery::load(&path)?;
                    let mut lost_entries = saved.find_lost_entries(&self.entries);
                    lost_entries.retain(|entry| !removed_names.contains(&entry.source));
                    Ok(lost_entries.first().map(|first| {
                        format!(
                            "{} of the file's {} entries, such as `{}`, which append=True keeps",
                            lost_entries.len(),
                            saved.len(),
                            first.source
                        )
                    }))
                })?;
            }
            self.entries.save(&path)
        })
    }

    fn add_to_file(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, || self.entries.add_to_file(path).map(drop))
    }

    fn append(&mut self, more: &Self) -> PyResult<()> {
        self.entries.append(&more.entries).map_err(raise)?;
        self.next_number = self.next_number.max(more.next_number).max(self.entries.len());
        Ok(())
    }

    fn remove(&mut self, sources: HashSet<String>) {
        self.entries.retain(|sighting| !sources.contains(&sighting.source));
        self.next_number = number_past(&self.entries);
    }

    fn sightings<'py>(&self, py: Python<'py>) -> Object<'py> {
        plain(py, &self.entries.sightings())
    }

    fn subtracted(&self) -> usize {
        self.entries.subtracted()
    }

    fn signatures<'py>(&self, py: Python<'py>) -> Object<'py> {
        array(py, || self.entries.signatures())
    }

    fn rank(
        &self,
        py: Python<'_>,
        engine: &Engine,
        queries: &Self,
        top: usize,
    ) -> PyResult<Vec<Vec<Match>>> {
        let named = |reid::Match { index, distance }| {
            (index, self.entries.sightings()[index].source.clone(), distance)
        };
        let all = run(py, || self.entries.rank(engine.live()?, &queries.entries, top, &mut ()))?;
        Ok(all.into_iter().map(|matches| matches.into_iter().map(named).collect()).collect())
    }
}

settings! {
    struct Protocol {
        method: Named<Method>,
        learning: Option<Named<Learning>>,
        shots: Option<usize>,
        trials: usize,
        seed: u64,
    }
}

impl Protocol {
    fn evaluator(self, engine: &Engine, model: Option<&ReidModel>) -> Result<Evaluator> {
        let evaluator = Evaluator::new(engine.live()?)
            .method(self.method.0)
            .learning(chosen(self.learning))
            .shots(self.shots)
            .trials(self.trials)
            .seed(self.seed);
        Ok(model.map(|model| model.0.clone()).into_iter().fold(evaluator, Evaluator::model))
    }
}
