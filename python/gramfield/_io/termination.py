"""Letting `finally` blocks run when the process is told to end."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

#: What `kill`, Docker and Slurm send, and what closing a terminal sends. Windows has no SIGHUP.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

#: Shells report a death by the signal N as the status 128 + N.
_SIGNAL_STATUS = 128


@contextlib.contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Make SIGTERM raise `SystemExit` inside the block, and end the process once it is left.

    A signal that the program handles or ignores is left to it. Python lets only the main thread
    handle signals, so in any other this does nothing.
    """
    received: list[int] = []

    def unwind(number: int, frame: FrameType | None) -> None:
        if not received:  # A second signal must not cut the cleaning short.
            received.append(number)
            raise SystemExit(_SIGNAL_STATUS + number)

    try:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, unwind)
        yield
    finally:
        for number in _SIGNALS:
            if signal.getsignal(number) is unwind:
                signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
