"""Masks, pixel formats, deep samples and wrong types, wherever an image or an array comes in."""

import io
import pickle
import re
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pytest

import brownian
from brownian import Classifier, Detector, reid
from brownian.sklearn import CropFeatures

IMAGE = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


def mask_first(values: object) -> np.ndarray:
    masked: np.ndarray = np.ma.array(values, mask=False)
    masked[(0,) * masked.ndim] = np.ma.masked
    return masked


class MaskedVariable:
    """Like a netCDF variable, it shows its mask only when it is converted."""

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return mask_first(IMAGE)


MASKED_CALLS: dict[str, Callable[[], object]] = {
    "describe": lambda: brownian.describe(mask_first(IMAGE)),
    "own layers": lambda: brownian.describe(mask_first(IMAGE / 2), layers="own"),
    "list of rows": lambda: brownian.describe(list(mask_first(IMAGE / 2)), layers="own"),
    "__array__": lambda: brownian.describe(MaskedVariable(), layers="own"),
    "out": lambda: brownian.describe(IMAGE, out=mask_first(np.zeros((3, 3, 78), np.float32))),
    "scaling": lambda: brownian.describe(IMAGE, scaling=mask_first(np.ones((12, 2)))),
    "batch": lambda: brownian.describe_batch(mask_first([IMAGE, IMAGE])),
    "list of crops": lambda: brownian.describe_whole([IMAGE, mask_first(IMAGE)]),
    "regions": lambda: brownian.describe_regions(IMAGE, mask_first([[0, 0, 8, 8]])),
    "fit_scaling": lambda: brownian.fit_scaling([mask_first(IMAGE / 2)]),
    "matrices": lambda: brownian.distances([np.eye(2), mask_first(np.eye(2))]),
    "at": lambda: brownian.to_tangent([1, 0, 1], at=mask_first([1, 0, 1])),
    "sample": lambda: brownian.distance_correlation([np.ma.masked, 1.0, 2.0], [1, 2, 3]),  # type: ignore[arg-type]
    "detect": lambda: Detector.people().detect(mask_first(IMAGE)),
    "stream": lambda: list(Detector.people().stream([mask_first(IMAGE)])),
    "crops": lambda: Detector.people().detect(IMAGE).crops(mask_first(IMAGE)),
    "classifier": lambda: Classifier.train([mask_first(IMAGE / 2), IMAGE / 2], [0, 1]),
    "labels": lambda: Classifier.train([IMAGE, IMAGE], mask_first([0, 1])),
    "sklearn": lambda: CropFeatures().fit([mask_first(IMAGE)]),
    "gallery": lambda: reid.Gallery().add([mask_first(IMAGE)]),
    "people": lambda: reid.Model.train([IMAGE, IMAGE], mask_first([0, 1])),
}


@pytest.mark.parametrize("name", MASKED_CALLS)
def test_masked_entry_raises_type_error(name: str) -> None:
    with pytest.raises(TypeError, match="masked.*filled"):
        MASKED_CALLS[name]()


def test_masked_array_without_masked_entry_is_accepted() -> None:
    assert np.array_equal(brownian.describe(np.ma.array(IMAGE, mask=False)), brownian.describe(IMAGE))


def encode_frame(rgb: np.ndarray, format: str) -> np.ndarray:
    if format in ("nv12", "i420"):
        cv2 = pytest.importorskip("cv2")
        i420: np.ndarray = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
        return i420 if format == "i420" else np.vstack([i420[:480], i420[480:].reshape(2, -1).T.reshape(240, 640)])
    channels = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 0], "bgra": [2, 1, 0, 0], "grey": 1}
    return rgb[..., np.array(channels[format])]


@pytest.mark.parametrize("format", ["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "i420"])
def test_crops_any_format_are_rgb(street: np.ndarray, format: Any) -> None:  # noqa: ANN401
    frame = encode_frame(street, format)
    detections = Detector.people().detect(frame, format)[:2]
    expected = brownian.Detections(np.column_stack([detections.boxes, detections.scores])).crops(
        brownian.to_rgb(frame, format)
    )
    assert len(expected) == 2
    assert all(map(np.array_equal, detections.crops(frame), expected))


def test_crops_passed_on_with_frame_format_are_not_swapped_again(street: np.ndarray) -> None:
    bgr = encode_frame(street, "bgr")
    detections = Detector.people().detect(bgr, "bgr")
    expected = brownian.describe_whole(detections.crops(street, "rgb"))
    assert np.array_equal(brownian.describe_whole(detections.crops(bgr), format="bgr"), expected)


def draw_boxes(frame: np.ndarray) -> np.ndarray:
    frame[:40] = frame[:, :30] = frame[10::100] = (0, 0, 255)
    return frame


def tint_in_place(frame: np.ndarray) -> np.ndarray:
    frame[...] = frame // 2 + 1
    return frame


def swap_in_place(frame: np.ndarray) -> np.ndarray:
    frame[...] = frame[..., ::-1]
    return frame


DERIVED_FRAMES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], Any]] = {
    "copy": (np.copy, "bgr"),
    "drawn copy": (lambda frame: draw_boxes(frame.copy()), "bgr"),
    "drawn in place": (draw_boxes, "bgr"),
    "tinted in place": (tint_in_place, "bgr"),
    "to_rgb": (lambda frame: brownian.to_rgb(frame, "bgr"), "rgb"),
    "reversed view": (lambda frame: frame[..., ::-1], "rgb"),
    "drawn RGB copy": (lambda frame: draw_boxes(frame[..., ::-1].copy()), "rgb"),
    "swapped in place": (swap_in_place, "rgb"),
}


@pytest.mark.parametrize("name", DERIVED_FRAMES)
def test_crops_after_bgr_detection_recognize_format(street: np.ndarray, name: str) -> None:
    bgr = encode_frame(street, "bgr")
    detections = Detector.people().detect(bgr, "bgr")
    derive_frame, format = DERIVED_FRAMES[name]
    frame = derive_frame(bgr)
    assert np.array_equal(detections.crops(frame)[0], detections.crops(frame, format)[0])


def test_crops_rgb_conversion_of_uint16_bgr_frame_is_not_swapped(street: np.ndarray) -> None:
    bgr = to_deep_samples(encode_frame(street, "bgr"), 0, 4095)
    detections = Detector.people().detect(bgr, "bgr")
    assert np.array_equal(detections.crops(brownian.to_rgb(bgr, "bgr"))[0], detections.crops(street, "rgb")[0])


@pytest.mark.parametrize("format", ["bgr", "bgra", "nv12"])
def test_crops_of_other_array_ask_for_format(street: np.ndarray, format: Any) -> None:  # noqa: ANN401
    frame = encode_frame(street, format)
    with pytest.raises(ValueError, match="pass its format"):
        Detector.people().detect(frame, format).crops(frame // 2)


def test_detections_do_not_keep_frame_alive(street: np.ndarray) -> None:
    bgr = encode_frame(street, "bgr").copy()
    reference = weakref.ref(bgr)
    detections = Detector.people().detect(bgr, "bgr")
    del bgr
    assert len(detections) == 3
    assert reference() is None


def test_crops_of_unpickled_detections_recognize_frame(street: np.ndarray) -> None:
    bgr = encode_frame(street, "bgr")
    detections = pickle.loads(pickle.dumps(Detector.people().detect(bgr, "bgr")))
    assert np.array_equal(detections.crops(bgr)[0], detections.crops(street)[0])


def test_crops_of_file_in_bgr_stream_are_not_swapped(street: np.ndarray, sample: Path) -> None:
    bgr = encode_frame(street, "bgr")
    from_file, from_array = Detector.people().stream([sample, bgr], "bgr")
    assert np.array_equal(from_file.crops(street)[0], from_array.crops(bgr)[0])


def to_deep_samples(image: np.ndarray, black: int, white: int) -> np.ndarray:
    return np.asarray(np.rint(black + image * ((white - black) / 255)), np.uint16)


@pytest.mark.parametrize(("black", "white"), [(0, 1023), (0, 4095), (0, 16383), (0, 65535), (7200, 7900)])
def test_detect_uint16_finds_people_as_in_file(street: np.ndarray, tmp_path: Path, black: int, white: int) -> None:
    samples = to_deep_samples(street[..., 1], black, white)
    PIL.Image.fromarray(samples).save(path := tmp_path / "deep.png")
    detections = Detector.people().detect(samples)
    assert len(detections) == 3
    assert detections == Detector.people().detect(path) == Detector.people().detect(PIL.Image.open(path))


def test_to_rgb_uint16_bgra_ignores_alpha_for_range() -> None:
    bgra = np.dstack([to_deep_samples(IMAGE[..., ::-1], 0, 4095), np.full((32, 32), 65535, np.uint16)])
    assert np.array_equal(brownian.to_rgb(bgra.astype(">u2"), "bgra"), IMAGE)


def test_crops_uint16_use_range_of_detection(street: np.ndarray) -> None:
    samples = to_deep_samples(street, 1000, 3550)
    crops = Detector.people().detect(samples, sample_range=(1000, 3550)).crops(samples)
    assert np.array_equal(crops[0], Detector.people().detect(street).crops(street)[0])


def test_stream_uint16_keeps_range_through_darker_frame(street: np.ndarray) -> None:
    bright = to_deep_samples(street, 0, 4095)
    dark = bright // 4
    detector = Detector.people()
    _, actual = detector.stream([bright, dark])
    assert actual == detector.detect(dark, sample_range=(0, 4095)) != detector.detect(dark)


def test_stream_uint16_range_follows_drift_slowly(street: np.ndarray) -> None:
    cold = to_deep_samples(street[..., 1], 7200, 7900)
    *_, last = Detector.people().stream([cold, cold + 32])
    with_first_range = brownian.Detections(np.column_stack([last.boxes, last.scores])).crops(cold)[0]
    # The range moves by 1/32 of the drift, which is 1 sample, or under 1 level.
    assert 0.1 < np.mean(with_first_range.astype(int) - last.crops(cold)[0]) < 1


def compute_signatures(crops: list[Any], **options: Any) -> np.ndarray:  # noqa: ANN401
    gallery = reid.Gallery()
    gallery.add(crops, **options)
    return gallery.signatures


RANGE_CALLS: dict[str, Callable[..., Any]] = {
    "to_rgb": brownian.to_rgb,
    "layers": brownian.layers,
    "integrals": brownian.integrals,
    "describe": brownian.describe,
    "describe_regions": lambda image, **options: brownian.describe_regions(image, [(0, 0, 9, 9)], **options),
    "describe_batch": lambda image, **options: brownian.describe_batch([image], **options),
    "describe_whole": lambda image, **options: brownian.describe_whole([image], **options),
    "fit_scaling": lambda image, **options: brownian.fit_scaling([image], **options),
    "stream": lambda image, **options: next(Detector.people(threshold=-1).stream([image], **options)).scores,
    "gallery": lambda image, **options: compute_signatures([image], **options),
    "sklearn": lambda image, **options: CropFeatures(**options).fit([IMAGE, IMAGE // 2]).transform([image]),
    "scores": lambda image, **options: Classifier.train([IMAGE, IMAGE // 2], [0, 1]).scores([image], **options),
}


@pytest.mark.parametrize("name", RANGE_CALLS)
def test_sample_range_applies_to_arrays_and_files(street: np.ndarray, tmp_path: Path, name: str) -> None:
    gray = street[::3, ::3, 1]
    samples = to_deep_samples(gray, 1000, 3550)
    PIL.Image.fromarray(samples).save(path := tmp_path / "deep.png")
    expected = RANGE_CALLS[name](gray)
    assert expected.size > 0
    for image in (samples, samples.astype(float), path):
        assert np.array_equal(RANGE_CALLS[name](image, sample_range=(1000, 3550)), expected)


def test_open_sample_range_maps_bounds_to_0_and_255(tmp_path: Path) -> None:
    PIL.Image.fromarray(np.array([[90, 100, 151, 355]], np.uint16)).save(path := tmp_path / "deep.png")
    assert brownian.open(path, sample_range=(100, 355))[0, :, 0].tolist() == [0, 0, 51, 255]


def test_to_rgb_reversed_sample_range_raises_value_error() -> None:
    with pytest.raises(ValueError, match="sample range.*9,1"):
        brownian.to_rgb(IMAGE / 2, sample_range=(9, 1))


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (IMAGE.astype(np.int64), IMAGE),
        (IMAGE.tolist(), IMAGE),
        (IMAGE.astype(np.float32), IMAGE),
        (IMAGE / 255, IMAGE),
        (IMAGE.astype(np.int32) * 257, IMAGE),
        (IMAGE > 127, np.where(IMAGE > 127, 255, 0)),
        (PIL.Image.fromarray(IMAGE[..., 0]).convert("F"), IMAGE[..., [0, 0, 0]]),
    ],
    ids=["int64", "list", "float-255", "float-1", "int32-16-bit", "bool", "pillow-float"],
)
def test_wrong_dtype_advice_restores_image(image: Any, expected: np.ndarray) -> None:  # noqa: ANN401
    with pytest.raises(TypeError) as raised:
        brownian.to_rgb(image)
    advice = re.search(r" use (.*)\. To describe", str(raised.value))
    assert advice is not None
    assert np.array_equal(brownian.to_rgb(eval(advice[1], {"np": np, "image": image})), expected)


@pytest.mark.parametrize(
    ("image", "advice"),
    [
        (b"\x89PNG\r\n\x1a\n", r"not bytes; decode .*io\.BytesIO"),
        (IMAGE.tobytes(), r"not bytes; view raw pixels with np\.frombuffer"),
        (b"street.png", r"os\.fsdecode"),
        (io.BytesIO(), r"open file; pass PIL\.Image\.open"),
        ([Path("a.png"), Path("b.png")], "takes one image"),
        ({}, "not dict"),
        (IMAGE.astype(np.int16) - 1000, r"sample_range=\(-1000, -745\)"),
    ],
    ids=["encoded", "raw", "bytes-path", "file", "paths", "dict", "signed"],
)
def test_wrong_type_advice_fits_input(image: Any, advice: str) -> None:  # noqa: ANN401
    calls: list[Callable[[Any], object]] = [Detector.people().detect, lambda crop: reid.Gallery().add([crop])]
    for call in calls:
        with pytest.raises(TypeError, match=advice):
            call(image)


def test_describe_path_as_own_layers_advises_np_load() -> None:
    with pytest.raises(TypeError, match=r"np\.load"):
        brownian.describe("bands.npy", layers="own")


def test_describe_whole_lone_pillow_image_advises_list() -> None:
    with pytest.raises(TypeError, match="in a list"):
        brownian.describe_whole(PIL.Image.fromarray(IMAGE))  # type: ignore[arg-type]


def test_to_rgb_pillow_image_with_icc_profile_matches_file(tmp_path: Path) -> None:
    from PIL.ImageCms import ImageCmsProfile, createProfile

    srgb = ImageCmsProfile(createProfile("sRGB")).tobytes()
    swapped_primaries = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    PIL.Image.fromarray(IMAGE).save(path := tmp_path / "profiled.png", icc_profile=swapped_primaries)
    actual = brownian.to_rgb(PIL.Image.open(path)).astype(int)
    assert np.abs(actual - IMAGE[..., ::-1]).max() <= 2
    assert np.abs(actual - brownian.open(path)).max() <= 3


@pytest.mark.parametrize(
    ("image", "layers"),
    [
        (IMAGE, "standard"),
        (IMAGE[..., 0], "standard"),
        (PIL.Image.fromarray(IMAGE), "standard"),
        (IMAGE / 2, "own"),
        (IMAGE.astype(np.uint16), "own"),
        (np.dstack([IMAGE, IMAGE]), "own"),
    ],
    ids=["rgb", "gray", "pillow", "float", "uint16", "six-layers"],
)
def test_fit_scaling_defaults_work_with_describe_defaults(image: Any, layers: str) -> None:  # noqa: ANN401
    expected = brownian.describe(image, layers=layers, scaling=brownian.fit_scaling([image], layers=layers))
    assert np.array_equal(brownian.describe(image, scaling=brownian.fit_scaling([image])), expected)


def test_describe_own_layers_with_image_scaling_names_fix() -> None:
    with pytest.raises(ValueError, match=r"fit_scaling\(arrays, layers='own'\)"):
        brownian.describe(IMAGE, layers="own", scaling=brownian.fit_scaling([IMAGE]))


def test_evaluate_sample_range_applies_to_files(street: np.ndarray, tmp_path: Path) -> None:
    PIL.Image.fromarray(to_deep_samples(street[..., 1], 1000, 3550)).save(path := tmp_path / "deep.png")
    detector = Detector.people()
    data = [(path, detector.detect(street[..., 1]).boxes)]
    assert detector.evaluate(data, sample_range=(1000, 3550))["average_precision"] == pytest.approx(1)
    assert detector.evaluate(data, sample_range=(4000, 5000))["average_precision"] == 0
