"""Arrays as users really have them."""

import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pytest

import brownian
from brownian import Detector, Engine


def within_noise(array: np.ndarray) -> np.ndarray:
    """The same values, as every other pixel of an array that is otherwise NaN or noise."""
    height, width, depth = array.shape
    noise = np.random.default_rng(0).integers(0, 256, (2 * height + 4, 2 * width + 4, depth + 1))
    larger = np.full(noise.shape, np.nan, array.dtype) if array.dtype.kind == "f" else noise.astype(array.dtype)
    view = larger[2:-2:2, 2:-2:2, 1:]
    view[...] = array
    return view


def misaligned(array: np.ndarray) -> np.ndarray:
    records = np.zeros(array.shape, [("tag", np.uint8), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "crop": lambda array: np.pad(array, ((3, 3), (5, 5), (0, 0)), constant_values=77)[3:-3, 5:-5],
    "stepped": within_noise,
    "fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "planar": lambda array: array.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    "misaligned": misaligned,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_what_its_copy_gives(street: np.ndarray, engine: Engine, layout: str) -> None:
    picture, detector = street[::3, ::3].copy(), Detector.people(engine=engine, threshold=-1)
    laid = LAYOUTS[layout](picture)
    assert len(detector.detect(laid)) > 0
    assert detector.detect(laid) == detector.detect(picture)
    assert np.array_equal(brownian.describe(laid, engine=engine), brownian.describe(picture, engine=engine))
    for dtype in (np.uint8, np.uint16, np.float32, np.float64):
        own = picture[:40, :50].astype(dtype)
        found, wanted = (brownian.describe(each, layers="own", engine=engine) for each in (LAYOUTS[layout](own), own))
        assert np.array_equal(found, wanted)


def test_views_are_not_copied(street: np.ndarray) -> None:
    detector, view, own = Detector.people(), street[:, 1:, ::-1], np.asfortranarray(street, np.float32)
    tracemalloc.start()
    detector.detect(view, "bgr"), brownian.describe(own, layers="own")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < view.size / 10


def test_every_format_gives_what_its_picture_gives(street: np.ndarray) -> None:
    detector, alpha, grey = Detector.people(), street[..., :1], street[..., 1]
    people = detector.detect(street)
    assert detector.detect(street[..., ::-1].copy(), format="bgr") == people
    assert detector.detect(np.dstack([street, alpha])) == people
    assert detector.detect(np.dstack([street[..., ::-1], alpha]), "bgra") == people
    assert detector.detect(grey) == detector.detect(grey[..., None]) == detector.detect(np.dstack([grey] * 3))
    palette = PIL.Image.fromarray(street).quantize()
    assert detector.detect(palette) == detector.detect(np.asarray(palette.convert("RGB")))


def test_yuv_is_laid_out_as_opencv_has_it(street: np.ndarray) -> None:
    cv2 = pytest.importorskip("cv2")
    i420 = cv2.cvtColor(street, cv2.COLOR_RGB2YUV_I420)
    nv12 = np.vstack([i420[:480], i420[480:].reshape(2, -1).T.reshape(240, 640)])
    rgb = brownian.to_rgb(i420, "i420")
    assert np.abs(rgb.astype(int) - cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12)).max() <= 1
    assert Detector.people().detect(np.asfortranarray(nv12), "nv12") == Detector.people().detect(rgb)
    people = Detector.people().detect(nv12, "nv12")
    assert np.array_equal(people.crops(nv12, "nv12")[0], people.crops(rgb)[0])
    assert not np.array_equal(brownian.to_rgb(i420, "i420", bt709=True), rgb)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_picture_of_another_type_is_refused(street: np.ndarray, dtype: type) -> None:
    for call in (Detector.people().detect, brownian.describe, brownian.layers):
        with pytest.raises(TypeError, match=f"uint8, not {np.dtype(dtype)}.*255"):
            call((street / 255).astype(dtype))


@pytest.mark.parametrize(
    ("shape", "format", "words"),
    [
        ((3, 64, 64), None, r"\(height, width, 3\), not \[3, 64, 64\]"),
        ((64, 64, 3), "bgra", r"\(height, width, 4\)"),
        ((64, 64), "nv12", r"height \* 3 / 2"),
        ((1, 64, 64, 3), None, "height, width, channels"),
        ((64,), None, "height, width, channels"),
        ((0, 64, 3), None, "empty"),
        ((64, 64, 3), "yuyv", "rgb, bgr"),
        ((60_000, 60_000, 3), None, "limit .* 268 megapixels"),
    ],
)
def test_a_wrong_shape_says_what_was_expected(shape: tuple[int, ...], format: Any, words: str) -> None:  # noqa: ANN401
    image, detector = np.broadcast_to(np.uint8(0), shape), Detector.people()
    with pytest.raises(ValueError, match=words):
        detector.detect(image, format)
    with pytest.raises(ValueError, match=words):
        list(detector.stream([image], format))
    with pytest.raises(ValueError, match=words):
        brownian.describe(image, format=format)


def test_small_images(street: np.ndarray) -> None:
    for image in (street[:1, :1], street[:30, :20]):
        none = Detector.people().detect(image)
        assert (len(none), none.boxes.shape, none.scores.shape) == (0, (0, 4), (0,))
    assert brownian.describe(street[:16, :16]).shape == (1, 1, 78)
    with pytest.raises(ValueError, match="16×16 .* 20×10"):
        brownian.describe(street[:10, :20])


def test_a_result_larger_than_memory_states_its_size() -> None:
    with pytest.raises(MemoryError, match="GiB"):
        brownian.describe(np.broadcast_to(np.uint8(0), (4000, 4000, 64)), 16, 1, layers="own")
    with pytest.raises(MemoryError, match="149.0 GiB"):
        brownian.distances(np.zeros((200_000, 3), np.float32))


@pytest.mark.parametrize(
    ("crop", "error", "words"),
    [
        (np.ones((9, 9, 3), np.float32)[:0], ValueError, "empty"),
        (np.broadcast_to(np.float32(1), (60_000, 60_000, 3)), ValueError, "268 megapixels"),
        (np.broadcast_to(np.float32(1), (16_384, 16_384, 256)), MemoryError, "256.0 GiB"),
    ],
)
def test_a_crop_that_cannot_be_copied_is_refused(crop: np.ndarray, error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        brownian.Classifier.train([crop, crop], "ab", layers="own")


def test_files_are_read_as_they_are_displayed(street: np.ndarray, sample: Path, tmp_path: Path) -> None:
    exif, sideways = PIL.Image.Exif(), tmp_path / "côté 1.JPG"
    exif[274] = 6
    PIL.Image.fromarray(np.rot90(street)).save(sideways, "PNG", exif=exif)
    assert Detector.people().detect(sideways) == Detector.people().detect(street)
    assert Detector.people().detect(PIL.Image.open(sideways)) == Detector.people().detect(street)
    people = Detector.people().detect(street)
    for shown in (sideways, PIL.Image.open(sideways)):
        assert np.array_equal(people.crops(shown)[0], people.crops(street)[0])
    deep = PIL.Image.fromarray(street[..., 1].astype(np.uint16) * 257)
    assert Detector.people().detect(deep) == Detector.people().detect(street[..., 1])
    with pytest.raises(TypeError, match="float32"):
        Detector.people().detect(deep.convert("F"))
    (tmp_path / "cut.png").write_bytes(sample.read_bytes()[:5000])
    with pytest.raises(ValueError, match="cut.png.*cut short"):
        brownian.open(tmp_path / "cut.png")
    with pytest.raises(FileNotFoundError, match="gone.png"):
        brownian.open(tmp_path / "gone.png")
    with pytest.raises(TypeError, match="None"):
        Detector.people().detect(None)  # type: ignore[arg-type]


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_transparent_pillow_image_shows_what_its_file_shows(tmp_path: Path, mode: str) -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 4), np.uint8)
    PIL.Image.fromarray(pixels).convert(mode).save(file := tmp_path / "cut-out.png")
    assert np.abs(brownian.to_rgb(PIL.Image.open(file)).astype(int) - brownian.open(file)).max() <= 1


def test_out_takes_the_result_or_is_refused(street: np.ndarray) -> None:
    out = np.empty((59, 79, 78), np.float32)
    assert brownian.describe(street, out=out) is out
    assert np.array_equal(out, brownian.describe(street))
    with pytest.raises(TypeError, match="float32"):
        brownian.describe(street, out=out.astype(np.float64))
    with pytest.raises(ValueError, match="C order"):
        brownian.describe(street, out=np.asfortranarray(out))
    with pytest.raises(ValueError, match=r"\(59, 79, 78\)"):
        brownian.describe(street, out=out[1:])
    one = np.ones((4, 4, 1), np.float32)
    with pytest.raises(ValueError, match="in use"):
        brownian.describe(one, 1, 1, layers="own", out=one)


def covariance(layers: np.ndarray, region: tuple[int, int, int, int]) -> np.ndarray:
    return brownian.to_matrices(brownian.describe_regions(layers, region, layers="own", descriptor="covariance")[0])


def test_a_white_8k_image_has_exact_sums() -> None:
    white = np.broadcast_to(np.uint8(255), (4320, 7680, 2))
    regions = [(7670, 4310, 10, 10), (0, 0, 7680, 4320)]
    found = brownian.describe_regions(white, regions, layers="own", descriptor="covariance", means=True)
    assert found.tolist() == [[0, 0, 0, 255, 255]] * 2


def test_offsets_and_no_data_values_do_not_leak() -> None:
    signs = np.random.default_rng(1).choice([-1.0, 1.0], (64, 64, 3))
    layers = (10_000 + signs).astype(np.float32)
    layers[0, 0], layers[-1, -1] = -9999, 1e15
    assert np.allclose(covariance(layers, (1, 1, 62, 62)), np.cov(signs[1:-1, 1:-1].reshape(-1, 3).T), atol=1e-5)
    with pytest.raises(ValueError, match="cannot resolve"):
        brownian.describe(1e12 + signs, layers="own")


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_what_is_no_number_is_refused_with_its_place(value: float, dtype: type) -> None:
    layers: np.ndarray = np.zeros((20, 30, 3), dtype)
    layers[7, 11, 2] = value
    with pytest.raises(ValueError, match="layer 2 .* row 7, column 11"):
        brownian.describe(layers, layers="own")


def test_flat_patches_give_zeros_and_finite_distances(street: np.ndarray) -> None:
    flat = np.full((16, 16, 4), 9, np.uint8)
    for descriptor in ("brownian", "covariance", "correlation"):
        zeros = brownian.describe(flat, layers="own", descriptor=descriptor)
        assert not zeros.any()
        assert np.isfinite(brownian.describe_regions(street[..., 0], (5, 5, 1, 1), descriptor=descriptor)).all()
    singular = [zeros[0, 0], brownian.from_matrices(np.ones((4, 4)))]
    for metric in ("log-euclidean", "geodesic"):
        table = brownian.distances(singular, metric=metric)
        assert not table.diagonal().any() and 0 < table[0, 1] < np.inf


def test_other_wrong_arguments(street: np.ndarray) -> None:
    with pytest.raises(ValueError, match="region 1.*outside"):
        brownian.describe_regions(street, [(0, 0, 5, 5), (-3, 0, 5, 5)])
    with pytest.raises(ValueError, match="region 0.*640×480"):
        brownian.describe_regions(street, [(600, 0, 50, 5)])
    with pytest.raises(ValueError, match=r"\(boxes, 4\)"):
        brownian.describe_regions(street, [(0, 0, 5)])
    with pytest.raises(ValueError, match="in a list"):
        brownian.describe_whole(street)
    with pytest.raises(ValueError, match="in a list"):
        brownian.fit_scaling(np.ones((48, 64, 5)))
    with pytest.raises(TypeError, match="real numbers, not complex"):
        brownian.describe(street.astype(complex), layers="own")
    with pytest.raises(ValueError, match="upper triangle"):
        brownian.distances(np.ones((2, 5)))
    with pytest.raises(ValueError, match="not symmetric"):
        brownian.from_matrices([[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="least height"):
        Detector.people(min_height=0)
    with pytest.raises(ValueError, match="`sobel` is neither a preset"):
        Detector.train([], layers="sobel")
    with pytest.raises(TypeError, match="Engine"):
        brownian.describe(street, engine="cpu")  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="layers='own'"):
        brownian.describe(street, layers=street)  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="format is for pictures"):
        brownian.fit_scaling([street], layers="own", format="bgr")


@pytest.mark.parametrize("value", [-1, 2**64])
def test_a_count_out_of_range_is_named(street: np.ndarray, value: int) -> None:
    calls: dict[str, Callable[[], object]] = {
        "patch": lambda: brownian.describe(street, value),
        "stride": lambda: brownian.describe_batch([street], stride=value),
        "k": lambda: brownian.nearest([1], [1], value),
        "threads": lambda: Engine(threads=value),
        "depth": lambda: list(Detector.people().stream([], depth=value)),
        "window": lambda: Detector.train([], window=(64, value)),
        "size": lambda: brownian.Classifier.train([], [], size=(value, 64)),
        "seed": lambda: brownian.Classifier.train([], [], seed=value),
    }
    for name, call in calls.items():
        with pytest.raises(ValueError, match=f"{name} cannot be {value}"):
            call()
