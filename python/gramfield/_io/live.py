"""Moved to `live_export`."""

from .live_export import LiveOutput, live_output

__all__ = ["LiveOutput", "live_output"]
