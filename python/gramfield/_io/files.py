"""Moved to `outputs`."""

from .outputs import rename_to_free

__all__ = ["rename_to_free"]
