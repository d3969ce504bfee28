//! Greedy matching of one image's detections to its objects.

use std::cmp::Ordering;

use crate::detect::dataset::PERSON_ASPECT;
use crate::{Detection, Rect};

/// The minimum IoU of a true positive, and the minimum fraction of a detection in an ignored region.
const MIN_OVERLAP: f64 = 0.5;

/// The labels and the detections of one image.
#[derive(Clone, Debug)]
pub struct ImageResult {
    pub objects: Vec<Rect>,
    pub ignored: Vec<Rect>,
    /// Sorted by descending score. Equal scores keep their input order.
    pub detections: Vec<Detection>,
}

/// A detection that counts towards a metric.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub score: f32,
    pub is_true_positive: bool,
}

/// The shape in which boxes are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoxShape {
    /// Every box keeps its width.
    Original,
    /// An upright object, and a detection that is compared with it or with an ignored region, get
    /// the width `PERSON_ASPECT × height`.
    Pedestrian,
}

impl BoxShape {
    /// Returns `bbox` in this shape.
    pub fn apply(self, bbox: Rect) -> Rect {
        match self {
            Self::Original => bbox,
            Self::Pedestrian => bbox.with_aspect(PERSON_ASPECT),
        }
    }

    /// Returns the shape that applies to the labeled box `object`.
    pub fn for_object(self, object: Rect) -> Self {
        if is_upright(object) { self } else { Self::Original }
    }
}

/// Returns whether `bbox` is taller than it is wide.
pub fn is_upright(bbox: Rect) -> bool {
    bbox.width < bbox.height
}

/// Orders scores from highest to lowest, with -0 equal to 0.
pub fn compare_descending(left: f32, right: f32) -> Ordering {
    (right + 0.0).total_cmp(&(left + 0.0))
}

/// Assigns each of `detections`, in order, to the unmatched object with the highest IoU; for equal
/// IoUs, to the first. An unassigned detection is a false positive, unless it lies in an `ignored`
/// region, in which case it has no outcome.
pub fn match_detections<'a>(
    detections: impl IntoIterator<Item = &'a Detection>,
    mut unmatched_objects: Vec<Rect>,
    ignored: &[Rect],
    shape: BoxShape,
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for &Detection { bbox, score } in detections {
        let compute_iou = |&object: &Rect| {
            let shape = shape.for_object(object);
            shape.apply(bbox).iou(shape.apply(object))
        };
        let best_match = unmatched_objects
            .iter()
            .map(compute_iou)
            .enumerate()
            .filter(|&(_, iou)| iou >= MIN_OVERLAP)
            .min_by(|(_, left), (_, right)| right.total_cmp(left));
        let is_inside = |&region: &Rect| shape.apply(bbox).share_inside(region) >= MIN_OVERLAP;
        if let Some((index, _)) = best_match {
            unmatched_objects.remove(index);
            outcomes.push(Outcome { score, is_true_positive: true });
        } else if !ignored.iter().any(is_inside) {
            outcomes.push(Outcome { score, is_true_positive: false });
        }
    }
    outcomes
}

/// Returns the number of true positives among the first `n` of `outcomes`, for `n` from 0 to all.
pub fn accumulate_true_positives(outcomes: &[Outcome]) -> Vec<usize> {
    let mut count = 0;
    let mut counts = vec![count];
    for outcome in outcomes {
        count += usize::from(outcome.is_true_positive);
        counts.push(count);
    }
    counts
}
