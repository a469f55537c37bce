"""Moved to `cutting`."""

from .cutting import hold_gaps as hold_gaps
from .cutting import with_nan_for_gaps as with_nan_for_gaps
