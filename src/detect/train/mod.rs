//! Training a detector from boxes.

mod augment;
mod boosted;
mod linear;
mod plan;
mod pool;
mod positives;
mod run;
mod scene;

use fastrand::Rng;

use self::augment::Changes;
use self::plan::{TrainingPlan, ignore_faults, normalize_people};
use self::run::Run;
use super::{Dataset, Detector, Evaluation, Model};
use crate::error::require;
use crate::io::SampleRange;
use crate::plan::Finish;
use crate::{Engine, Error, LayerSet, Observer, Result, Size};

/// More images than this tell little more about a model, and are better trained on.
const MOST_HELD_OUT: usize = 500;

/// What scores a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Classifier {
    /// Boosted trees in a soft cascade, which also correct each box.
    Boosted,
    /// A linear SVM.
    Linear,
}

/// What describes a window's patches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Describe {
    /// Brownian matrices. Trees get the layers' sums as well.
    #[default]
    Brownian,
    /// Covariance matrices, for the linear SVM.
    Covariance,
    /// Correlation matrices, for the linear SVM.
    Correlation,
    /// Histograms of oriented gradients, for the linear SVM.
    Hog,
    /// The layers' plain sums alone, for trees.
    Sums,
}

/// What [`Trainer::train`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained {
    /// The model.
    pub model: Model,
    /// Its accuracy on the images that were held out, if any were.
    pub held_out: Option<Evaluation>,
    /// The boxes that it could not learn from, for their size, shape or place.
    pub left_out: usize,
}

/// Trains a [`Model`]. The same data and seed give the same file, on any backend and thread count.
///
/// ```no_run
/// use brownian::detect::{Dataset, Trainer};
/// # let engine = brownian::Engine::new(brownian::Backend::Auto)?;
/// let data = Dataset::from_coco("signs/boxes.json", Some("stop"), &mut ())?;
/// let trained = Trainer::new(&engine).train(&data, &mut ())?;
/// trained.model.save("stop.safetensors")?;
/// println!("{:?}", trained.held_out.map(|scores| scores.average_precision));
/// # Ok::<(), brownian::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Trainer {
    engine: Engine,
    classifier: Option<Classifier>,
    describe: Describe,
    tangent: bool,
    float: bool,
    window: Option<Size>,
    layers: LayerSet,
    paired: Option<LayerSet>,
    mirror: bool,
    holdout: f64,
    seed: u64,
    sample_range: Option<SampleRange>,
}

impl Trainer {
    /// A trainer with the default settings.
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            classifier: None,
            describe: Describe::Brownian,
            tangent: false,
            float: false,
            window: None,
            layers: LayerSet::default(),
            paired: None,
            mirror: true,
            holdout: 0.2,
            seed: 0,
            sample_range: None,
        }
    }

    /// The default is boosted trees, unless the descriptor or the layers suit only the linear SVM.
    #[must_use]
    pub fn classifier(self, classifier: impl Into<Option<Classifier>>) -> Self {
        Self { classifier: classifier.into(), ..self }
    }

    /// The descriptor. The default is Brownian.
    #[must_use]
    pub fn descriptor(self, describe: Describe) -> Self {
        Self { describe, ..self }
    }

    /// Whether the linear SVM sees each matrix's logarithm.
    #[must_use]
    pub fn tangent(self, tangent: bool) -> Self {
        Self { tangent, ..self }
    }

    /// Whether even plain Brownian matrices take the float path of the other descriptors, with its
    /// coarser scan. That is for comparing them.
    #[must_use]
    pub fn float(self, float: bool) -> Self {
        Self { float, ..self }
    }

    /// The window, with sides that are multiples of 8. The default is 64×128 for upright people
    /// of the category `person`, and otherwise follows the shape and the size of the boxes.
    #[must_use]
    pub fn window(self, window: impl Into<Option<Size>>) -> Self {
        Self { window: window.into(), ..self }
    }

    /// The layers, at least three. The default is the preset `standard`.
    #[must_use]
    pub fn layers(self, layers: LayerSet) -> Self {
        Self { layers, ..self }
    }

    /// The layers whose Brownian matrix trees see. The default is the first twelve.
    #[must_use]
    pub fn paired(self, layers: impl Into<Option<LayerSet>>) -> Self {
        Self { paired: layers.into(), ..self }
    }

    /// Whether an object's mirror image is such an object too, as it is by default.
    #[must_use]
    pub fn mirror(self, mirror: bool) -> Self {
        Self { mirror, ..self }
    }

    /// The share of the images that is not trained on, to measure the accuracy. The default is 0.2.
    #[must_use]
    pub fn holdout(self, share: f64) -> Self {
        Self { holdout: share, ..self }
    }

    /// Seeds every random choice. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the sample values that become 0 and 255 in 16-bit and float images. By default each
    /// image's range is inferred.
    #[must_use]
    pub fn sample_range(self, range: impl Into<Option<SampleRange>>) -> Self {
        Self { sample_range: range.into(), ..self }
    }

    /// Checks the settings, as [`Trainer::train`] does, before there is any data.
    pub fn check(&self) -> Result<()> {
        require!(
            (0.0..=0.9).contains(&self.holdout),
            "the share to hold out must be 0 to 0.9, not {}",
            self.holdout
        );
        self.features(self.window.unwrap_or(Size::square(32))).map(drop)
    }

    /// Trains on a data set. Images and boxes that cannot be used are reported to the observer and left out.
    ///
    /// Background comes from the negatives or, where there are none, from the labelled images.
    pub fn train(&self, dataset: &Dataset, observer: &mut dyn Observer) -> Result<Trained> {
        self.check()?;
        dataset.check_present()?;
        let TrainingPlan { recipe, mut dataset, is_upright } = self.plan(dataset, observer)?;
        let mut random = Rng::with_seed(self.seed);
        let held_out = self.hold_out(&mut dataset, &mut random);
        // Held-out images keep every box as it was labeled, so that they score as in an evaluation.
        let mut copies = held_out.as_ref().map_or(Vec::new(), |data| data.images.clone());
        let mut left_out = 0;
        for image in dataset.images.iter_mut().chain(&mut copies) {
            if is_upright {
                normalize_people(image, &recipe);
            }
            left_out += ignore_faults(image, &recipe, observer);
        }
        let gives_background =
            |index: usize| dataset.negatives.is_empty() || index >= dataset.images.len();
        let run = Run {
            engine: &self.engine,
            recipe: &recipe,
            images: dataset.all_images().into_iter().zip((0..).map(gives_background)).collect(),
            sample_range: self.sample_range,
            changes: Changes { mirror: self.mirror, recolour: dataset.is_people() },
            random,
            observer: &mut *observer,
        };
        let model = match recipe.features.finish {
            Finish::Bytes { .. } => run.train_boosted()?,
            _ => run.train_linear()?,
        };
        let detector = Detector::new(&self.engine, model.clone());
        let evaluate = |images| detector.evaluate_with(&images, self.sample_range, observer);
        let held_out = match held_out.map(evaluate).transpose() {
            // The model is still good where none of those images can be read.
            Err(Error::Invalid(why)) => {
                observer.failure(&Error::Invalid(format!(
                    "the held-out images give no accuracy: {why}"
                )));
                None
            }
            other => other?,
        };
        Ok(Trained { model, held_out, left_out })
    }

    /// Moves a share of each kind of image out of a data set: with objects, without, and negatives.
    fn hold_out(&self, dataset: &mut Dataset, random: &mut Rng) -> Option<Dataset> {
        let (mut with, mut without): (Vec<_>, Vec<_>) =
            dataset.images.iter().cloned().partition(|image| !image.boxes.is_empty());
        let mut images = take_share(&mut with, self.holdout, random);
        if images.is_empty() {
            return None;
        }
        images.extend(take_share(&mut without, self.holdout, random));
        dataset.images = [with, without].concat();
        let negatives = take_share(&mut dataset.negatives, self.holdout, random);
        Some(Dataset { category: dataset.category.clone(), images, negatives })
    }
}

/// Takes a run of neighbours, as files that are listed together are often near copies of each other.
fn take_share<T>(items: &mut Vec<T>, share: f64, random: &mut Rng) -> Vec<T> {
    let count = ((share * items.len() as f64) as usize).min(MOST_HELD_OUT);
    let start = random.usize(..=items.len() - count);
    items.drain(start..start + count).collect()
}
