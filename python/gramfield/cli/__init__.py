"""The `gramfield` command. Results go to standard output, and all else to standard error."""

import contextlib
import importlib
import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from .._base.errors import OPTION_SPELLING
from .._io.termination import unwinding_on_termination
from ._flags import spell_flag
from ._parser import make_parser
from ._printing import note

# A shell reports a death by a signal as 128 and the signal's number.
_INTERRUPTED = 130
_BROKEN_PIPE = 141

_USER_ERRORS = (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    _write_utf8()
    arguments = make_parser().parse_args(argv)
    try:
        with unwinding_on_termination(), _messages_for_a_shell():
            _run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        note("gramfield: interrupted")
        return _INTERRUPTED
    except _USER_ERRORS as error:
        note(f"gramfield: {_describe(error)}")
        return 1
    return 0


def _run(arguments: Namespace) -> None:
    # Each command has a module of its own, so that it loads only the libraries that it uses.
    command = importlib.import_module(f"._{arguments.command}", __name__)
    command.run(arguments)
    sys.stdout.flush()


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
