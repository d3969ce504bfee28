"""Crops as vectors, for scikit-learn 1.6 or later.

model = make_pipeline(CropFeatures(), LogisticRegression()).fit(crops, labels)
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _arrays, _native
from ._classify import CropLoader, Crops, settings
from ._engine import Engine, opened
from ._jobs import Watcher
from ._types import Descriptor, Floats, Format, Layers, SampleRange, Scale

__all__ = ["CropFeatures"]


class CropFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns each crop into the matrices of a grid of patches, standardised for a linear classifier.

    Crops are a list or an array of pictures of any sizes, or their paths. The settings are those of
    `brownian.Classifier.train`, and `fit` works out the ones that are None.
    """

    sample_range: SampleRange | None = None

    def __init__(
        self,
        *,
        format: Format | None = None,
        sample_range: SampleRange | None = None,
        layers: Layers = "standard",
        size: tuple[int, int] | None = None,
        descriptor: Descriptor | None = None,
        patch: int | None = None,
        stride: int | None = None,
        tangent: bool = False,
        means: bool = False,
        scale: Scale | Literal["none"] | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.format, self.layers, self.size, self.descriptor = format, layers, size, descriptor
        self.patch, self.stride, self.tangent, self.means = patch, stride, tangent, means
        self.scale, self.engine = scale, engine
        self.sample_range = sample_range

    def fit(self, X: Crops, y: object = None) -> "CropFeatures":
        """Take the size, the scalings and each feature's mean and deviation from up to 2,048 of the crops."""
        chosen = settings(**self.get_params(deep=False), seed=0)
        crops, ranges = self._create_loader().load_for_training(X)
        self.features_ = _native.Features.fit(opened(self.engine), crops, chosen | ranges, Watcher(strict=True))
        return self

    def transform(self, X: Crops) -> Floats:
        """A row of float32 for each crop."""
        check_is_fitted(self)
        crops = self._create_loader().load_for_model(X, self.features_)
        return self.features_.of(opened(self.engine), crops, Watcher(strict=True))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """A name for each column."""
        check_is_fitted(self)
        return np.array([f"cropfeatures{index}" for index in range(self.features_.dimensions())], dtype=object)

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _create_loader(self) -> CropLoader:
        has_own_layers = _arrays.joined(self.layers) == _arrays.OWN
        return CropLoader(has_own_layers, self.format, self.sample_range, self.engine)
