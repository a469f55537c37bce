"""Moved to `_base.folds`."""

from .._base.folds import N_FOLDS as N_FOLDS
from .._base.folds import Fold as Fold
from .._base.folds import contiguous_folds as contiguous_folds
from .._base.folds import find_reach as find_reach
