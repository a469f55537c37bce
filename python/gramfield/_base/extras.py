"""Moved to `errors`."""

from .errors import require_extra

__all__ = ["require_extra"]
