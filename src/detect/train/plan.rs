//! What a trainer's settings and a data set's boxes make: the recipe, and the images to learn from.

use super::{Classifier, Describe, Trainer};
use crate::detect::dataset::PERSON_ASPECT;
use crate::detect::recipe::{PATCH, Recipe, STRIDE, check_features};
use crate::detect::{Dataset, LabelledImage};
use crate::error::require;
use crate::plan::{Features, Finish};
use crate::quantile::{median, quantile};
use crate::{Descriptor, Error, ImageView, LayerSet, Observer, Rect, Result, Size, hog, progress};

/// The layers that trees pair by default. The time grows with their square.
const PAIRED: usize = 12;
/// The median width over height of people who stand.
const UPRIGHT: std::ops::Range<f64> = 0.25..0.6;
const PEOPLE_WINDOW: Size = Size::new(64, 128);
/// The share of the window that the object fills, along its tighter axis.
const FILL: f64 = 0.75;

/// What a training run learns from.
pub(super) struct TrainingPlan {
    pub recipe: Recipe,
    /// The data set with its images' sizes. Its boxes are as they were labeled.
    pub dataset: Dataset,
    /// Whether the objects are upright people, whose boxes [`normalize_people`] gives one shape.
    pub is_upright: bool,
}

impl Trainer {
    /// The features of a window of this size.
    pub(super) fn features(&self, window: Size) -> Result<Features> {
        let (mut layers, describe) = (self.layers.clone(), self.describe);
        let needs_floats =
            self.float || self.tangent || !matches!(describe, Describe::Brownian | Describe::Sums);
        let has_position = layers.iter().any(|layer| layer.is_position());
        let suits_trees = describe == Describe::Sums || !(needs_floats || has_position);
        let classifier = self.classifier.unwrap_or(if suits_trees {
            Classifier::Boosted
        } else {
            Classifier::Linear
        });
        require!(
            self.paired.is_none()
                || (classifier, describe) == (Classifier::Boosted, Describe::Brownian),
            "only boosted trees over Brownian entries pair some of their layers"
        );
        let matrix = |descriptor| Finish::Matrix { descriptor, tangent: self.tangent };
        let finish = match (classifier, describe) {
            (Classifier::Boosted, _) if needs_floats => {
                return Err(Error::Invalid("boosted trees take Brownian entries or sums, in integers; use the linear classifier".into()));
            }
            (Classifier::Boosted, Describe::Sums) => Finish::Bytes { paired: 0 },
            (Classifier::Boosted, _) => {
                let paired =
                    self.paired.as_deref().unwrap_or(&layers[..layers.len().min(PAIRED)]).to_vec();
                let others = layers.iter().filter(|layer| !paired.contains(layer));
                layers = LayerSet::new(Vec::from_iter(paired.iter().chain(others).copied()))?;
                Finish::Bytes { paired: paired.len() }
            }
            (_, Describe::Sums) => {
                return Err(Error::Invalid("plain sums are for the boosted classifier".into()));
            }
            (_, Describe::Hog) => {
                require!(!self.tangent, "HOG is no matrix, so it has no tangent");
                require!(layers == LayerSet::default(), "HOG has its own layers");
                layers = LayerSet::new(hog::LAYERS)?;
                Finish::Hog
            }
            (_, Describe::Brownian) if !needs_floats && !has_position => Finish::Shares,
            (_, Describe::Brownian) => matrix(Descriptor::Brownian),
            (_, Describe::Covariance) => matrix(Descriptor::Covariance),
            (_, Describe::Correlation) => matrix(Descriptor::Correlation),
        };
        let features = Features { layers, window, patch: PATCH, stride: STRIDE, finish };
        check_features(&features)?;
        Ok(features)
    }

    /// Measures the images of `dataset`, and derives the recipe from its boxes.
    pub(super) fn plan(
        &self,
        dataset: &Dataset,
        observer: &mut dyn Observer,
    ) -> Result<TrainingPlan> {
        let mut dataset = dataset.clone();
        self.measure(&mut dataset.images, observer)?;
        let given = dataset.images.iter().flat_map(|image| &image.boxes);
        let given = Vec::from_iter(given.filter(|bbox| has_area(**bbox)));
        require!(
            !given.is_empty(),
            "there is no box of the category `{}` to train on",
            dataset.category
        );
        let typical = median(given.iter().map(|bbox| bbox.width / bbox.height));
        // People who are seen from above, or whose heads are labelled, are objects like any other.
        let upright = dataset.is_people() && UPRIGHT.contains(&typical);
        let (aspect, window) = if upright {
            (PERSON_ASPECT, PEOPLE_WINDOW)
        } else {
            (
                typical,
                window_for(typical, quantile(given.iter().map(|bbox| bbox.area().sqrt()), 0.25)),
            )
        };
        let window = self.window.unwrap_or(window);
        let height = FILL * (window.height as f64).min(window.width as f64 / aspect);
        let (category, features) = (dataset.category.clone(), self.features(window)?);
        let mut recipe =
            Recipe { category, features, object: [aspect * height, height], min_height: height };
        recipe.check()?;

        let mut heights = Vec::new();
        for LabelledImage { boxes, size, .. } in &dataset.images {
            for &bbox in boxes.iter().filter(|bbox| fault(**bbox, *size, &recipe).is_none()) {
                let bbox = if upright { bbox.with_aspect(aspect) } else { bbox };
                heights.push(recipe.shaped(bbox).height);
            }
        }
        require!(
            !heights.is_empty(),
            "none of the boxes can be used: they are too small for a window of {window}, or lie outside their images"
        );
        let small = quantile(heights.into_iter(), 0.05);
        // Within an octave of the window's own size, scanning at that size needs no resizing.
        if !(height..2.0 * height).contains(&small) {
            recipe.min_height = (0.9 * small).max(recipe.smallest_height());
        }
        Ok(TrainingPlan { recipe, dataset, is_upright: upright })
    }

    /// Reads the images whose sizes are not listed. Those that cannot be read are reported later.
    fn measure(&self, images: &mut [LabelledImage], observer: &mut dyn Observer) -> Result<()> {
        let unknown = Vec::from_iter(images.iter_mut().filter(|image| image.size.is_none()));
        let total = unknown.len();
        self.engine.map_photos(
            unknown.into_iter().zip(1..),
            |(image, _)| image.pixels(),
            |(image, done)| {
                image.size = image
                    .open(self.sample_range)
                    .ok()
                    .map(|pixels| ImageView::from(&pixels).size());
                done
            },
            |done| progress::report(observer, "measuring images", done, total),
        )
    }
}

/// Gives each usable box of `image` the standard aspect ratio, as a person's width depends on their pose.
pub fn normalize_people(image: &mut LabelledImage, recipe: &Recipe) {
    for bbox in &mut image.boxes {
        if fault(*bbox, image.size, recipe).is_none() {
            *bbox = bbox.with_aspect(PERSON_ASPECT);
        }
    }
}

/// Ignores the boxes that would teach the wrong thing, and counts them. The observer hears of each.
pub fn ignore_faults(
    image: &mut LabelledImage,
    recipe: &Recipe,
    observer: &mut dyn Observer,
) -> usize {
    let (given, LabelledImage { path, size, boxes, ignored, .. }) = (image.boxes.len(), image);
    boxes.retain(|&bbox| {
        let Some(fault) = fault(bbox, *size, recipe) else { return true };
        let cause = format!("the box {:?} is {fault}, and is left out", <[f64; 4]>::from(bbox));
        observer.warning(&Error::file(path, cause));
        ignored.extend(has_area(bbox).then_some(bbox));
        false
    });
    given - boxes.len()
}

fn has_area(bbox: Rect) -> bool {
    <[f64; 4]>::from(bbox).iter().all(|value| value.is_finite())
        && bbox.width.min(bbox.height) > 0.0
}

/// A window of the objects' shape, with up to 6,400 pixels, and fewer for objects whose `side` is small.
fn window_for(aspect: f64, side: f64) -> Size {
    let mean = (side / FILL).clamp(32.0, 80.0);
    let side = |pixels: f64| {
        ((pixels / STRIDE as f64).round() as usize * STRIDE).clamp(PATCH + STRIDE, 256)
    };
    Size::new(side(mean * aspect.sqrt()), side(mean / aspect.sqrt()))
}

/// Why a box would teach the wrong thing, if it would.
fn fault(bbox: Rect, image: Option<Size>, recipe: &Recipe) -> Option<&'static str> {
    if !has_area(bbox) {
        Some("empty or not finite")
    } else if bbox.height < recipe.object[1] / 4.0 {
        Some("under a quarter of the height that the window is made for")
    } else if !(1.0 / 3.0..=3.0).contains(&(bbox.width / bbox.height / recipe.aspect())) {
        Some("of another shape than the window's object")
    } else if image.is_some_and(|size| bbox.share_inside(size.into()) < 0.5) {
        Some("mostly outside the image")
    } else {
        None
    }
}
