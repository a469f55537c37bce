"""Moved to `images`."""

from .images import WindowImages as WindowImages
