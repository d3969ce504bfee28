"""Spread detection and gallery building over a Dask cluster.

    python cluster.py SCHEDULER_ADDRESS PHOTO...

Every worker must be able to read the files. Give each one thread (`dask worker --nthreads 1`): its engine takes
the machine's cores, or its GPU.
"""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from distributed import Client

from brownian import Detections, Detector, Engine
from brownian.reid import Gallery, Model

Tool = TypeVar("Tool")
Part = TypeVar("Part")


def spread(
    client: Client, work: Callable[[list[str], Tool], Part], files: Sequence[str], tool: Tool, batch: int
) -> list[Part]:
    # A task's result reaches each worker once and, unlike scattered data, is made again if its worker dies.
    shared = client.submit(lambda: tool, pure=False)
    tasks = [
        client.submit(work, list(files[at : at + batch]), shared, pure=False) for at in range(0, len(files), batch)
    ]
    return list(client.gather(tasks))


def detect_batch(files: list[str], detector: Detector) -> list[Detections]:
    return list(detector.stream(files))


def detect_all(client: Client, detector: Detector, files: Sequence[str], batch: int = 64) -> list[Detections]:
    return [found for part in spread(client, detect_batch, files, detector, batch) for found in part]


def index_batch(files: list[str], empty: Gallery) -> Gallery:
    gallery = Gallery(empty.model, engine=empty.engine)
    gallery.add(files)
    return gallery


def index_all(
    client: Client, model: Model, files: Sequence[str], engine: Engine | None = None, batch: int = 1024
) -> Gallery:
    gallery = Gallery(model, engine=engine)
    for part in spread(client, index_batch, files, Gallery(model, engine=engine), batch):
        gallery.extend(part)
    return gallery


if __name__ == "__main__":
    address, *photos = sys.argv[1:]
    with Client(address) as client:
        for photo, people in zip(photos, detect_all(client, Detector.people(), photos), strict=True):
            print(photo, people.boxes.tolist())
