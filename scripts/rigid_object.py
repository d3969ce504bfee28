"""Train a detector for a drawn sign from 50 labelled photos, and score it on 200 others.

Usage: python scripts/rigid_object.py PHOTOS [--brownian BINARY] [--keep FOLDER] [-- TRAIN_OPTION...]

Each photo gets up to three signs, in perspective, under its own light, blur and compression. Unlabelled
signs of the same colours with another emblem lie among them.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

WIDTH, HEIGHT, SIDE = 640, 480, 200
CORNERS = np.array([[0, 0], [SIDE, 0], [SIDE, SIDE], [0, SIDE]], np.float32)


def sign(wanted: bool) -> np.ndarray:
    face = np.full((SIDE, SIDE, 4), (140, 70, 20, 255), np.uint8)
    white = (235, 235, 235, 255)
    cv2.rectangle(face, (12, 12), (SIDE - 12, SIDE - 12), white, 6)
    if wanted:
        cv2.putText(face, "P", (45, 165), cv2.FONT_HERSHEY_DUPLEX, 6, white, 20, cv2.LINE_AA)
    else:
        cv2.arrowedLine(face, (100, 165), (100, 40), white, 22, cv2.LINE_AA, tipLength=0.4)
    return face


def paste(photo: np.ndarray, face: np.ndarray, column: int, random: np.random.Generator) -> list[int]:
    side, turn = 40 * 3.5 ** random.random(), random.uniform(-0.17, 0.17)
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    shape = ((CORNERS / SIDE - 0.5) * [random.uniform(0.75, 1), 1] + random.uniform(-0.05, 0.05, (4, 2))) @ rotation
    centre = [WIDTH * (column + 0.5) / 3 + random.uniform(-15, 15), random.uniform(90, HEIGHT - 90)]
    corners = (centre + side * shape).astype(np.float32)
    smooth = cv2.GaussianBlur(face, (0, 0), 0.5 * SIDE / side)
    warped = cv2.warpPerspective(smooth, cv2.getPerspectiveTransform(CORNERS, corners), (WIDTH, HEIGHT))
    photo *= 1 - warped[..., 3:] / 255
    photo += warped[..., :3] * random.uniform(0.5, 1.1) * random.uniform(0.9, 1.1, 3)
    return list(cv2.boundingRect(corners))


def write_set(photos: list[Path], folder: Path, name: str, random: np.random.Generator) -> Path:
    images, boxes = [], []
    for index, path in enumerate(photos):
        photo = cv2.resize(np.asarray(cv2.imread(str(path))), (WIDTH, HEIGHT)).astype(np.float64)
        for place, column in enumerate(random.permutation(3)[: random.integers(1, 4)]):
            wanted = place == 0 or random.random() < 0.3
            box = paste(photo, sign(wanted), column, random)
            boxes += [{"image_id": index, "category_id": 1, "bbox": box}] if wanted else []
        blurred = cv2.GaussianBlur(photo, (0, 0), random.uniform(0.3, 1.2)) + random.normal(0, 3, photo.shape)
        images.append({"id": index, "file_name": f"{name}-{index}.jpg", "width": WIDTH, "height": HEIGHT})
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))]
        cv2.imwrite(str(folder / f"{name}-{index}.jpg"), blurred.clip(0, 255).astype(np.uint8), quality)
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "parking"}]}
    (folder / f"{name}.json").write_text(json.dumps(coco))
    return folder / f"{name}.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("train_options", nargs="*")
    parser.add_argument("--brownian", default="target/release/brownian")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_intermixed_args()

    photos, random = sorted(options.photos.iterdir()), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        train, test = write_set(photos[:50], folder, "train", random), write_set(photos[-200:], folder, "test", random)
        model, start = folder / "model", time.perf_counter()
        subprocess.run(
            [options.brownian, "train", "--boxes", train, "--out", model, *options.train_options], check=True
        )
        print(f"\ntrained in {time.perf_counter() - start:.1f} s. On the other photos:", flush=True)
        subprocess.run([options.brownian, "eval", "--boxes", test, "--model", model], check=True)


if __name__ == "__main__":
    main()
