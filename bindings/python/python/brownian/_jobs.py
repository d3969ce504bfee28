"""How long jobs report back."""

import warnings

from ._types import Progress


class Watcher:
    """Passes on what a job tells. If `strict`, an input that cannot be used ends the job."""

    def __init__(self, progress: Progress | None = None, *, strict: bool = False) -> None:
        self.progress, self.strict = progress, strict

    def step(self, phase: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(phase, done, total)

    def warning(self, message: str, depth: int = 3) -> None:
        warnings.warn(message, stacklevel=depth)

    def failure(self, message: str) -> None:
        if self.strict:
            raise ValueError(message)
        self.warning(message, depth=4)
