//! One training run's passes over its images.

use fastrand::Rng;

use super::augment::Changes;
use super::positives::{Jitter, Positive};
use super::scene::{Extract, Scene};
use crate::detect::LabelledImage;
use crate::detect::recipe::Recipe;
use crate::error::require;
use crate::io::SampleRange;
use crate::plan::Scorer;
use crate::{Engine, Observer, Result, progress};

/// A round of mining takes in at least this many images, if there are so many.
const FEWEST_IMAGES: f64 = 200.0;

pub struct Run<'a> {
    pub engine: &'a Engine,
    pub recipe: &'a Recipe,
    /// Each image that is still in use, and whether it gives background.
    pub images: Vec<(LabelledImage, bool)>,
    pub sample_range: Option<SampleRange>,
    pub changes: Changes,
    pub random: Rng,
    pub observer: &'a mut dyn Observer,
}

impl Run<'_> {
    pub fn objects(&self) -> usize {
        self.images.iter().map(|(image, _)| image.boxes.len()).sum()
    }

    /// About `count` views of the objects.
    pub fn positives<T: Send>(
        &mut self,
        extract: &Extract<'_, T>,
        count: usize,
        jitter: Jitter,
    ) -> Result<Vec<Positive<T>>> {
        let (views, mut all) = (count as f64 / self.objects().max(1) as f64, Vec::new());
        self.visit(
            "sampling objects",
            extract,
            |labels| !labels.boxes.is_empty(),
            |scene, random| scene.positives(views, jitter, random),
            |found, _| all.extend(found),
        )?;
        require!(!all.is_empty(), "none of the boxes can be used");
        Ok(all)
    }

    /// About `count` windows that are not objects.
    pub fn random_negatives<T: Send>(
        &mut self,
        extract: &Extract<'_, T>,
        count: usize,
    ) -> Result<Vec<Vec<T>>> {
        let share = (2.0 * FEWEST_IMAGES / self.images.len() as f64).min(1.0);
        let (each, mut lots, mut all) =
            (count as f64 / share / self.images.len() as f64, self.random.fork(), Vec::new());
        self.visit(
            "sampling background",
            extract,
            |_| lots.f64() < share,
            |scene, random| {
                scene.vary(random);
                scene.random_negatives((each + random.f64()) as usize, random)
            },
            |found, _| all.extend(found),
        )?;
        require!(
            !all.is_empty(),
            "no image has room for a window of background; give a folder of negatives"
        );
        Ok(all)
    }

    /// Up to `count` of the windows that fool a classifier, from a share of the images.
    pub fn hard_negatives<T: Send>(
        &mut self,
        phase: &str,
        extract: &Extract<'_, T>,
        scorer: &Scorer,
        (count, share): (usize, f64),
    ) -> Result<Vec<Vec<T>>> {
        let share = share.max(FEWEST_IMAGES / self.images.len() as f64).min(1.0);
        let (mut lots, visited) = (self.random.fork(), share * self.images.len() as f64);
        let each = ((2.0 * count as f64 / visited).ceil() as usize).min(500);
        let (mut kept, mut seen) = (Vec::new(), 0);
        self.visit(
            phase,
            extract,
            |_| lots.f64() < share,
            |scene, random| {
                scene.vary(random);
                scene.hard_negatives(scorer, each, random)
            },
            |found, random| {
                // A reservoir: each negative is as likely to stay as any other.
                for sample in found {
                    seen += 1;
                    if kept.len() < count {
                        kept.push(sample);
                    } else if let Some(place) = kept.get_mut(random.usize(..seen)) {
                        *place = sample;
                    }
                }
            },
        )?;
        Ok(kept)
    }

    /// Takes samples from the wanted images on all the threads, and hands them over in order.
    /// An image that cannot be read is reported, and dropped for the rest of the run.
    fn visit<T, R: Send>(
        &mut self,
        phase: &str,
        extract: &Extract<'_, T>,
        mut wanted: impl FnMut(&LabelledImage) -> bool,
        sample: impl Fn(&mut Scene<'_, T>, &mut Rng) -> Result<R> + Sync,
        mut take: impl FnMut(R, &mut Rng),
    ) -> Result<()> {
        let Self { engine, recipe, images, sample_range, changes, random, observer } = self;
        let (seed, mut unreadable) = (random.u64(..), Vec::new());
        engine.map_photos(
            images.iter().enumerate().filter(|(_, (labels, _))| wanted(labels)),
            |(_, (labels, _))| labels.pixels(),
            |(index, &(ref labels, gives_background))| {
                let sampled = labels.open(*sample_range).map(|pixels| {
                    let mut scene = Scene {
                        engine,
                        recipe,
                        extract,
                        changes: *changes,
                        labels: labels.clone(),
                        pixels,
                        gives_background,
                    };
                    sample(&mut scene, &mut Rng::with_seed(seed.wrapping_add(index as u64)).fork())
                        .map_err(|cause| cause.blame(&labels.path))
                });
                (index, sampled)
            },
            |(index, sampled)| {
                match sampled {
                    Ok(samples) => take(samples?, random),
                    Err(why) => {
                        observer.failure(&why);
                        unreadable.push(index);
                    }
                }
                progress::report(*observer, phase, index + 1, images.len())
            },
        )?;
        for index in unreadable.into_iter().rev() {
            images.remove(index);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;
    use crate::detect::Trainer;
    use crate::plan::Weights;
    use crate::{Backend, Rect, Size};

    #[test]
    fn a_pass_keeps_as_many_samples_as_it_was_asked_for_however_many_images_offer_them() {
        let (folder, engine) = (tempfile::tempdir().unwrap(), Engine::new(Backend::Cpu).unwrap());
        let path = folder.path().join("image.png");
        crate::io::save_png(&path, &RgbImage::new(40, 20)).unwrap();
        let trainer = Trainer::new(&engine).classifier(crate::detect::Classifier::Linear);
        let features = trainer.layers("rgb".parse().unwrap()).features(Size::square(24)).unwrap();
        let recipe = Recipe { category: "".into(), features, object: [18.0; 2], min_height: 18.0 };
        let boxes = vec![Rect::new(0.0, 0.0, 18.0, 18.0); 5];
        let mut run = Run {
            engine: &engine,
            recipe: &recipe,
            images: vec![(LabelledImage { path, boxes, ..LabelledImage::default() }, true); 500],
            sample_range: None,
            changes: Changes { mirror: true, recolour: false },
            random: Rng::with_seed(0),
            observer: &mut (),
        };
        let extract: &Extract<'_, ()> = &|_, plan| Ok(vec![Vec::new(); plan.levels.len()]);
        let fooled = Scorer::Linear(Weights::new(ndarray::Array3::zeros((2, 2, 6)).view(), 0));
        let kept = [
            run.positives(extract, 50, Jitter::NONE).unwrap().len(),
            run.random_negatives(extract, 50).unwrap().len(),
            run.hard_negatives("", extract, &fooled, (50, 0.1)).unwrap().len(),
        ];
        assert!(kept.iter().all(|count| (25..=75).contains(count)), "{kept:?}");
    }
}
