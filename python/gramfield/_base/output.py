"""Moved to `memory`."""

from .memory import fill, float_dtype, images_per_batch, is_direct, pixel_dtype, prepare

__all__ = ["fill", "float_dtype", "images_per_batch", "is_direct", "pixel_dtype", "prepare"]
