"""One point of the paper's grid: from series, through images and a network, to an SVM."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import FLOAT32
from .._base.batch import Batch
from .._base.memory import allocate
from .._base.types import Array
from .._fields.drawing import plan_for
from .._linear.svm import LinearSvm
from .network import TiledCNN

#: The network squares its responses, so it cannot tell a pixel from its negative. Fields that
#: have both are lifted until they have not.
LIFTS = {"gasf": 1, "gadf": 1}

#: At its full weight, the transition field's noise drowns the other fields.
WEIGHTS = {"mtf": 0.5}

#: Images exist only this many at a time, on their way to features.
_IMAGES_AT_ONCE = 256

#: The share of the features' power that extra features get.
_EXTRA_SHARE = 0.9


class Pipeline(NamedTuple):
    """The options of ``encode``, a network, and any features that bypass both."""

    options: dict[str, Any]
    network: TiledCNN
    extra: Callable[[Batch], Array] | None = None

    def images(self, batch: Batch, rows: slice = slice(None)) -> Array:
        """Return the float32 images of consecutive series."""
        options, shape = dict(self.options), (len(batch), batch.channels, None)
        plan = plan_for(
            shape,
            batch.dtype,
            True,
            options.pop("missing"),
            FLOAT32,
            self.network.n_jobs,
            **options,
        )
        images = plan.images(batch, rows)
        fields = checks.one_or_more("fields", options["fields"])
        for index, field in enumerate(fields):
            if field in LIFTS:
                images[:, index :: len(fields)] += LIFTS[field]
            if field in WEIGHTS:
                images[:, index :: len(fields)] *= WEIGHTS[field]
        return images

    def features(self, batch: Batch, rows: slice) -> Array:
        """Return the features of consecutive series."""
        maps = self.network.transform(self.images(batch, rows))
        # The root of each unit's share: an image's overall contrast then counts for nothing.
        maps /= maps.sum(axis=1, keepdims=True)
        np.sqrt(maps, out=maps)
        return maps if self.extra is None else np.hstack([maps, self.extra(batch.take(rows))])

    def svm(self, batch: Batch, labels: Array, n_classes: int) -> LinearSvm:
        """Return an SVM, ready to be fitted on the features of every series."""
        first, *others = batch.slices(_IMAGES_AT_ONCE)
        features = head = self.features(batch, first)
        if others:
            features = allocate((len(batch), head.shape[1]), FLOAT32, "use smaller image_sizes")
            features[first] = head
            for rows in others:
                features[rows] = self.features(batch, rows)
        width = 0 if self.extra is None else self.extra(batch.take([0])).shape[1]
        groups = [(head.shape[1] - width, 1 - _EXTRA_SHARE), (width, _EXTRA_SHARE)] if width else []
        return LinearSvm(features, labels, n_classes, checks.threads(self.network.n_jobs), groups)

    def score(
        self,
        unlabelled: Batch,
        batch: Batch,
        labels: Array,
        n_classes: int,
        penalties: list[float],
        folds: Array,
    ) -> tuple[TiledCNN, Array]:
        """Pretrain the network; return it, and the cross-validated accuracy at each penalty."""
        self.network.fit(self.images(unlabelled))
        return self.network, 1 - self.svm(batch, labels, n_classes).cross_validate(penalties, folds)
