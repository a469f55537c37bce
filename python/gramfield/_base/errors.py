"""Errors that carry their place, and the way that a message names an option."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any


def _spell_keyword(name: str, *value: Any) -> str:
    return f"{name}={value[0]!r}" if value else name


#: The command line sets this, so that the same messages name its flags.
OPTION_SPELLING: ContextVar[Callable[..., str]] = ContextVar("spelling", default=_spell_keyword)


def option(name: str, *value: Any) -> str:
    """Return an option, with a value if one is given, as the caller would type it.

    ``option("skip_rows", 3)`` is ``skip_rows=3`` in Python and ``--skip-rows 3`` in a command.
    """
    return OPTION_SPELLING.get()(name, *value)


class InputError(ValueError):
    """Input that cannot be used. Whatever is known of the place is in its attributes.

    ``option`` is the name of the option that is wrong, or that settles the doubt.
    """

    def __init__(
        self,
        message: str,
        *,
        series: int | None = None,
        channel: int | None = None,
        position: int | None = None,
        option: str | None = None,
    ) -> None:
        super().__init__(message)
        self.series = series
        self.channel = channel
        self.position = position
        self.option = option
