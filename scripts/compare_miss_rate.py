"""Compare `eval`'s miss rates with those of oracle_miss_rate.py.

Usage: python scripts/compare_miss_rate.py [COCO.json...] [--brownian target/release/brownian]

The generated cases need no data. Each COCO file, of one category, adds the output of `detect --format coco` on it.
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from common import Command, agrees
from detection_cases import Case, iterate_cases, parse_arguments
from oracle_miss_rate import ImageResult, compute_log_average, compute_miss_rates

TOLERANCE = 1e-12

Entries = list[dict[str, Any]]


def group_by_image(entries: Entries) -> dict[int, Entries]:
    groups: dict[int, Entries] = defaultdict(list)
    for entry in entries:
        groups[entry["image_id"]].append(entry)
    return groups


def stack_boxes(entries: Entries) -> np.ndarray:
    return np.array([entry["bbox"] for entry in entries], dtype=float).reshape(-1, 4)


def compute_expected_miss_rates(case: Case) -> np.ndarray:
    coco = json.loads(case.labels.read_text())
    objects = group_by_image([entry for entry in coco["annotations"] if not entry.get("iscrowd")])
    crowds = group_by_image([entry for entry in coco["annotations"] if entry.get("iscrowd")])
    results = group_by_image(json.loads(case.results.read_text()))
    images = [
        ImageResult(
            objects=stack_boxes(objects[image_id]),
            crowds=stack_boxes(crowds[image_id]),
            detections=stack_boxes(results[image_id]),
            scores=np.array([result["score"] for result in results[image_id]]),
        )
        for image_id in (image["id"] for image in coco["images"])
    ]
    return compute_miss_rates(images, coco["categories"][0]["name"])


def main() -> None:
    arguments = parse_arguments(__doc__)
    agreements = []
    with tempfile.TemporaryDirectory() as directory:
        command = Command(arguments.brownian, Path(directory))
        for case in iterate_cases(command, arguments.datasets):
            actual = case.evaluate(command)
            expected = compute_expected_miss_rates(case)
            log_average = compute_log_average(expected)
            errors = {
                "nine rates": np.abs(actual["miss_rates"] - expected).max(),
                "log-average": abs(actual["log_average_miss_rate"] - log_average),
            }
            title = f"{case.name}, beside the oracle's miss rate of {log_average:.4f}"
            agreements.append(agrees(title, errors, TOLERANCE))
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
