"""Compare `eval`'s average precision with pycocotools' AP50.

Usage: python scripts/compare_with_pycocotools.py [COCO.json...] [--brownian target/release/brownian]

The generated cases need no data. Each COCO file, of one category, adds the output of `detect --format coco` on it.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

from common import Command, agrees
from detection_cases import Case, iterate_cases, parse_arguments
from pycocotools.coco import COCO  # type: ignore[import-untyped]
from pycocotools.cocoeval import COCOeval  # type: ignore[import-untyped]

TOLERANCE = 1e-6


def compute_ap50(case: Case) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO(case.labels)
        # pycocotools needs both fields, which `eval` does not.
        for annotation in labels.anns.values():
            annotation.setdefault("area", annotation["bbox"][2] * annotation["bbox"][3])
            annotation.setdefault("iscrowd", 0)
        scorer = COCOeval(labels, labels.loadRes(str(case.results)), "bbox")
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    return float(scorer.stats[1])


def main() -> None:
    arguments = parse_arguments(__doc__)
    agreements = []
    with tempfile.TemporaryDirectory() as directory:
        command = Command(arguments.brownian, Path(directory))
        for case in iterate_cases(command, arguments.datasets):
            expected = compute_ap50(case)
            errors = {"error": abs(case.evaluate(command)["average_precision"] - expected)}
            agreements.append(agrees(f"{case.name}, beside pycocotools' AP50 of {expected:.4f}", errors, TOLERANCE))
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
