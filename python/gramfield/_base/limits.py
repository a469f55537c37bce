"""Moved to `arrays`."""

from .arrays import MAX_CHANNELS, check_signal_channels

__all__ = ["MAX_CHANNELS", "check_signal_channels"]
