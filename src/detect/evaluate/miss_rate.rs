//! Miss rate against false positives per image (FPPI), after Dollár et al. (PAMI 2012).

use super::matching::{
    BoxShape, ImageResult, Outcome, accumulate_true_positives, compare_descending, is_upright,
    match_detections,
};
use crate::Rect;

/// Expanded filtering: detections under the minimum height divided by this factor are discarded.
const HEIGHT_TOLERANCE: f64 = 1.25;
/// Keeps the logarithm of a miss rate of 0 finite.
const MIN_MISS_RATE: f64 = 1e-10;

/// Which boxes count, and in which shape.
#[derive(Clone, Copy, Debug)]
pub struct Protocol {
    /// Shorter objects are ignored regions.
    pub min_height: f64,
    shape: BoxShape,
}

impl Protocol {
    const PEDESTRIANS: Self = Self { min_height: 50.0, shape: BoxShape::Pedestrian };
    pub const OBJECTS: Self = Self { min_height: 0.0, shape: BoxShape::Original };

    /// Returns the pedestrian protocol if at least half the people in `images` are upright and one
    /// of those reaches its minimum height. Other people are scored like any object.
    pub fn for_people(images: &[ImageResult]) -> Self {
        let people = images.iter().flat_map(|image| &image.objects);
        let mut upright_people = people.clone().filter(|&&bbox| is_upright(bbox));
        let are_pedestrians = 2 * upright_people.clone().count() >= people.count()
            && upright_people.any(|bbox| bbox.height >= Self::PEDESTRIANS.min_height);
        if are_pedestrians { Self::PEDESTRIANS } else { Self::OBJECTS }
    }
}

/// The detection error tradeoff. Point `n` accepts the `n` highest-scoring detections.
pub struct DetCurve {
    /// The number of objects that reach the minimum height.
    pub object_count: usize,
    image_count: usize,
    outcomes: Vec<Outcome>,
    true_positive_counts: Vec<usize>,
}

impl DetCurve {
    pub fn new(images: &[ImageResult], protocol: Protocol) -> Self {
        let Protocol { min_height, shape } = protocol;
        let mut outcomes = Vec::new();
        let mut object_count = 0;
        for image in images {
            let (small_objects, objects): (Vec<Rect>, Vec<Rect>) =
                image.objects.iter().partition(|bbox| bbox.height < min_height);
            let mut ignored = image.ignored.clone();
            ignored.extend(small_objects.iter().map(|&bbox| shape.for_object(bbox).apply(bbox)));
            let detections = image.detections.iter().filter(|detection| {
                detection.bbox.height.max(0.0) >= min_height / HEIGHT_TOLERANCE
            });
            object_count += objects.len();
            outcomes.extend(match_detections(detections, objects, &ignored, shape));
        }
        // At equal scores the false positives come first, so that ties gain nothing.
        outcomes.sort_by(|left, right| {
            compare_descending(left.score, right.score)
                .then(left.is_true_positive.cmp(&right.is_true_positive))
        });
        let true_positive_counts = accumulate_true_positives(&outcomes);
        Self { object_count, image_count: images.len(), outcomes, true_positive_counts }
    }

    /// Returns `[FPPI, miss rate]` of the detections that score at least `threshold`.
    pub fn point_at_threshold(&self, threshold: f32) -> [f64; 2] {
        self.point(self.outcomes.partition_point(|outcome| outcome.score >= threshold))
    }

    /// Returns the miss rates at nine FPPIs from 0.01 to 1, evenly spaced in their logarithm.
    pub fn sample_miss_rates(&self) -> [f64; 9] {
        std::array::from_fn(|step| {
            let max_fppi = 10_f64.powf(step as f64 / 4.0 - 2.0);
            (0..=self.outcomes.len())
                .map(|index| self.point(index))
                .take_while(|&[fppi, _]| fppi <= max_fppi)
                .last()
                .map_or(1.0, |[_, miss_rate]| miss_rate)
        })
    }

    /// Returns the first point, each point at which the miss rate drops, and the last point.
    pub fn collect_corners(&self) -> Vec<[f64; 2]> {
        let last_index = self.outcomes.len();
        let is_corner = |&index: &usize| {
            index == 0 || index == last_index || self.outcomes[index - 1].is_true_positive
        };
        (0..=last_index).filter(is_corner).map(|index| self.point(index)).collect()
    }

    fn point(&self, index: usize) -> [f64; 2] {
        let true_positive_count = self.true_positive_counts[index];
        let fppi = (index - true_positive_count) as f64 / self.image_count as f64;
        [fppi, 1.0 - true_positive_count as f64 / self.object_count as f64]
    }
}

/// Returns the geometric mean of `miss_rates`.
pub fn compute_log_average(miss_rates: &[f64]) -> f64 {
    let log_sum: f64 = miss_rates.iter().map(|rate| rate.max(MIN_MISS_RATE).ln()).sum();
    (log_sum / miss_rates.len() as f64).exp()
}
