"""Miss rate against false positives per image in float64 NumPy, as docs/detection.md defines it.

The protocol is that of Dollár et al. (PAMI 2012). Boxes are rows of x, y, width and height.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MIN_OVERLAP = 0.5
PEDESTRIAN_ASPECT = 0.41
PEDESTRIAN_MIN_HEIGHT = 50
HEIGHT_TOLERANCE = 1.25
REFERENCE_FPPI = np.logspace(-2, 0, 9)


@dataclass
class ImageResult:
    """The labels and the detections of one image."""

    objects: np.ndarray
    crowds: np.ndarray
    detections: np.ndarray
    scores: np.ndarray


def compute_areas(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(boxes[:, 2] * boxes[:, 3])


def compute_intersections(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the intersection area of each box of `left` with each box of `right`."""
    starts = np.maximum(left[:, None, :2], right[:, :2])
    ends = np.minimum(left[:, None, :2] + left[:, None, 2:], right[:, :2] + right[:, 2:])
    return np.asarray(np.maximum(ends - starts, 0).prod(axis=-1))


def compute_ious(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    intersections = compute_intersections(left, right)
    return np.asarray(intersections / (compute_areas(left)[:, None] + compute_areas(right) - intersections))


def standardize_widths(boxes: np.ndarray) -> np.ndarray:
    """Return `boxes` with the same centers and heights, and a pedestrian's aspect ratio."""
    x, y, width, height = boxes.T
    standard_width = PEDESTRIAN_ASPECT * height
    return np.stack([x + (width - standard_width) / 2, y, standard_width, height], axis=1)


def is_upright(boxes: np.ndarray) -> np.ndarray:
    return np.asarray(boxes[:, 2] < boxes[:, 3])


def are_pedestrians(images: Sequence[ImageResult], category: str) -> bool:
    """Return whether the objects are people, of whom at least half are upright and one of those is tall enough."""
    objects = np.concatenate([image.objects for image in images])
    upright = is_upright(objects)
    has_tall_person = (objects[upright, 3] >= PEDESTRIAN_MIN_HEIGHT).any()
    return bool(category.lower() == "person" and upright.mean() >= 0.5 and has_tall_person)


def classify_detections(image: ImageResult, has_pedestrians: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the scores of the true positives, those of the false positives, and the number of objects to find."""
    min_height = PEDESTRIAN_MIN_HEIGHT if has_pedestrians else 0
    is_scored = image.detections[:, 3] >= min_height / HEIGHT_TOLERANCE
    detections = image.detections[is_scored]
    scores = image.scores[is_scored]

    objects = image.objects
    ious = compute_ious(detections, objects)
    if has_pedestrians:
        upright = is_upright(objects)
        detections = standardize_widths(detections)
        objects = np.where(upright[:, None], standardize_widths(objects), objects)
        ious = np.where(upright, compute_ious(detections, objects), ious)

    is_small = objects[:, 3] < min_height
    ious[:, is_small] = 0
    ignored_regions = np.concatenate([image.crowds, objects[is_small]])
    covered_fractions = compute_intersections(detections, ignored_regions) / compute_areas(detections)[:, None]
    is_ignored = (covered_fractions >= MIN_OVERLAP).any(axis=1)

    is_matched = np.zeros(len(detections), dtype=bool)
    for index in np.argsort(-scores, kind="stable"):
        if ious[index].max(initial=0) >= MIN_OVERLAP:
            is_matched[index] = True
            ious[:, ious[index].argmax()] = 0
    return scores[is_matched], scores[~is_matched & ~is_ignored], int((~is_small).sum())


def compute_miss_rates(images: Sequence[ImageResult], category: str = "person") -> np.ndarray:
    """Return the miss rate at each of `REFERENCE_FPPI`."""
    has_pedestrians = are_pedestrians(images, category)
    true_scores, false_scores, object_counts = zip(
        *(classify_detections(image, has_pedestrians) for image in images), strict=True
    )
    # An FPPI allows the first few false positives. A true positive counts if it outscores the next one.
    descending_false_scores = np.sort(np.concatenate(false_scores))[::-1]
    fppi = np.arange(1, len(descending_false_scores) + 1) / len(images)
    allowed_counts = (fppi <= REFERENCE_FPPI[:, None]).sum(axis=1)
    thresholds = np.append(descending_false_scores, -np.inf)[allowed_counts]
    true_positive_counts = (np.concatenate(true_scores) > thresholds[:, None]).sum(axis=1)
    return np.asarray(1 - true_positive_counts / sum(object_counts))


def compute_log_average(miss_rates: np.ndarray) -> float:
    """Return the geometric mean of `miss_rates`, each taken as at least 1e-10."""
    return float(np.exp(np.mean(np.log(miss_rates.clip(min=1e-10)))))
