"""Detectors."""

import collections
import contextlib
import functools
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike

from . import _arrays, _images, _native
from ._detections import Detections
from ._engine import Engine, opened
from ._jobs import Watcher
from ._scanned_frame import ScannedFrame
from ._types import Descriptor, File, Floats, Format, Image, Layers, Progress, SampleRange

Scoring = Literal["auto", "host", "device"]
Labelled = File | Iterable[tuple[Image, ArrayLike]]

_built_in = functools.cache(_native.Model.find)


@dataclass(frozen=True)
class Detector:
    """Finds a model's objects in pictures. `people`, `load` and `train` make one.

    It keeps boxes that score at least `threshold`, and looks for objects from `min_height` to about `max_height`
    pixels tall. Halving `min_height` makes a scan four times as long. `dataclasses.replace` changes any of these.
    Any number of threads may share a detector, and it pickles with its model.
    """

    _model: _native.Model = field(repr=False)
    _: KW_ONLY
    threshold: float = 0.0
    min_height: float | None = None
    max_height: float | None = None
    scoring: Scoring = "auto"
    engine: Engine | None = None
    held_out: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    """After `train`, the scores on the pictures that it held out, as `evaluate` gives them."""

    def __post_init__(self) -> None:
        if not isinstance(self._model, _native.Model):
            raise TypeError("make a detector with Detector.people(), Detector.load(file) or Detector.train(data)")
        self._model.check(opened(self.engine), self._scan)

    @classmethod
    def people(
        cls,
        *,
        threshold: float = 0.0,
        min_height: float | None = None,
        max_height: float | None = None,
        engine: Engine | None = None,
    ) -> "Detector":
        """A detector for upright people, with the built-in model."""
        model = _built_in("people")
        return cls(model, threshold=threshold, min_height=min_height, max_height=max_height, engine=engine)

    @classmethod
    def load(
        cls,
        model: File,
        *,
        threshold: float = 0.0,
        min_height: float | None = None,
        max_height: float | None = None,
        engine: Engine | None = None,
    ) -> "Detector":
        """A detector from a model's file, or with the built-in model "people-linear"."""
        found = _native.Model.find(model)
        return cls(found, threshold=threshold, min_height=min_height, max_height=max_height, engine=engine)

    def save(self, path: File, *, overwrite: bool = False) -> None:
        """Write the model's file, which the command line takes too.

        Without `overwrite`, it replaces only an empty file or a detector of the same category, and otherwise
        raises FileExistsError.
        """
        self._model.save(path, overwrite)

    @property
    def category(self) -> str:
        """The name of what it finds."""
        return self._model.about()[0]

    @property
    def window(self) -> tuple[int, int]:
        """The width and height of the model's window."""
        return self._model.about()[1]

    @property
    def _scan(self) -> tuple[float, float | None, float | None, str]:
        return self.threshold, self.min_height, self.max_height, self.scoring

    def detect(
        self, image: Image, format: Format | None = None, *, sample_range: SampleRange | None = None
    ) -> Detections:
        """Return the objects in an image, by falling score. `format="bgr"` is for OpenCV's order.

        `sample_range` is the pair of values of a 16-bit or float image that become 0 and 255.
        """
        pixels, format = _images.load_pixels(image, format, sample_range)
        if sample_range is None and _images.is_uint16(pixels):
            sample_range = _images.infer_sample_range([pixels])
        rows = self._model.detect(opened(self.engine), self._scan, _images.picture(pixels, format, sample_range))
        return Detections(rows, frame=ScannedFrame.from_pixels(pixels, format, sample_range))

    def stream(
        self,
        frames: Iterable[Image],
        format: Format | None = None,
        *,
        sample_range: SampleRange | None = None,
        depth: int | None = None,
    ) -> Iterator[Detections]:
        """The objects in each frame, in order, with up to `depth` frames in flight.

        Arrays are copied, so the source may fill one again and again. Files are decoded on the engine's threads.
        Without `sample_range`, uint16 arrays share one bit depth or a slowly changing range, as in a Y4M file.
        A frame that fails raises in its turn, and ends the stream.
        """
        stream = self._model.stream(opened(self.engine), self._scan, _arrays.count(depth, "depth"), sample_range)
        scanned_frames: collections.deque[ScannedFrame] = collections.deque()
        failure: Exception | None = None

        def pictures() -> Iterator[File | _images.Picture]:
            nonlocal failure
            frame_range = sample_range
            range_tracker = _native.SampleRangeTracker()
            try:
                for frame in _arrays.many(frames):
                    if isinstance(frame, str | os.PathLike):
                        scanned_frames.append(ScannedFrame(None, sample_range))
                        yield frame
                        continue
                    pixels, frame_format = _images.load_pixels(frame, format, sample_range)
                    if sample_range is None and _images.is_uint16(pixels):
                        frame_range = range_tracker.update_range(_images.get_color_samples(pixels))
                    scanned_frames.append(ScannedFrame.from_pixels(pixels, frame_format, frame_range))
                    yield _images.picture(pixels, frame_format, frame_range)
            except Exception as error:
                failure = error

        rows: Floats | None
        for frame in pictures():
            rows = stream.push(frame) if isinstance(frame, tuple) else stream.push_file(frame)
            while rows is not None or (rows := stream.try_pop()) is not None:
                yield Detections(rows, frame=scanned_frames.popleft())
                rows = None
        while (rows := stream.pop()) is not None:
            yield Detections(rows, frame=scanned_frames.popleft())
        if failure is not None:
            raise failure

    def evaluate(
        self,
        data: Labelled,
        *,
        category: str | None = None,
        negatives: File | Iterable[Image] = (),
        format: Format | None = None,
        sample_range: SampleRange | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Score the detector on data such as `train` takes.

        The report has `log_average_miss_rate` by Dollár's protocol, `average_precision` as pycocotools' AP50, and
        the other keys that docs/detection.md defines.
        """
        with _files(data, category, self.category, negatives, format, sample_range) as files:
            return self._model.evaluate(opened(self.engine), self._scan, files, sample_range, Watcher(progress))

    @classmethod
    def train(
        cls,
        data: Labelled,
        *,
        category: str | None = None,
        negatives: File | Iterable[Image] = (),
        format: Format | None = None,
        sample_range: SampleRange | None = None,
        classifier: Literal["boosted", "linear"] | None = None,
        descriptor: Descriptor | Literal["hog", "sums"] = "brownian",
        tangent: bool = False,
        window: tuple[int, int] | None = None,
        layers: Layers = "standard",
        paired: Layers | None = None,
        mirror: bool = True,
        holdout: float = 0.2,
        seed: int = 0,
        progress: Progress | None = None,
        engine: Engine | None = None,
    ) -> "Detector":
        """Train on a COCO file, or on pairs of a picture and its (boxes, 4) as x, y, width and height.

        `negatives` is a folder or a list of pictures that hold no such object. `window` is a width and a height,
        and by default follows the boxes. `mirror` is for objects whose mirror image is one too. `holdout` is the
        share of the pictures that is kept for `held_out`. `progress` gets a phase's name, its steps done and its
        total. A picture or a box that cannot be used is left out with a warning. The same data and seed give
        the same model.
        """
        settings = {
            "classifier": classifier,
            "descriptor": descriptor,
            "tangent": tangent,
            "window": _arrays.sides(window, "window"),
            "layers": _arrays.joined(layers),
            "paired": None if paired is None else _arrays.joined(paired),
            "mirror": mirror,
            "holdout": holdout,
            "sample_range": sample_range,
            "seed": _arrays.count(seed, "seed"),
        }
        with _files(data, category, "object", negatives, format, sample_range) as files:
            model, held_out = _native.Model.train(opened(engine), files, settings, Watcher(progress))
        return cls(model, engine=engine, held_out=held_out)


@contextlib.contextmanager
def _files(
    data: Labelled,
    category: str | None,
    usual: str,
    negatives: File | Iterable[Image],
    format: Format | None,
    sample_range: SampleRange | None,
) -> Iterator["_native.Data"]:
    """Training reads each picture many times and holds few, so arrays wait in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="brownian-") as folder:

        def file(image: Image, name: str) -> File:
            if isinstance(image, str | os.PathLike):
                return image
            path = os.path.join(folder, f"{name}.png")
            _native.save_png(opened(None), _images.picture(image, format, sample_range), path)
            return path

        listed = [negatives] if isinstance(negatives, str | os.PathLike) else _arrays.many(negatives)
        others = [file(image, f"negative-{index}") for index, image in enumerate(listed)]
        if isinstance(data, str | os.PathLike):
            yield data, [], category, others
        else:
            images = [
                (file(image, f"picture-{index}"), _arrays.boxes(boxes).tolist())
                for index, (image, boxes) in enumerate(data)
            ]
            yield None, images, category or usual, others
