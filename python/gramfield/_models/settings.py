"""The options that `FieldFeatures` and the models share, checked."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._base import checks
from .._base.batch import interpolates
from .._base.errors import bad_option
from .views import VIEWS

MOST_BANDS = 1024

#: The most series whose features are held at once, for one ridge.
MOST_AT_ONCE = 5000


class Settings(NamedTuple):
    """What the user has asked of the features."""

    n_bands: int | None
    #: The views to choose among. If the user has named them, each is read.
    views: tuple[str, ...]
    are_views_named: bool
    may_drop_channels: bool
    standardize: bool | Literal["auto"]
    interpolate: bool
    threads: int | None

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Check an estimator's options."""
        n_bands = estimator.n_bands
        if n_bands is not None:
            n_bands = checks.count("n_bands", n_bands, most=MOST_BANDS)
        are_views_named = not _is_auto(estimator.views)
        standardize = estimator.standardize
        if not _is_auto(standardize) and not isinstance(standardize, bool | np.bool_):
            raise bad_option("standardize", f"must be 'auto', True or False, got {standardize!r}")
        return cls(
            n_bands,
            _named_views(estimator.views) if are_views_named else VIEWS,
            are_views_named,
            checks.choice("channels", estimator.channels, ("auto", "all")) == "auto",
            standardize,
            interpolates(estimator.missing),
            checks.threads(estimator.n_jobs),
        )

    def most_at_once(self, n_channels: int) -> int:
        """Return `MOST_AT_ONCE`, or fewer with over 64 bands, so that features stay near 1 GB."""
        n_bands = self.n_bands or min(n_channels, MOST_BANDS)
        return MOST_AT_ONCE * 64 // max(n_bands, 64)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _named_views(views: Any) -> tuple[str, ...]:
    names = list(views) if isinstance(views, list | tuple) else [views]
    if not names or not all(isinstance(name, str) and name in VIEWS for name in names):
        raise bad_option("views", f"must be 'auto' or some of {VIEWS}, got {views!r}")
    return tuple(view for view in VIEWS if view in names)
