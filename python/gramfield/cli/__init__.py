"""The `gramfield` command. Results go to standard output, and all else to standard error."""

import contextlib
import errno
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, TextIO

from .._base.errors import OPTION_SPELLING
from ._flags import spell_flag
from ._parser import parse_arguments
from ._printing import note

#: The module with each command's function. Only that one is imported, with the libraries it uses.
_MODULES = {
    "evaluate": "_evaluate",
    "fit": "_models",
    "predict": "_models",
    "detect": "_detect",
    "encode": "_images",
    "stream": "_images",
    "plot": "_images",
}

#: What `kill`, Docker and Slurm send, and what closing a terminal sends. Windows has no SIGHUP.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

#: Shells report a death by the signal N as the status 128 + N.
_SIGNAL_STATUS = 128
_INTERRUPTED = _SIGNAL_STATUS + 2
_BROKEN_PIPE = _SIGNAL_STATUS + 13

_USER_ERRORS = (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    _write_utf8()
    arguments = parse_arguments(argv)
    try:
        with _unwinding_on_termination(), _messages_for_a_shell():
            _run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        _discard_output()
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        note("gramfield: interrupted")
        return _INTERRUPTED
    except _USER_ERRORS as error:
        note(f"gramfield: {_describe(error)}")
        return 1
    return 0


def _run(arguments: Namespace) -> None:
    module = importlib.import_module(f".{_MODULES[arguments.command]}", __name__)
    command = module.run if arguments.command == "detect" else getattr(module, arguments.command)
    with contextlib.redirect_stdout(_StandardOutput(sys.stdout)):
        command(arguments)
        sys.stdout.flush()


class _StandardOutput:
    """Standard output, whose closed pipe is a `BrokenPipeError` on Windows too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._closed_as_broken():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._closed_as_broken():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @staticmethod
    @contextlib.contextmanager
    def _closed_as_broken() -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError from error
            raise


def _discard_output() -> None:
    """Python flushes standard output once more as it exits, which must not fail again."""
    with contextlib.suppress(io.UnsupportedOperation):
        descriptor = sys.stdout.fileno()
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextlib.contextmanager
def _unwinding_on_termination() -> Iterator[None]:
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


def _write_utf8() -> None:
    """Make redirected output UTF-8. On Windows it would be in the system's code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextlib.contextmanager
def _messages_for_a_shell() -> Iterator[None]:
    """Make messages name flags, and show warnings without Python's file and line."""
    token = OPTION_SPELLING.set(spell_flag)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    finally:
        OPTION_SPELLING.reset(token)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    note(f"gramfield: warning: {message}")


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error).replace("\n", " ") or type(error).__name__
