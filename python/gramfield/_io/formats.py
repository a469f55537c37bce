"""Moved to `export`."""

from .export import images_output, is_npy

__all__ = ["images_output", "is_npy"]
