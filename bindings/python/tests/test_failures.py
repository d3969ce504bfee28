"""Lost data, failed allocations and log messages."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import brownian
from brownian import Classifier, Detector, reid

ANIMATION = Path(__file__).parents[3] / "tests/data/pictures/animated.png"
CROPS = np.random.default_rng(0).integers(0, 256, (4, 32, 16, 3), np.uint8)


def build_gallery(*indices: int) -> reid.Gallery:
    gallery = reid.Gallery()
    gallery.add(CROPS[list(indices)], [f"person {index}" for index in indices])
    return gallery


SAVABLE_OBJECTS: dict[str, Callable[[], Detector | Classifier | reid.Model | reid.Gallery]] = {
    "detector": Detector.people,
    "classifier": lambda: Classifier.train(CROPS, [0, 1, 0, 1]),
    "model": reid.Model.untrained,
    "gallery": lambda: build_gallery(0),
}


@pytest.mark.parametrize("kind", SAVABLE_OBJECTS)
def test_save_onto_other_file_needs_overwrite(kind: str, tmp_path: Path) -> None:
    path = tmp_path / "annotations.json"
    path.write_text("{}")
    with pytest.raises(FileExistsError, match="annotations.json.*overwrite=True"):
        SAVABLE_OBJECTS[kind]().save(path)
    assert path.read_text() == "{}"
    SAVABLE_OBJECTS[kind]().save(path, overwrite=True)
    assert path.stat().st_size > 2


@pytest.mark.parametrize("kind", SAVABLE_OBJECTS)
def test_save_onto_empty_file_and_again_succeeds(kind: str, tmp_path: Path) -> None:
    (path := tmp_path / "model").touch()
    for _ in range(2):
        SAVABLE_OBJECTS[kind]().save(path)
    assert path.stat().st_size > 0


def test_classifier_save_onto_other_classes_raises(tmp_path: Path) -> None:
    Classifier.train(CROPS, ["cat", "dog"] * 2).save(tmp_path / "model")
    with pytest.raises(FileExistsError, match="class `cat`"):
        Classifier.train(CROPS, [0, 1] * 2).save(tmp_path / "model")


def test_gallery_save_onto_other_entries_raises(tmp_path: Path) -> None:
    build_gallery(0, 1).save(tmp_path / "gallery")
    with pytest.raises(FileExistsError, match="person 0.*append=True.*overwrite=True"):
        build_gallery(1, 2).save(tmp_path / "gallery")
    assert len(reid.Gallery.load(tmp_path / "gallery")) == 2


def test_gallery_save_after_remove_replaces_file(tmp_path: Path) -> None:
    build_gallery(0, 1).save(tmp_path / "gallery")
    gallery = reid.Gallery.load(tmp_path / "gallery")
    gallery.remove("person 0")
    gallery.save(tmp_path / "gallery")
    assert reid.Gallery.load(tmp_path / "gallery").sightings == [{"source": "person 1"}]


@pytest.mark.skipif(sys.platform != "linux", reason="it needs RLIMIT_AS and /proc")
@pytest.mark.parametrize(
    "call",
    [
        "brownian.open(path)",
        "detector.detect(large)",
        "list(detector.stream([large]))",
        "brownian.to_rgb(np.broadcast_to(np.uint16(9), large.shape), sample_range=(0, 99))",
        "brownian.Classifier.train([large, large], [0, 1], layers='own', engine=engine)",
        "brownian.reid.Gallery(engine=engine).add([path])",
    ],
)
def test_failed_allocation_raises_memory_error(fresh_python: Callable[[str], str], tmp_path: Path, call: str) -> None:
    with (path := tmp_path / "large.pgm").open("wb") as file:
        file.truncate(file.write(b"P5 12000 12000 255\n") + 12_000**2)
    output = fresh_python(f"""
        import resource
        path = {str(path)!r}
        large = np.broadcast_to(np.uint8(9), (12_000, 12_000, 3))
        engine = brownian.Engine("cpu", threads=1)
        detector = brownian.Detector.people(engine=engine)
        list(detector.stream([brownian.to_rgb(street)]))
        limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (300 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        try:
            {call}
        except MemoryError:
            print(len(detector.detect(street)))
    """)
    assert output.split() == ["3"]


@pytest.mark.parametrize(
    "call",
    [lambda: brownian.open(ANIMATION), lambda: list(Detector.people().stream([ANIMATION]))],
    ids=["calling-thread", "engine-thread"],
)
def test_log_warning_reaches_logging(call: Callable[[], object], caplog: pytest.LogCaptureFixture) -> None:
    call()
    [(name, level, message)] = caplog.record_tuples
    assert (name, level) == ("brownian", logging.WARNING) and "animated.png" in message


def test_log_from_engine_threads_at_exit_does_not_hang(fresh_python: Callable[[str], str]) -> None:
    output = fresh_python(f"""
        import logging, sys
        logging.basicConfig(stream=sys.stdout)
        stream = brownian.Detector.people().stream([{str(ANIMATION)!r}] * 100, depth=50)
        next(stream)
    """)
    assert output.startswith("WARNING:brownian:")
