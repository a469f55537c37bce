"""Plain data as JSON and numbered arrays.

A value that JSON lacks is an object with one key, its tag. docs/saved-models.md lists the tags.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._base.state import Record
from .._base.types import Array

#: The kinds of NumPy array that are stored as they are: numbers, text and times.
ARRAY_KINDS = "biufSUMm"


class Packer:
    """Turns plain data into JSON values, and collects the arrays that they refer to."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def pack(self, value: Any) -> Any:
        """Return the JSON value that stands for `value`."""
        if isinstance(value, np.ndarray | np.generic):
            return self._pack_numpy(value)
        if isinstance(value, Record):
            return {"object": self._pack_record(value)}
        if isinstance(value, list):
            return self._pack_each(value)
        if isinstance(value, tuple | range):
            return {"tuple": self._pack_each(value)}
        if isinstance(value, dict):
            return {"dict": [self._pack_each(pair) for pair in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self._pack_each(value.get_state())}
        if hasattr(type(value), "__array__"):  # An option given as a pandas Series, say.
            return self._pack_numpy(np.asarray(value))
        return _pack_single(value)

    def _pack_each(self, values: Iterable[Any]) -> list[Any]:
        return [self.pack(value) for value in values]

    def _pack_numpy(self, value: Array | np.generic) -> Any:
        if value.dtype.kind in "OT":  # Python objects, or strings of any length.
            return {"objects": [list(value.shape), self._pack_each(value.flat)]}
        if value.dtype.kind not in ARRAY_KINDS:
            raise _cannot_keep(value)
        self.arrays.append(np.asarray(value))
        tag = "array" if isinstance(value, np.ndarray) else "scalar"
        return {tag: len(self.arrays) - 1}

    def _pack_record(self, record: Record) -> dict[str, Any]:
        return {
            "class": record.class_name,
            "options": self._pack_named(record.options),
            "state": self._pack_named(record.state),
            "added": self._pack_named(record.added),
        }

    def _pack_named(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.pack(value) for name, value in values.items()}


def _pack_single(value: Any) -> Any:
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if type(value) is bytes:
        return {"bytes": value.hex()}
    is_number_type = isinstance(value, type) and issubclass(value, np.generic | float)
    if is_number_type or isinstance(value, np.dtype):
        return np.dtype(value).name
    raise _cannot_keep(value)


def _cannot_keep(value: Any) -> TypeError:
    return TypeError(
        f"save cannot keep {value!r}: labels, options and added attributes must be numbers, text, "
        "or tuples of them"
    )


class Unpacker:
    """Turns JSON values back into plain data. `read_array` gives the array of a number."""

    def __init__(self, read_array: Callable[[int], Array]) -> None:
        self._read_array = read_array

    def unpack(self, packed: Any, name: str) -> Any:
        """Return the value that `packed` stands for. `name` is its entry's, for errors."""
        if isinstance(packed, list):
            return [self.unpack(item, name) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((tag, content),) = packed.items()
        return self._unpack_tagged(tag, content, name)

    def _unpack_tagged(self, tag: str, content: Any, name: str) -> Any:
        match tag:
            case "array":
                return self._unpack_array(content, name)
            case "scalar":
                return self._unpack_array(content, name)[()]
            case "objects":
                shape, items = self.unpack(content, name)
                return np.fromiter(items, object, len(items)).reshape(shape)
            case "float":
                return float(content)
            case "bytes":
                return bytes.fromhex(content)
            case "tuple":
                return tuple(self.unpack(content, name))
            case "dict":
                return self._unpack_pairs(content, name)
            case "random_state":
                return _random_state(tuple(self.unpack(content, name)))
            case "object":
                return self._unpack_record(content)
        raise ValueError(f"{name} has the unknown tag {tag!r}")

    def _unpack_array(self, number: int, name: str) -> Array:
        try:
            return self._read_array(number)
        except ValueError as error:
            raise ValueError(f"the array {name} cannot be read: {error}") from None

    def _unpack_pairs(self, pairs: Iterable[Any], name: str) -> dict[Any, Any]:
        return {self.unpack(key, name): self.unpack(item, f"{name}.{key}") for key, item in pairs}

    def _unpack_record(self, content: dict[str, Any]) -> Record:
        class_name = content["class"]
        options = self._unpack_pairs(content["options"].items(), class_name)
        state = self._unpack_pairs(content["state"].items(), class_name)
        added = self._unpack_pairs(content.get("added", {}).items(), class_name)
        return Record(class_name, options, state, added)


def _random_state(state: Any) -> np.random.RandomState:
    _, key, position, *_ = state
    # NumPy does not check the position, and would read outside the key.
    if not 0 <= position <= len(key):
        raise ValueError(f"a random state has the position {position}")
    random = np.random.RandomState()
    random.set_state(state)
    return random
