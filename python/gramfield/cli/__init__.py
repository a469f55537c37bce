"""The ``gramfield`` command. Results go to standard output, and progress to standard error."""

import os
import re
import sys
from collections.abc import Sequence

from ._parser import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = make_parser().parse_args(argv)
    from . import _commands

    try:
        getattr(_commands, arguments.command)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("gramfield: interrupted", file=sys.stderr)
        return 130
    except (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError) as error:
        print(f"gramfield: {_describe(error, set(vars(arguments)))}", file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception, options: set[str]) -> str:
    """Return an error on one line, with Python's keywords spelt as this command's options."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"

    def respell(match: re.Match[str]) -> str:
        if match[1] not in options:
            return match[0]
        given = (match[2] or "").removeprefix("[").removesuffix("]") or match[2]
        spellings = {"True": "", "False": "", "None": " none", "[]": " none", None: ""}
        value = spellings.get(given, f" {given}")
        return "--" + "no-" * (match[2] == "False") + match[1].replace("_", "-") + value

    text = " ".join(str(error).split("\n")) or type(error).__name__
    if "image_size" in options:
        text = re.sub(r"(?<= )(image_size|n_bins|sample_range)(?= )", r"\1=", f" {text}")[1:]
    return re.sub(r"""(?<![^ (])(\w+)=('[^']*'|"[^"]*"|\[[^]]*]|[-\w]+)?""", respell, text)
