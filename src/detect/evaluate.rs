//! Scores detections against a data set: Dollár's miss rates and COCO's average precision.

mod average_precision;
mod matching;
mod miss_rate;

use std::path::Path;

use serde::Serialize;

use self::average_precision::{MAX_DETECTIONS_PER_IMAGE, compute_average_precision};
use self::matching::{ImageResult, compare_descending};
use self::miss_rate::{DetCurve, Protocol, compute_log_average};
use super::{Dataset, Detection, Detector, LabelledImage};
use crate::error::require;
use crate::io::coco::check_size;
use crate::io::{Frame, ImageIndex, SampleRange, decode_path};
use crate::{Error, ImageView, Observer, Result, Size, progress};

/// How well detections match a data set. Rates are fractions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The geometric mean of [`Evaluation::miss_rates`]. Lower is better.
    pub log_average_miss_rate: f64,
    /// The miss rate at one false positive per image.
    pub miss_rate_at_1_fppi: f64,
    /// COCO's AP50: the mean interpolated precision at 101 recalls, at an IoU of 0.5. It takes every
    /// box as it is, and the 100 highest-scoring detections of each image.
    pub average_precision: f64,
    /// The miss rates at nine rates from 0.01 to 1 false positives per image, evenly spaced in their logarithm.
    pub miss_rates: [f64; 9],
    /// The miss rate at the default threshold, 0.
    pub miss_rate_at_0: f64,
    /// The false positives per image at the default threshold, 0.
    pub fppi_at_0: f64,
    /// The images that were scored.
    pub images: usize,
    /// The images that could not be read, or had another size than their boxes assume. With any,
    /// the scores are not the whole data set's.
    pub images_left_out: usize,
    /// The number of objects that the miss rates count.
    pub objects: usize,
    /// The number of objects under [`Evaluation::min_height`], which only the average precision counts.
    pub small_objects: usize,
    /// The height in pixels from which the miss rates count an object: 50 for pedestrians, else 0.
    pub min_height: f64,
    /// The DET curve, as `[false positives per image, miss rate]`: where it starts, each step down,
    /// and where it ends. A miss rate holds until the next point.
    #[serde(skip)]
    pub curve: Vec<[f64; 2]>,
}

/// Collects the detections of one image at a time, and scores them.
///
/// The miss rates follow Dollár's pedestrian protocol if the category is `person`, at least half the
/// boxes are upright (taller than wide), and one of those is at least 50 pixels tall. Shorter people
/// are then ignored, detections under 40 pixels are discarded, and an upright person is matched with
/// both boxes at a width of 0.41 of their height. None of this affects the average precision.
#[derive(Clone, Debug)]
pub struct Evaluator {
    people: bool,
    images: Vec<ImageResult>,
    images_left_out: usize,
}

impl Evaluator {
    /// An evaluator for a data set's category.
    pub fn new(dataset: &Dataset) -> Self {
        Self { people: dataset.is_people(), images: Vec::new(), images_left_out: 0 }
    }

    /// Adds the `detections` of one image. For the average precision, equal scores rank in the order
    /// in which they are added.
    pub fn add(&mut self, image: &LabelledImage, detections: &[Detection]) {
        let mut detections = detections.to_vec();
        detections.sort_by(|left, right| compare_descending(left.score, right.score));
        self.images.push(ImageResult {
            objects: image.boxes.clone(),
            ignored: image.ignored.clone(),
            detections,
        });
    }

    fn leave_out(&mut self, why: &Error, observer: &mut dyn Observer) {
        self.images_left_out += 1;
        observer.failure(why);
    }

    /// Warns if no detector could reach an average precision of 1 on the images so far.
    fn warn_of_dense_images(&self, observer: &mut dyn Observer) {
        let is_dense = |image: &&ImageResult| image.objects.len() > MAX_DETECTIONS_PER_IMAGE;
        let dense_count = self.images.iter().filter(is_dense).count();
        if dense_count > 0 {
            observer.warning(&Error::Invalid(format!(
                "{dense_count} images have more than {MAX_DETECTIONS_PER_IMAGE} objects, and COCO's \
                 average precision counts only that many detections per image; the miss rates count all"
            )));
        }
    }

    /// Computes the scores of all the images that were added.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Invalid`] if the images have no object.
    pub fn finish(self) -> Result<Evaluation> {
        let object_count: usize = self.images.iter().map(|image| image.objects.len()).sum();
        require!(
            object_count > 0,
            "the {} images that could be scored have no box to find, so there is no miss rate",
            self.images.len()
        );
        let protocol =
            if self.people { Protocol::for_people(&self.images) } else { Protocol::OBJECTS };
        let curve = DetCurve::new(&self.images, protocol);
        let miss_rates = curve.sample_miss_rates();
        let [fppi_at_0, miss_rate_at_0] = curve.point_at_threshold(0.0);
        Ok(Evaluation {
            log_average_miss_rate: compute_log_average(&miss_rates),
            miss_rate_at_1_fppi: miss_rates[8],
            average_precision: compute_average_precision(&self.images),
            miss_rates,
            miss_rate_at_0,
            fppi_at_0,
            images: self.images.len(),
            images_left_out: self.images_left_out,
            objects: curve.object_count,
            small_objects: object_count - curve.object_count,
            min_height: protocol.min_height,
            curve: curve.collect_corners(),
        })
    }
}

impl Detector {
    /// Scans a data set, with no threshold, and scores the result.
    ///
    /// The observer hears of each image that fails. One that cannot be read is left out. One that is
    /// too large to scan is the detector's own failure, so its objects count as missed.
    pub fn evaluate(&self, dataset: &Dataset, observer: &mut dyn Observer) -> Result<Evaluation> {
        self.evaluate_with(dataset, None, observer)
    }

    /// Scores the detector on `dataset` as [`Detector::evaluate`] does, mapping 16-bit and float images
    /// by `sample_range`. With `None`, each image's range is inferred.
    ///
    /// # Errors
    ///
    /// Returns an error if the detector's settings are invalid, if no readable image has an object,
    /// or if the backend fails.
    pub fn evaluate_with(
        &self,
        dataset: &Dataset,
        sample_range: Option<SampleRange>,
        observer: &mut dyn Observer,
    ) -> Result<Evaluation> {
        self.check()?;
        dataset.check_present()?;
        let (detector, images) = (self.clone().threshold(f32::NEG_INFINITY), dataset.all_images());
        let mut evaluator = Evaluator::new(dataset);
        self.engine().map_photos(
            images.iter().enumerate(),
            |(_, image)| image.pixels(),
            |(index, image)| {
                let scan = |pixels: &_| (ImageView::from(pixels).size(), detector.detect(pixels));
                (index, image.open(sample_range).map(|pixels| scan(&pixels)))
            },
            |(index, scanned)| {
                let image = &images[index];
                match scanned {
                    Ok((size, found)) => {
                        let found = found.or_else(|cause| match cause {
                            Error::Invalid(_)
                            | Error::TooLarge { .. }
                            | Error::OutOfMemory { .. } => {
                                let cause = format!("its objects count as missed: {cause}");
                                observer.failure(&Error::file(&image.path, cause));
                                Ok(Vec::new())
                            }
                            _ => Err(cause),
                        })?;
                        evaluator.add(&image.clone().within(size, observer), &found);
                    }
                    Err(why) => evaluator.leave_out(&why, observer),
                }
                progress::report(observer, "scanning", index + 1, images.len())
            },
        )?;
        evaluator.warn_of_dense_images(observer);
        evaluator.finish()
    }
}

impl Dataset {
    /// Scores detections that were made elsewhere.
    ///
    /// A frame belongs to the image that is the same file or, failing that, whose path ends most like
    /// its source. An image with no frame counts as one where nothing was found. One whose frame has
    /// another size than its boxes assume is reported as a failure, and left out.
    pub fn evaluate(&self, frames: &[Frame], observer: &mut dyn Observer) -> Result<Evaluation> {
        let images = self.all_images();
        let index = ImageIndex::new(self.paths().map(Path::to_owned).collect());
        let mut found: Vec<Option<&Frame>> = vec![None; images.len()];
        for frame in frames {
            if let Some(place) = index.by_path(&decode_path(&frame.source))? {
                require!(
                    found[place].replace(frame).is_none(),
                    "{} has more than one line",
                    images[place].path.display()
                );
            }
        }

        let matched = found.iter().flatten().count();
        require!(matched > 0, "no line is about an image of the data set");
        for (count, what) in [
            (frames.len() - matched, "lines are about other images, and are left out"),
            (images.len() - matched, "images have no line, and count as empty"),
        ] {
            if count > 0 {
                observer.warning(&Error::Invalid(format!("{count} {what}")));
            }
        }
        let mut evaluator = Evaluator::new(self);
        for (mut image, frame) in images.into_iter().zip(found) {
            let stated = frame.map(|frame| Size::new(frame.width, frame.height));
            let stated = stated.filter(|size| size.width > 0 && size.height > 0);
            if let Some((frame, size)) = frame.zip(stated)
                && let Err(why) = check_size(Path::new(&frame.source), image.size, size)
            {
                evaluator.leave_out(&why, observer);
                continue;
            }
            // The file is needed only if nothing else tells its size, and it may well be elsewhere.
            let decoded = || Some(ImageView::from(&image.open(None).ok()?).size());
            if image.size.is_none()
                && !image.boxes.is_empty()
                && let Some(size) = stated.or_else(decoded)
            {
                image = image.within(size, observer);
            }
            evaluator.add(&image, frame.map_or(&[], |frame| &frame.detections));
        }
        evaluator.warn_of_dense_images(observer);
        evaluator.finish()
    }
}
