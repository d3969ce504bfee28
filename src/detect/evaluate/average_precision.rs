//! COCO's average precision at an IoU of 0.5, as pycocotools computes it.

use super::matching::{
    BoxShape, ImageResult, accumulate_true_positives, compare_descending, match_detections,
};

/// Only an image's highest-scoring detections count: `maxDets` in pycocotools.
pub const MAX_DETECTIONS_PER_IMAGE: usize = 100;
/// Precision is sampled at the recalls 0, 0.01, …, 1.
const RECALL_SAMPLE_COUNT: u32 = 101;
const RECALL_STEP: f64 = 0.01;

/// Returns the mean interpolated precision over the sampled recalls. Equal scores keep the order of
/// `images`, which must have at least one object.
pub fn compute_average_precision(images: &[ImageResult]) -> f64 {
    let mut outcomes = Vec::new();
    for image in images {
        // Of two objects with the same IoU, pycocotools matches the last.
        let objects = image.objects.iter().rev().copied().collect();
        let detections = image.detections.iter().take(MAX_DETECTIONS_PER_IMAGE);
        outcomes.extend(match_detections(detections, objects, &image.ignored, BoxShape::Original));
    }
    outcomes.sort_by(|left, right| compare_descending(left.score, right.score));
    let true_positive_counts = &accumulate_true_positives(&outcomes)[1..];

    // The extra 0 is the precision at a recall that is never reached.
    let mut precisions = vec![0.0_f64; outcomes.len() + 1];
    for (index, &count) in true_positive_counts.iter().enumerate().rev() {
        precisions[index] = precisions[index + 1].max(count as f64 / (index + 1) as f64);
    }

    let object_count: usize = images.iter().map(|image| image.objects.len()).sum();
    let sample_precision = |sample: u32| {
        let recall = f64::from(sample) * RECALL_STEP;
        let is_below = |&count: &usize| (count as f64 / object_count as f64) < recall;
        precisions[true_positive_counts.partition_point(is_below)]
    };
    (0..RECALL_SAMPLE_COUNT).map(sample_precision).sum::<f64>() / f64::from(RECALL_SAMPLE_COUNT)
}
