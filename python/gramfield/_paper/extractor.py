"""From series, through images and a tiled network, to the features that the SVM reads."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import FLOAT32
from .._base.batch import Batch
from .._base.memory import allocate
from .._base.types import Array
from .._fields.drawing import BatchImages
from .._fields.options import ImageOptions
from .._linear.svm import ColumnGroup, LinearSvm
from .network import TiledCNN

#: The network squares its responses, so it cannot tell a pixel from its negative. These are added
#: to the fields that run from -1 to 1, so that no pixel is negative.
FIELD_OFFSETS = {"gasf": 1, "gadf": 1}

#: At its full weight, the transition field's noise drowns the other fields.
FIELD_WEIGHTS = {"mtf": 0.5}

#: Images exist only this many at a time, on their way to features.
_IMAGES_AT_ONCE = 256

#: The share of the features' total variance that the extra features get. It was chosen by
#: cross-validation on the paper's Animal tracks, where the regions say more than the images.
_EXTRA_SHARE = 0.9


class Inputs(NamedTuple):
    """The series that are drawn, and a row for each of any features that bypass the network."""

    series: Batch
    extra: Array | None = None


@dataclasses.dataclass(frozen=True)
class FeatureExtractor:
    """Draws series with some options, and passes the images through a network."""

    options: ImageOptions
    missing: Any
    network: TiledCNN

    def images(self, series: Batch, rows: slice = slice(None)) -> Array:
        """Return the float32 images of consecutive series, as the network sees them."""
        images = BatchImages(
            series, self.options, missing=self.missing, dtype=FLOAT32, n_jobs=self.network.n_jobs
        ).draw(rows)
        fields = self.options.fields
        for index, field in enumerate(fields):
            planes = images[:, index :: len(fields)]
            if field in FIELD_OFFSETS:
                planes += FIELD_OFFSETS[field]
            if field in FIELD_WEIGHTS:
                planes *= FIELD_WEIGHTS[field]
        return images

    def features(self, inputs: Inputs, rows: slice = slice(None)) -> Array:
        """Return the features of consecutive series."""
        features = self.network.transform(self.images(inputs.series, rows))
        # The root of each unit's share of the total: an image's contrast then counts for nothing.
        features /= features.sum(axis=1, keepdims=True)
        np.sqrt(features, out=features)
        if inputs.extra is None:
            return features
        return np.hstack([features, inputs.extra[rows]])

    def svm(self, inputs: Inputs, labels: Array, n_classes: int) -> LinearSvm:
        """Return an SVM that is ready to be fitted on the features of every series."""
        features = self._all_features(inputs)
        threads = checks.threads(self.network.n_jobs)
        if inputs.extra is None:
            return LinearSvm(features, labels, n_classes, threads)
        first_extra = features.shape[1] - inputs.extra.shape[1]
        column_groups = [
            ColumnGroup(slice(None, first_extra), 1 - _EXTRA_SHARE),
            ColumnGroup(slice(first_extra, None), _EXTRA_SHARE),
        ]
        return LinearSvm(features, labels, n_classes, threads, column_groups)

    def _all_features(self, inputs: Inputs) -> Array:
        first_slice, *other_slices = inputs.series.slices(_IMAGES_AT_ONCE)
        first = self.features(inputs, first_slice)
        if not other_slices:
            return first
        features = allocate((len(inputs.series), first.shape[1]), FLOAT32, "use smaller images")
        features[first_slice] = first
        for rows in other_slices:
            features[rows] = self.features(inputs, rows)
        return features
