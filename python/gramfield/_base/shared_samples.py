"""Moved to `batch`."""

from .batch import SharedSamples, Windowing, is_other_rate

__all__ = ["SharedSamples", "Windowing", "is_other_rate"]
