//! Scoring a method on labelled crops, over random trials.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::crop_hashes::CropHashes;
use super::distances::Measure;
use super::scores::{Outcome, scores};
use super::signer::Signer;
use super::train::{train, warn_of_unpaired_people};
use super::trial::{Entry, Shots, Trial};
use super::{CameraPair, Gallery, Labelled, Method, Model, Scores, Sighting, leakage};
use crate::error::require;
use crate::{Engine, Error, Observer, Result, spd};

/// What a trial learns from its training half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Learning {
    /// A model, from the labels
    Metric,
    /// Each camera's mean signature, with no labels. It is for the hierarchical method
    Means,
    /// Nothing, as when a gallery is ranked with no model and no cameras
    Nothing,
}

/// Scores a method or a model. By default it follows the protocol of the method's paper.
#[derive(Clone, Debug)]
pub struct Evaluator {
    engine: Engine,
    method: Method,
    model: Option<Model>,
    learning: Option<Learning>,
    halves: Option<bool>,
    shots: Option<usize>,
    trials: usize,
    seed: u64,
}

/// What an [`Evaluator`] found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The method that was scored.
    pub method: Method,
    /// What each trial learnt.
    pub learning: Learning,
    /// How many people it learnt that from.
    pub training_people: usize,
    /// The trials that were run: one, if nothing in them is random.
    pub trials: usize,
    /// Of every camera's queries against all the other cameras, over all the trials.
    #[serde(flatten)]
    pub scores: Scores,
    /// Each trial's own rank 1.
    pub rank_1_by_trial: Vec<f64>,
    /// Empty if the cameras are not known.
    pub camera_pairs: Vec<CameraPair>,
}

#[derive(Default)]
struct Outcomes {
    all: Vec<Outcome>,
    /// By the cameras of the query and of the gallery.
    pairs: BTreeMap<[usize; 2], Vec<Outcome>>,
}

impl Evaluator {
    /// Ten trials of the default method.
    pub fn new(engine: &Engine) -> Self {
        let (engine, method) = (engine.clone(), Method::default());
        Self {
            engine,
            method,
            model: None,
            learning: None,
            halves: None,
            shots: None,
            trials: 10,
            seed: 0,
        }
    }

    /// Another method.
    #[must_use]
    pub fn method(self, method: Method) -> Self {
        Self { method, model: None, ..self }
    }

    /// Scores `model` as it is. It must have been trained on other people, and
    /// [`Evaluator::evaluate`] rejects the crops that it was trained on.
    #[must_use]
    pub fn model(self, model: Model) -> Self {
        Self { method: model.method(), model: Some(model), ..self }
    }

    /// By default the hierarchical and fusion methods learn a metric, and the others nothing.
    #[must_use]
    pub fn learning(self, learning: impl Into<Option<Learning>>) -> Self {
        Self { learning: learning.into(), ..self }
    }

    /// Whether only half the people are tested. By default they are if anything is learnt.
    #[must_use]
    pub fn halves(self, halves: impl Into<Option<bool>>) -> Self {
        Self { halves: halves.into(), ..self }
    }

    /// The most shots in the one signature that a person has in each camera. The default is one,
    /// but in data with a split of its own, each crop is a signature.
    #[must_use]
    pub fn shots(self, shots: impl Into<Option<usize>>) -> Self {
        Self { shots: shots.into(), ..self }
    }

    /// How many random trials to run.
    #[must_use]
    pub fn trials(self, trials: usize) -> Self {
        Self { trials, ..self }
    }

    /// The first trial's seed. Later ones count up from it.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// What is learnt, and whether the people are halved. Options that contradict each other are refused.
    pub fn protocol(&self) -> Result<(Learning, bool)> {
        let learns = self.model.is_none()
            && (self.method == Method::Hierarchical || self.method.needs_training());
        let learning =
            self.learning.unwrap_or(if learns { Learning::Metric } else { Learning::Nothing });
        let halves = self.halves.unwrap_or(learning != Learning::Nothing);
        require!(
            self.trials > 0 && self.shots != Some(0),
            "the trials and the shots must be at least 1"
        );
        require!(halves || learning == Learning::Nothing, "learning needs its half of the people");
        require!(
            self.model.is_none() || learning == Learning::Nothing,
            "a given model learns nothing more"
        );
        require!(
            learning != Learning::Means || self.method == Method::Hierarchical,
            "only the hierarchical method removes means"
        );
        if learning != Learning::Metric && self.model.is_none() {
            Model::untrained(self.method)?;
        }
        Ok((learning, halves))
    }

    /// Runs the trials. A crop that cannot be read goes to the observer, and is left out.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Invalid`] if the options conflict, if no query has a match, or if a test crop
    /// has the same pixels as a training crop of the model or of the training split.
    pub fn evaluate(&self, data: &Labelled, observer: &mut dyn Observer) -> Result<Evaluation> {
        let (learning, halves) = self.protocol()?;
        // This reports the layout's warnings, which may explain an error below.
        let mut signer = Signer::new(&self.engine, self.method, &data.crops, observer);
        let has_split = data.has_split();
        if let Some(model) = &self.model {
            leakage::check_model(&mut signer, data, model)?;
        } else if has_split && learning != Learning::Nothing {
            leakage::check_splits(&mut signer, data)?;
        }
        let trial = |number: usize| {
            let seed = self.seed.wrapping_add(number as u64);
            let random = &mut fastrand::Rng::with_seed(seed);
            match has_split {
                true => (
                    Trial::given(data, self.shots.map_or(Shots::Each, Shots::MeanOf), random),
                    seed,
                ),
                false => (
                    Trial::random(data, Shots::MeanOf(self.shots.unwrap_or(1)), halves, random),
                    seed,
                ),
            }
        };
        let first = trial(0).0;
        let unpaired = || {
            Error::Invalid("no person is seen by two cameras, so there is nothing to score".into())
        };
        if !has_split && !first.entries.windows(2).any(|pair| pair[0].person == pair[1].person) {
            return Err(unpaired());
        }
        let most = first.entries.iter().map(|entry| entry.crops.len()).max().unwrap_or(0);
        if let Some(shots) = self.shots.filter(|&shots| shots > most) {
            let cause = format!(
                "no signature has {shots} shots, as nobody has more than {most} in a camera"
            );
            signer.observer().warning(&Error::Invalid(cause));
        }
        let varies = (1..self.trials).any(|number| trial(number).0.entries != first.entries);
        let trials = if varies { self.trials } else { 1 };

        let person_count = BTreeSet::from_iter(first.training.iter().map(|shot| shot.person)).len();
        let training_people = match learning {
            Learning::Metric => {
                person_count - warn_of_unpaired_people(data, &first.training, signer.observer())
            }
            Learning::Means => person_count,
            Learning::Nothing => 0,
        };

        if trials > 1 {
            signer.keep(data.shots.len());
        }
        let (mut outcomes, mut rank_1_by_trial) = (Outcomes::default(), Vec::new());
        for (number, (trial, seed)) in (0..trials).map(trial).enumerate() {
            signer.report("trials", number, trials)?;
            let model = match &self.model {
                Some(model) => model.clone(),
                None if learning == Learning::Metric => {
                    let (learnt, _) = train(&mut signer, &trial.training, seed)?;
                    Model::trained(self.method, learnt, CropHashes::default())
                }
                None => Model::untrained(self.method)?,
            };
            let before = outcomes.all.len();
            outcomes.add(&mut signer, &model, &trial, learning == Learning::Means)?;
            rank_1_by_trial.extend(scores(&outcomes.all[before..]).map(|scores| scores.rank_1));
        }

        let pairs = outcomes.pairs.iter().filter_map(|(cameras, outcomes)| {
            let [query_camera, gallery_camera] = cameras.map(|camera| data.cameras[camera].clone());
            Some(CameraPair { query_camera, gallery_camera, scores: scores(outcomes)? })
        });
        let mut camera_pairs = Vec::from_iter(pairs);
        camera_pairs.sort_by(|a, b| {
            let order = alphanumeric_sort::compare_str::<&str, &str>;
            order(&a.query_camera, &b.query_camera)
                .then(order(&a.gallery_camera, &b.gallery_camera))
        });
        Ok(Evaluation {
            method: self.method,
            learning,
            training_people,
            trials,
            scores: scores(&outcomes.all).ok_or_else(unpaired)?,
            rank_1_by_trial,
            camera_pairs,
        })
    }
}

/// The signatures of those entries that can be read, and which they are. `named` keeps their cameras.
fn sign<'a>(
    signer: &mut Signer<'_>,
    model: &Model,
    entries: &'a [Entry],
    named: bool,
) -> Result<(Gallery, Vec<&'a Entry>)> {
    let (engine, mut gallery, mut read) = (signer.engine, Gallery::new(model), Vec::new());
    let groups = entries.iter().map(|entry| entry.crops.clone());
    signer.means(groups, &|rows| model.embed(engine, rows), |place, signature| {
        let camera = entries[place].camera.filter(|_| named).map(|camera| camera.to_string());
        gallery.push_checked(Sighting::default().camera(camera), signature);
        read.push(&entries[place]);
    })?;
    Ok((gallery, read))
}

impl Outcomes {
    fn add(
        &mut self,
        signer: &mut Signer<'_>,
        model: &Model,
        trial: &Trial,
        with_means: bool,
    ) -> Result<()> {
        let (engine, named) = (signer.engine, with_means && trial.real_cameras);
        let others =
            Vec::from_iter(trial.training.iter().filter(|_| with_means).map(|shot| Entry {
                person: shot.person,
                camera: shot.camera,
                crops: vec![shot.crop],
                is_query: false,
                in_gallery: false,
            }));
        let (sample, _) = sign(signer, model, &others, named)?;
        let (signatures, entries) = sign(signer, model, &trial.entries, named)?;
        let part = |wanted: &dyn Fn(&Entry) -> bool| {
            let places = Vec::from_iter((0..entries.len()).filter(|&place| wanted(entries[place])));
            (Vec::from_iter(places.iter().map(|&place| entries[place])), signatures.subset(places))
        };
        for camera in BTreeSet::from_iter(entries.iter().map(|entry| entry.camera)) {
            let (asked, queries) = part(&|entry| entry.is_query && entry.camera == camera);
            let (held, gallery) =
                part(&|entry| entry.in_gallery && (trial.own_camera || entry.camera != camera));
            let sample = if with_means { &sample } else { &gallery };
            let measure = Measure::new(engine, [&gallery, sample], None)?;
            let judge = |query: usize, distances: &[f32]| judge(asked[query], &held, distances);
            measure.for_each_row(
                engine,
                [&queries, &gallery],
                judge,
                |query, (outcome, by_camera)| {
                    self.all.push(outcome);
                    for (other, outcome) in by_camera {
                        if let Some(own) = camera.filter(|&own| trial.real_cameras && own != other)
                        {
                            self.pairs.entry([own, other]).or_default().push(outcome);
                        }
                    }
                    signer.report("ranking", query + 1, asked.len())
                },
            )?;
        }
        Ok(())
    }
}

/// How a query fares in a gallery, and in each camera's part of it.
fn judge(
    query: &Entry,
    gallery: &[&Entry],
    distances: &[f32],
) -> (Outcome, BTreeMap<usize, Outcome>) {
    let (mut outcome, mut by_camera) = (Outcome::default(), BTreeMap::<_, Outcome>::new());
    for (_, index) in spd::smallest(distances.into(), distances.len()) {
        let (is_right, camera) = (gallery[index].person == query.person, gallery[index].camera);
        // Finding a person again in their own camera is no re-identification.
        if !(is_right && camera.is_some() && camera == query.camera) {
            outcome.push(is_right);
            camera
                .into_iter()
                .for_each(|camera| by_camera.entry(camera).or_default().push(is_right));
        }
    }
    (outcome, by_camera)
}
