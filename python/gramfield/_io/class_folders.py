"""Which subfolder each picture goes to, and what the subfolders are called."""

import itertools
import re
import unicodedata
from numbers import Real
from typing import Any

import numpy as np

from .._base.labels import as_list
from .contents import JUNK_FILES, VOLUME_FOLDERS
from .manifest import MANIFEST, PARTIAL_MANIFEST, Examples

#: ImageFolder reads only subfolders, so examples with regression targets share this one.
TARGETS_FOLDER = "all"

#: Up to this many fractional labels are classes, even with one example each.
_FEW_CLASSES = 20

#: File systems allow a name 255 bytes, and a character takes up to four.
_MAX_NAME_LENGTH = 50
_UNSAFE_CHARACTER = re.compile(r"[^\w .+-]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_RESERVED_NAMES = JUNK_FILES | VOLUME_FOLDERS | {MANIFEST, PARTIAL_MANIFEST}


def class_folders(examples: Examples, count: int) -> list[str] | None:
    """Return the name of the subfolder of each of `count` examples, if they have labels."""
    if examples.targets is not None:
        return [TARGETS_FOLDER] * count
    labels = examples.labels
    if labels is None:
        return None
    values = as_list(labels)
    classes = set(values)
    if not all(isinstance(label, Real) for label in classes):
        names = _distinct_names(classes)
    elif _are_targets(classes, count):
        return [TARGETS_FOLDER] * count
    else:
        names = _ordered_names(sorted(classes), labels.dtype)
    return [names[value] for value in values]


def _are_targets(numbers: set[Any], count: int) -> bool:
    """Return whether numbers measure a quantity: they have fractions, and most of them differ."""
    most_differ = len(numbers) > max(_FEW_CLASSES, count / 2)
    return most_differ and any(number % 1 for number in numbers)


def _ordered_names(numbers: list[Any], dtype: np.dtype[Any]) -> dict[Any, str]:
    """Name rising numbers in the plainest way in which they also rise as text."""
    # As a Python float, the float32 0.1 would be spelt 0.10000000149011612.
    spell = dtype.type if dtype.kind == "f" else _unchanged
    plain = [_safe_name(str(spell(number))) for number in numbers]
    whole_digits = max(len(name.partition(".")[0]) for name in plain)
    padded = ["0" * (whole_digits - len(name.partition(".")[0])) + name for name in plain]
    rank_digits = len(str(len(plain) - 1))
    ranked = [f"{rank:0{rank_digits}}_{name}" for rank, name in enumerate(plain)]
    if _is_rising(plain):
        names = plain
    elif numbers[0] >= 0 and _is_rising(padded):
        names = padded
    else:
        names = ranked
    return dict(zip(numbers, names, strict=True))


def _unchanged(value: Any) -> Any:
    return value


def _is_rising(names: list[str]) -> bool:
    return all(first < second for first, second in itertools.pairwise(names))


def _distinct_names(labels: set[Any]) -> dict[Any, str]:
    """Name labels so that no two collide, even on a disk that ignores letter case."""
    stems = {label: _safe_name(str(label)) for label in labels}
    # Labels that are safe as they stand choose first, and the order of the rows plays no part.
    in_turn = sorted(labels, key=lambda label: (stems[label] != str(label), repr(label)))
    copies = dict.fromkeys(_RESERVED_NAMES, 1)
    names = {}
    for label in in_turn:
        stem = stems[label]
        copy = copies.get(stem.casefold(), 0) + 1
        copies[stem.casefold()] = copy
        # No stem has a "~", so a numbered name cannot be another label's.
        names[label] = stem if copy == 1 else f"{stem}~{copy}"
    return names


def _safe_name(text: str) -> str:
    """Return a name that every system accepts, and that is not hidden or taken for an option."""
    name = _UNSAFE_CHARACTER.sub("_", unicodedata.normalize("NFC", text))
    name = name[:_MAX_NAME_LENGTH].rstrip(". ")
    starts_plainly = name[:1].isalnum() or _NEGATIVE_NUMBER.fullmatch(name)
    if starts_plainly and not _WINDOWS_DEVICE.fullmatch(name):
        return name
    return f"_{name}"
