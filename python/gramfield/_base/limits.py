"""Limits on input that several stages share."""

MAX_CHANNELS = 1 << 16
