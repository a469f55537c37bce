"""Bringing images to the range that a pretrained network expects."""

from typing import Any

import numpy as np

from .._base import checks
from .._base.errors import option
from .._base.types import Array
from .._fields.options import ImageOptions

#: The means and standard deviations of red, green and blue, from 0 to 1, with which torchvision's
#: and most of timm's networks were trained.
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

#: These fields run from -1 to 1. The others start at 0.
_SIGNED_FIELDS = ("gasf", "gadf")

_EXPECTED = "None, 'imagenet' or a pair (means, standard deviations)"


class Normaliser:
    """Takes each plane from its field's range to [0, 1], as in a picture, and standardises it."""

    def __init__(self, normalize: Any, options: ImageOptions, planes: int) -> None:
        means, deviations = _statistics(normalize, planes)
        fields = np.resize(options.fields, planes)
        lows = np.where(np.isin(fields, _SIGNED_FIELDS), -1.0, 0.0)
        widths = 1 - lows
        self._factors = (1 / (widths * deviations)).tolist()
        self._offsets = ((-lows / widths - means) / deviations).tolist()
        self._has_no_range = ((fields == "recurrence") & (options.threshold is None)).tolist()

    def apply(self, images: Array) -> None:
        """Normalise (images, planes, side, side) in place."""
        # One plane at a time stays in the cache between the two passes.
        for image in images:
            for index, plane in enumerate(image):
                if self._has_no_range[index]:
                    plane /= plane.max() or 1
                plane *= self._factors[index]
                plane += self._offsets[index]


def _statistics(normalize: Any, planes: int) -> tuple[Array, Array]:
    """Return a mean and a standard deviation for each plane."""
    pair = IMAGENET if isinstance(normalize, str) and normalize == "imagenet" else normalize
    if not checks.is_sequence(pair) or len(pair) != 2:
        raise checks.refusal("normalize", f"must be {_EXPECTED}, got {normalize!r}")
    means, deviations = (_for_each_plane(values, planes) for values in pair)
    if not (np.isfinite([means, deviations]).all() and (deviations > 0).all()):
        raise checks.refusal(
            "normalize", f"needs finite means and standard deviations above 0, got {normalize!r}"
        )
    return means, deviations


def _for_each_plane(values: Any, planes: int) -> Array:
    """Repeat the values, so that those for three fields serve every channel of the series."""
    numbers = [checks.real("normalize", each) for each in checks.one_or_more("normalize", values)]
    if planes % len(numbers):
        raise checks.refusal(
            "normalize",
            f"is for {len(numbers)} planes, but the images have {planes}: draw {len(numbers)} "
            f"{option('fields')}, or give your own, such as {option('normalize', (0.5, 0.25))}",
        )
    return np.resize(numbers, planes)
