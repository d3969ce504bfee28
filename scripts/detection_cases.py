"""Labels and detections for comparing `eval` with other scorers: generated, or the built-in model's on a data set."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import Command

IMAGE_SIZE = 1000
CATEGORY_ID = 1


class Scenario(NamedTuple):
    """The distribution of a generated case's boxes."""

    category: str = "person"
    aspects: tuple[float, float] = (0.25, 0.6)
    heights: tuple[float, float] = (20, 200)
    image_count: int = 100
    max_objects: int = 4
    max_crowds: int = 0
    max_false_positives: int = 3
    score_decimals: int = 5
    wide_fraction: float = 0.0


SCENARIOS = {
    "pedestrians": Scenario(),
    "wide people": Scenario(aspects=(2, 5), heights=(20, 80)),
    "upright and wide people": Scenario(wide_fraction=0.3),
    "small people": Scenario(heights=(12, 45)),
    "other objects": Scenario(category="sign", aspects=(0.3, 3), heights=(8, 100)),
    "crowds": Scenario(max_crowds=3),
    "tied scores": Scenario(score_decimals=0),
    "many detections": Scenario(image_count=6, max_objects=150, max_false_positives=300),
    "few objects": Scenario(image_count=3),
}


@dataclass
class Case:
    """A COCO annotation file of one category, and a COCO results file."""

    name: str
    labels: Path
    results: Path

    def evaluate(self, command: Command) -> dict[str, Any]:
        """Return the output of `eval --json`."""
        return dict(json.loads(command.text("eval", "--boxes", self.labels, "--detections", self.results, "--json")))


def generate_boxes(random: np.random.Generator, scenario: Scenario, count: int) -> np.ndarray:
    min_height, max_height = scenario.heights
    heights = min_height * (max_height / min_height) ** random.random(count)
    sizes = np.stack([heights * random.uniform(*scenario.aspects, count), heights], axis=1)
    sizes = np.where(random.random((count, 1)) < scenario.wide_fraction, sizes[:, ::-1], sizes)
    # Integer coordinates put some heights and overlaps exactly on their thresholds.
    return np.concatenate([random.random((count, 2)) * (IMAGE_SIZE - sizes), sizes], axis=1).round()


def generate_case(name: str, scenario: Scenario, directory: Path, seed: int) -> Case:
    random = np.random.default_rng(seed)
    crowd_scenario = Scenario(aspects=(1, 2), heights=(150, 400))
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    results: list[dict[str, Any]] = []
    # The IDs are not in the file's order, which matters for equal scores.
    for image_id in random.permutation(scenario.image_count).tolist():
        images.append({"id": image_id, "file_name": f"{image_id}.png", "width": IMAGE_SIZE, "height": IMAGE_SIZE})
        ids = {"image_id": image_id, "category_id": CATEGORY_ID}
        objects = generate_boxes(random, scenario, int(random.integers(1, scenario.max_objects + 1)))
        crowds = generate_boxes(random, crowd_scenario, int(random.integers(scenario.max_crowds + 1)))
        for is_crowd, boxes in enumerate([objects, crowds]):
            for box in boxes.tolist():
                annotations.append({**ids, "id": len(annotations) + 1, "bbox": box, "iscrowd": is_crowd})

        near = objects.repeat(random.choice([0, 1, 2], len(objects), p=[0.1, 0.8, 0.1]), axis=0)
        near += (random.uniform(-0.2, 0.2, near.shape) * np.tile(near[:, 2:], 2)).round()
        far = generate_boxes(random, scenario, int(random.integers(scenario.max_false_positives + 1)))
        for mean_score, boxes in [(1, near), (-1, far)]:
            for box in boxes.tolist():
                results.append({**ids, "bbox": box, "score": round(random.normal(mean_score), scenario.score_decimals)})

    case = Case(name, directory / f"labels-{seed}.json", directory / f"results-{seed}.json")
    categories = [{"id": CATEGORY_ID, "name": scenario.category}]
    case.labels.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    case.results.write_text(json.dumps(results))
    return case


def detect_case(command: Command, labels: Path) -> Case:
    """Run the built-in model, with no threshold, on the images of the COCO file `labels`."""
    images = [labels.parent / image["file_name"] for image in json.loads(labels.read_text())["images"]]
    results = command.folder / "detections.json"
    results.write_text(command.text("detect", *images, "--threshold=-inf", "--format=coco", "--ids", labels))
    return Case(str(labels), labels, results)


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", nargs="*", type=Path, metavar="COCO.json")
    parser.add_argument("--brownian", default="target/release/brownian")
    return parser.parse_args()


def iterate_cases(command: Command, datasets: list[Path]) -> Iterator[Case]:
    """Yield a case for each of `SCENARIOS`, and then for each of `datasets`."""
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        yield generate_case(name, scenario, command.folder, seed)
    for labels in datasets:
        yield detect_case(command, labels)
