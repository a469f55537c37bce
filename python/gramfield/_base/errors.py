"""Errors and warnings: where in the input they point, and how they name an option."""

import importlib
import inspect
import math
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self


def _spell_keyword(name: str, *value: Any) -> str:
    return f"{name}={value[0]!r}" if value else name


#: The command line sets this, so that the same messages name its flags.
OPTION_SPELLING: ContextVar[Callable[..., str]] = ContextVar("spelling", default=_spell_keyword)


def option(name: str, *value: Any) -> str:
    """Return an option, with a value if one is given, as the caller would type it.

    ``option("skip_rows", 3)`` is ``skip_rows=3`` in Python and ``--skip-rows 3`` in a command.
    """
    return OPTION_SPELLING.get()(name, *value)


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into the package, however deep the calls are by now."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("gramfield."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def require_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs {error.name}: run pip install "gramfield[{extra}]", or in a clone '
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from None


class InputError(ValueError):
    """Input that cannot be used. Whatever is known of the place is in its attributes.

    ``option`` is the name of the option that is wrong, or that would make the input usable.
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
        #: The words before and after the place, if the message was made by `at_place`.
        self._wording: tuple[str, str] | None = None

    @classmethod
    def at_place(
        cls,
        found: str,
        advice: str,
        *,
        series: int | None = None,
        channel: int | None = None,
        position: int | None = None,
        option: str | None = None,
    ) -> Self:
        """Return an error that reads "FOUND at series 0, channel 1, position 2: ADVICE"."""
        place = {"series": series, "channel": channel, "position": position}
        where = ", ".join(f"{axis} {index}" for axis, index in place.items() if index is not None)
        error = cls(f"{found} at {where}: {advice}", option=option, **place)
        error._wording = (found, advice)
        return error

    def shifted(self, *, series: int = 0, position: int = 0) -> Self:
        """Return an error from one part of an array, with its place counted in the whole.

        The part starts at `series` and `position`. A message made by `at_place` is rewritten.
        """
        place: dict[str, Any] = {
            "series": None if self.series is None else self.series + series,
            "channel": self.channel,
            "position": None if self.position is None else self.position + position,
        }
        if self._wording is None:
            return type(self)(str(self), option=self.option, **place)
        found, advice = self._wording
        return self.at_place(found, advice, option=self.option, **place)


# The binding makes the core's errors into exceptions with the three functions below.


def bad_option(name: str, problem: str) -> InputError:
    """Return the error for one option; `problem` is the rest of the sentence."""
    return InputError(f"{option(name)} {problem}", option=name)


def bad_value(
    value: float, advice: str, series: int | None, channel: int, position: int
) -> InputError:
    """Return the error for one sample. A signal has no `series`."""
    if math.isnan(value):
        found = "NaN"
    elif math.isinf(value):
        found = "infinity" if value > 0 else "-infinity"
    else:
        found = f"the value {value}"
    return InputError.at_place(found, advice, series=series, channel=channel, position=position)


def gap(series: int | None, channel: int, position: int) -> InputError:
    """Return the error for a NaN, which says how to fill it. A signal has no `series`."""
    if series is None:
        advice = f"pass {option('missing', 'hold')} to carry the last value forward"
    else:
        advice = f"pass {option('missing', 'interpolate')} to fill gaps and drop padding"
    return InputError.at_place(
        "NaN", advice, series=series, channel=channel, position=position, option="missing"
    )
