"""The old name of `Times`."""

from .times import Times as Clock

__all__ = ["Clock"]
