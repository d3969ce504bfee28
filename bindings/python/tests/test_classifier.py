"""The types of a classifier's labels, and the units of its crops."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pytest

from brownian import Classifier
from brownian.sklearn import CropFeatures


def generate_crops() -> np.ndarray:
    """Return twelve crops from 0 to 1, with horizontal and vertical stripes in turn."""
    stripes = np.broadcast_to((np.arange(16) % 8 < 3)[:, None, None], (16, 16, 3))
    noise = np.random.default_rng(0).random((12, 16, 16, 3))
    return np.asarray(0.7 * np.stack([stripes, stripes.swapaxes(0, 1)] * 6) + 0.3 * noise)


FLOATS = generate_crops()
BYTES = np.rint(255 * FLOATS).astype(np.uint8)
WORDS = np.rint(65535 * FLOATS).astype(np.uint16)
LABELS = [0, 1] * 6


@pytest.mark.parametrize(
    "labels",
    [
        [10, 9] * 6,
        [True, False] * 6,
        [0.5, 0.25] * 6,
        ["1", "0"] * 6,
        [b"cat", b"\xff"] * 6,
        np.array([-1, -2] * 6, np.int8),
        np.array([2**64 - 1, 2**64 - 2] * 6, np.uint64),
        np.array([0.1, 1e-20] * 6, np.float32),
    ],
    ids=lambda labels: str(np.asarray(labels).dtype),
)
def test_predict_after_save_and_pickle_returns_label_type(labels: Any, tmp_path: Path) -> None:  # noqa: ANN401
    Classifier.train(BYTES, labels).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(Classifier.load(tmp_path / "model")))
    expected = np.asarray(labels)
    actual = model.predict(BYTES)
    assert actual.dtype == expected.dtype and np.array_equal(actual, expected)
    assert model.classes == np.unique(expected).tolist()
    assert model.evaluate(BYTES, labels)["accuracy"] == 1


def test_predict_column_of_labels_returns_flat_labels() -> None:
    assert Classifier.train(BYTES, np.array(LABELS)[:, None]).predict(BYTES).tolist() == LABELS


def test_evaluate_equal_numbers_of_other_type_match_classes() -> None:
    assert Classifier.train(BYTES, LABELS).evaluate(BYTES, np.array(LABELS, float))["accuracy"] == 1


def test_train_nan_label_raises_value_error() -> None:
    with pytest.raises(ValueError, match="label 11 is NaN"):
        Classifier.train(BYTES, [*LABELS[:-1], np.nan])


def test_load_file_without_label_type_has_string_classes() -> None:
    model = Classifier.load(Path(__file__).parents[3] / "tests/data/classifier-v1.safetensors")
    assert model.classes == ["across", "against", "with"]


@pytest.mark.parametrize("layers", ["standard", "own"])
@pytest.mark.parametrize(
    ("training_crops", "crops", "message"),
    [
        (FLOATS, BYTES, "0 to 255.*trained on.* to 1 as floats"),
        (BYTES, FLOATS, " to [01][.0-9]* as floats.*trained on.*0 to 255"),
        (BYTES, WORDS, "0 to 65535.*trained on.*0 to 255"),
        (WORDS, BYTES, "0 to 255.*trained on.*0 to 65535"),
    ],
    ids=["float-uint8", "uint8-float", "uint8-uint16", "uint16-uint8"],
)
def test_predict_other_units_names_both_ranges(
    training_crops: np.ndarray, crops: np.ndarray, message: str, layers: str
) -> None:
    with pytest.raises(ValueError, match=message):
        Classifier.train(training_crops, LABELS, layers=layers).predict(crops)
    with pytest.raises(ValueError, match=message):
        CropFeatures(layers=layers).fit(training_crops).transform(crops)


@pytest.mark.parametrize("layers", ["standard", "own"])
def test_predict_slightly_outside_training_range_succeeds(layers: str) -> None:
    assert Classifier.train(FLOATS, LABELS, layers=layers).predict(1.2 * FLOATS - 0.1).tolist() == LABELS


THERMAL_LABELS = [0, 1] * 8


def generate_thermal_crops(seed: int, kind: str, directory: Path) -> list[Any]:
    """Return noise from 7000 to 7400 and from 8000 to 8400 in turn, as arrays, Pillow images or files."""
    random = np.random.default_rng(seed)
    arrays = [random.integers(0, 401, (16, 16), np.uint16) + 7000 + 1000 * label for label in THERMAL_LABELS]
    if kind == "array":
        return arrays
    images = [PIL.Image.fromarray(array) for array in arrays]
    if kind == "pillow":
        return images
    paths = [directory / f"{seed}-{index}.png" for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    return paths


@pytest.mark.parametrize("sample_range", [None, (6000, 9000)])
@pytest.mark.parametrize("training_kind", ["array", "pillow", "file"])
def test_predict_16_bit_images_uses_training_range(tmp_path: Path, training_kind: str, sample_range: Any) -> None:  # noqa: ANN401
    crops = generate_thermal_crops(0, training_kind, tmp_path)
    model = Classifier.train(crops, THERMAL_LABELS, format="gray", sample_range=sample_range, means=True)
    arrays = generate_thermal_crops(1, "array", tmp_path)
    expected = model.scores(arrays, sample_range=sample_range or (7000, 8400))
    assert expected.argmax(axis=1).tolist() == THERMAL_LABELS
    assert np.array_equal(model.scores(arrays), expected)
    for kind in ("array", "pillow", "file"):
        assert np.array_equal(model.scores(generate_thermal_crops(1, kind, tmp_path), "gray"), expected)


def test_crop_features_16_bit_images_use_fitted_range(tmp_path: Path) -> None:
    crops = generate_thermal_crops(0, "pillow", tmp_path)
    expected = CropFeatures(sample_range=(7000, 8400)).fit_transform(crops)
    assert np.array_equal(CropFeatures().fit(crops).transform(crops[:1]), expected[:1])
