"""Person re-identification: given a crop of a person, rank a gallery from other cameras.

    gallery = Gallery()
    gallery.add(crops, names)
    best = gallery.rank([query])[0][0].source

Crops are a list of pictures of any sizes or their paths, or the path of a folder.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _arrays, _labels, _native
from ._classify import Crops, gathered
from ._engine import Engine, opened
from ._jobs import Watcher
from ._types import File, Floats, Format, Image, Progress, SampleRange

__all__ = ["Gallery", "Match", "Model", "evaluate"]

Names = Iterable[object] | None
Layout = Literal["auto", "names", "names-with-distractors", "people", "cameras", "views", "market", "market-shared"]


@dataclass(frozen=True, repr=False)
class Model:
    """Turns crops into signatures. `untrained`, `train` and `load` make one."""

    _model: _native.ReidModel

    @classmethod
    def untrained(cls, method: str = "hierarchical") -> "Model":
        """A method that has learnt nothing: "hierarchical", "mrcg", "brownian", "covariance", "colour" or others."""
        return cls(_native.ReidModel.untrained(method))

    @classmethod
    def train(
        cls,
        crops: Crops,
        people: Names = None,
        cameras: Names = None,
        *,
        layout: Layout = "auto",
        method: str = "hierarchical",
        format: Format | None = None,
        sample_range: SampleRange | None = None,
        seed: int = 0,
        progress: Progress | None = None,
        engine: Engine | None = None,
    ) -> "Model":
        """Learn which differences tell people apart, from each crop's person and, if known, its camera.

        With no `people`, `crops` is one or more folders, with Market-1501's names or a subfolder for each person.
        `layout` settles how to read a directory that is ambiguous. A person of None, NaN or -1 is junk.
        """
        data = _labelled(crops, people, cameras, layout, format, sample_range, engine)
        return cls(
            _native.ReidModel.train(opened(engine), data, method, _arrays.count(seed, "seed"), Watcher(progress))
        )

    @classmethod
    def load(cls, path: File) -> "Model":
        """Read a model's file."""
        return cls(_native.ReidModel.load(path))

    def save(self, path: File, *, overwrite: bool = False) -> None:
        """Write the model's file, which the command line takes too.

        Without `overwrite`, it replaces only an empty file or another such model, and otherwise raises FileExistsError.
        """
        self._model.save(path, overwrite)

    @property
    def method(self) -> str:
        """How it describes a person."""
        return self._model.about()[0]

    @property
    def is_trained(self) -> bool:
        """Whether it has learnt from labelled crops."""
        return self._model.about()[1]

    def __repr__(self) -> str:
        return f"<{self._model}>"


class Match(NamedTuple):
    """An entry of a gallery: its place, its name, and how far it is from the query."""

    place: int
    source: str
    distance: float


class Gallery:
    """Named signatures, all from one model. The default is the hierarchical method, untrained.

    Threads may rank against one gallery together, but not while it is being changed.
    """

    _removed_names: frozenset[str] = frozenset()

    def __init__(self, model: Model | None = None, *, engine: Engine | None = None) -> None:
        self.model, self.engine = Model(_inner(model) or Model.untrained()._model), engine
        self._entries = _native.Gallery.empty(self.model._model)

    @classmethod
    def load(cls, path: File, model: Model | None = None, *, engine: Engine | None = None) -> "Gallery":
        """Read a gallery's file. One that was built with a trained model needs that model."""
        entries, found = _native.Gallery.load(path, _inner(model))
        gallery = cls(Model(found), engine=engine)
        gallery._entries = entries
        return gallery

    def save(self, path: File, *, append: bool = False, overwrite: bool = False) -> None:
        """Write the gallery's file. With `append`, what is in it stays, even if several processes add at once.

        Otherwise, without `overwrite`, it replaces only an empty file or a gallery whose entries it holds or has
        had removed by `remove`. Any other file raises FileExistsError.
        """
        if append and overwrite:
            raise ValueError("append and overwrite exclude each other")
        if append:
            self._entries.add_to_file(path)
        else:
            self._entries.save(path, overwrite, self._removed_names)

    def add(
        self,
        crops: Crops,
        names: Names = None,
        *,
        camera: str | None = None,
        format: Format | None = None,
        sample_range: SampleRange | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Add an entry for each crop, named by `names`, its file, or else a number that no entry has.

        A folder from `brownian detect --crops` gives one for each track. A file that cannot be read is left out
        with a warning, and an entry that is here already is not added again.
        """
        self._entries.append(self._signed(self._each(crops, names, camera, format, sample_range), Watcher(progress)))

    def add_shots(
        self,
        crops: Crops,
        name: object,
        *,
        camera: str | None = None,
        format: Format | None = None,
        sample_range: SampleRange | None = None,
    ) -> None:
        """Add one entry for several crops of one person."""
        sightings = _native.Sightings()
        sightings.add(gathered(crops, format, sample_range, self.engine), str(name), camera)
        self._entries.append(self._signed(sightings, Watcher()))

    def extend(self, other: "Gallery") -> None:
        """Add the entries of a gallery from the same model."""
        if other is not self:
            self._entries.append(other._entries)

    def remove(self, *names: object) -> None:
        """Forget every entry of these names."""
        removed_names = {str(name) for name in names}
        self._entries.remove(removed_names)
        self._removed_names |= removed_names

    def rank(
        self,
        queries: "Crops | Gallery",
        top: int = 10,
        *,
        camera: str | None = None,
        format: Format | None = None,
        sample_range: SampleRange | None = None,
    ) -> list[list[Match]]:
        """The `top` entries nearest to each query, nearest first. Ties keep the gallery's order."""
        if isinstance(queries, Gallery):
            signed = queries._entries
        else:
            signed = self._signed(self._each(queries, None, camera, format, sample_range), Watcher(strict=True))
        ranked = self._entries.rank(opened(self.engine), signed, _arrays.count(top, "top"))
        return [list(map(Match._make, matches)) for matches in ranked]

    @property
    def sightings(self) -> list[dict[str, Any]]:
        """Each entry's `source`, which is its name, and its `camera` and `track` if they are known."""
        return self._entries.sightings()

    @property
    def signatures(self) -> Floats:
        """(entries, values). `subtracted` says how a trained model's are compared."""
        return self._entries.signatures()

    @property
    def subtracted(self) -> int:
        """How many of a signature's last values count against a distance.

        The squared distance is the sum of the other values' squared differences less that of these, and at least 0.
        """
        return self._entries.subtracted()

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<a gallery of {len(self)} from {self.model._model}>"

    def _each(
        self, crops: Crops, names: Names, camera: str | None, format: Format | None, sample_range: SampleRange | None
    ) -> _native.Sightings:
        sightings, listed = _native.Sightings(), _listed(crops)
        first, texts = self._entries.next_number, _texts(names, len(listed), "names", "entries (a path is one)")
        for place, (crop, name) in enumerate(zip(listed, texts, strict=True), first):
            if name is None and isinstance(crop, str | os.PathLike):
                sightings.add_path(crop, camera, sample_range)
            else:
                sightings.add(gathered([crop], format, sample_range, self.engine), name or str(place), camera)
        return sightings

    def _signed(self, sightings: _native.Sightings, watcher: Watcher) -> _native.Gallery:
        return _native.Gallery.of(opened(self.engine), self.model._model, sightings, watcher)


def evaluate(
    crops: Crops,
    people: Names = None,
    cameras: Names = None,
    *,
    layout: Layout = "auto",
    method: str = "hierarchical",
    model: Model | None = None,
    learning: Literal["metric", "means", "nothing"] | None = None,
    shots: int | None = None,
    trials: int = 10,
    format: Format | None = None,
    sample_range: SampleRange | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    engine: Engine | None = None,
) -> dict[str, Any]:
    """Score a method by its paper's protocol, or a model as it is, on data such as `Model.train` takes.

    The result has `rank_1`, `map`, `nauc`, the `cmc` curve and more. A `model` that was trained on the
    crops that it would be scored on raises ValueError.
    """
    data = _labelled(crops, people, cameras, layout, format, sample_range, engine)
    counts = {"shots": shots, "trials": trials, "seed": seed}
    protocol = {"method": method, "learning": learning} | {name: _arrays.count(it, name) for name, it in counts.items()}
    return data.evaluate(opened(engine), _inner(model), protocol, Watcher(progress))


def _inner(model: Model | None) -> _native.ReidModel | None:
    if not isinstance(model, Model | None):
        raise TypeError(f"model must be a reid.Model, such as `reid.Model.load` gives, not {model!r}")
    return None if model is None else model._model


def _listed(crops: Crops) -> list[Image]:
    return [crops] if isinstance(crops, str | os.PathLike) else list(_arrays.many(crops))


def _texts(values: Names, count: int, what: str, counted: str = "crops") -> list[str | None]:
    if isinstance(values, str):
        raise TypeError(f"{what} must be a list, with one for each crop")
    items = [None] * count if values is None else _labels.to_label_list(values, what)
    # A table marks a missing value as NaN, which differs from itself.
    texts = [
        None if item is None or (isinstance(item, float | np.floating) and item != item) else str(item)
        for item in items
    ]
    if len(texts) != count:
        raise ValueError(f"there are {len(texts)} {what} for {count} {counted}")
    return texts


def _labelled(
    crops: Crops,
    people: Names,
    cameras: Names,
    layout: Layout,
    format: Format | None,
    sample_range: SampleRange | None,
    engine: Engine | None,
) -> _native.People:
    listed = _listed(crops)
    if people is None:
        folders = [folder for folder in listed if isinstance(folder, str | os.PathLike)]
        if len(folders) != len(listed):
            raise TypeError("pictures need `people`, with a name for each")
        return _native.People.open(folders, layout, sample_range)
    if layout != "auto":
        raise ValueError(f"layout={layout!r} says how directories label their crops, so it excludes `people`")
    found = gathered(listed, format, sample_range, engine)
    persons = [None if person in ("-1", "-1.0") else person for person in _texts(people, len(found), "people")]
    return _native.People(found, list(zip(persons, _texts(cameras, len(found), "cameras"), strict=True)))
