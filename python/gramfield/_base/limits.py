"""Limits on input that several stages share."""

from .errors import InputError

#: Far more than any recording has. Input with more is nearly always the wrong way round.
MAX_CHANNELS = 1 << 16


def check_signal_channels(shape: tuple[int, ...]) -> None:
    """Refuse a signal, of shape (channels, time), with no channels or too many."""
    channels, _ = shape
    if channels == 0:
        raise InputError("the signal is empty: it has no channels")
    if channels > MAX_CHANNELS:
        raise InputError(
            f"the signal has {channels:,} channels, and the limit is {MAX_CHANNELS:,}. Time is the "
            "last axis of an array: if it runs down the rows, pass the transpose"
        )
