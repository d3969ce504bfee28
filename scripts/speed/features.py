"""Each feature through each interface, beside its peer, on one thread."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from common import METRICS, best_seconds, random_covariances
from oracle import pack_triangles
from rigid_object import write_set

import brownian
from brownian import reid

from . import peers
from .rig import CROP, HD, ODD, UHD8, VGA, Rig, Size, name
from .through_c import ThroughC

Call = Callable[[], object]
ONE_THREAD = ["--backend=cpu", "--threads=1"]


@dataclass
class Job:
    title: str
    rust: list[object]
    command: list[object]
    python: Call
    c: Call | None = None
    peer: tuple[str, Call] | None = None


@dataclass
class Timed:
    title: str
    seconds: dict[str, float]
    mebibytes: float
    peer: tuple[str, float] | None


class Jobs:
    def __init__(self, rig: Rig) -> None:
        self.rig, self.c, self.engine = rig, ThroughC(rig.build), brownian.Engine("cpu", threads=1)

    def __iter__(self) -> Iterator[Job]:
        for size in (CROP, HD, UHD8):
            yield self.grid(size, 12, 16, 8)
        yield self.grid(ODD, 3, 9, 5)
        yield self.grid(ODD, 64, 21, 11)
        yield self.grid(ODD, 12, 16, 8, "float32")
        yield self.regions(VGA, 100)
        yield self.regions(HD, 100_000)
        for metric in METRICS:
            yield self.distances(500, 11, metric)
        yield self.distances(100, 64, "geodesic")
        for size in (CROP, VGA, ODD, UHD8):
            yield self.detect(size, "people-boosted")
        for size in (VGA, HD):
            yield self.detect(size, "people-linear")
        yield self.train()
        yield self.index()
        yield self.rank(100_000)

    def grid(self, size: Size, count: int, patch: int, stride: int, dtype: str = "uint8") -> Job:
        file = self.rig.layers(size, count, dtype)
        layers = np.load(file)
        out = brownian.describe(layers, patch, stride, layers="own")
        return Job(
            f"grid: {name(size)}, {count} layers of {dtype}, patch {patch}, stride {stride}",
            ["grid", file, patch, stride],
            ["describe", file, f"--patch={patch}", f"--stride={stride}", "--out", os.devnull],
            lambda: brownian.describe(layers, patch, stride, layers="own", out=out, engine=self.engine),
            self.c.grid(layers, patch, stride, out),
            ("OpenCV", lambda: peers.grid_sums(cv2.split(layers), patch, stride)),
        )

    def regions(self, size: Size, count: int) -> Job:
        file, csv = self.rig.layers(size), self.rig.regions(size, count)
        layers, boxes = np.load(file), np.loadtxt(csv, np.uintp, delimiter=",", skiprows=1)
        out = brownian.describe_regions(layers, boxes, layers="own")
        np.testing.assert_allclose(out, peers.matrices(peers.region_sums(cv2.split(layers), boxes), 12), atol=1e-4)
        return Job(
            f"regions: {count:,} in {name(size)}",
            ["regions", file, csv],
            ["describe", file, "--regions", csv, "--out", os.devnull],
            lambda: brownian.describe_regions(layers, boxes, layers="own", engine=self.engine),
            self.c.regions(layers, boxes, out),
            ("OpenCV", lambda: peers.region_sums(cv2.split(layers), boxes)),
        )

    def distances(self, count: int, side: int, metric: str) -> Job:
        a, b = (random_covariances(count, side, seed) for seed in (0, 1))
        left, right = (np.ascontiguousarray(pack_triangles(squares), np.float32) for squares in (a, b))
        files = [self.rig.command.saved(left, "a"), self.rig.command.saved(right, "b")]
        out = brownian.distances(left, right, metric)  # type: ignore[arg-type]
        np.testing.assert_allclose(out[:9], peers.distances(a[:9], b, metric), rtol=1e-4)
        return Job(
            f"{metric} distances: {count}×{count}, {side} layers",
            ["distances", *files, metric],
            ["distance", *files, f"--metric={metric}", "--out", os.devnull],
            lambda: brownian.distances(left, right, metric, engine=self.engine),  # type: ignore[arg-type]
            self.c.distances(left, right, metric, out),
            ("pyRiemann", lambda: peers.distances(a, b, metric)),
        )

    def detect(self, size: Size, model: str) -> Job:
        file, detector = self.rig.photo(size), brownian.Detector.load(model, engine=self.engine)
        image = brownian.open(file)
        return Job(
            f"{model}: {name(size)}",
            ["detect", file, model],
            ["detect", file, "--model", model],
            lambda: detector.detect(image),
            self.c.detect(image, model),
            ("OpenCV's HOG", lambda: peers.hog([image])),
        )

    def train(self) -> Job:
        boxes = write_set(sorted(self.rig.photos.iterdir())[:20], self.rig.folder, "signs", np.random.default_rng(0))
        return Job(
            "training a detector: 20 VGA photos",
            ["train", boxes],
            ["train", "--boxes", boxes, "--out", os.devnull],
            lambda: brownian.Detector.train(boxes, engine=self.engine),
        )

    def index(self) -> Job:
        return Job(
            "signatures: 64 crops, from their files",
            ["index", self.rig.crops],
            ["reid", "index", self.rig.crops, "--out", os.devnull],
            lambda: reid.Gallery(engine=self.engine).add(self.rig.crops),
        )

    def rank(self, count: int) -> Job:
        file, crop, query = self.rig.gallery(count), self.rig.crops / "0.png", reid.Gallery()
        gallery = reid.Gallery.load(file, engine=self.engine)
        query.add([crop])
        rows, row = gallery.signatures, query.signatures[0]
        squares = np.einsum("ij,ij->i", rows, rows)
        return Job(
            f"ranking: a gallery of {count:,}",
            ["rank", crop, file],
            ["reid", "rank", crop, "--gallery", file],
            lambda: gallery.rank(query),
            peer=("NumPy", lambda: peers.nearest(row, rows, squares, 10)),
        )


def time_features(rig: Rig) -> Iterator[Timed]:
    for job in Jobs(rig):
        whole, mebibytes = rig.whole(*job.command, *ONE_THREAD)
        seconds = {"Rust": rig.rust(*job.rust), "Python": best_seconds(job.python), "command": whole}
        seconds |= {"C": best_seconds(job.c)} if job.c else {}
        yield Timed(job.title, seconds, mebibytes, job.peer and (job.peer[0], best_seconds(job.peer[1])))
