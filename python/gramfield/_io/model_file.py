"""The file of a saved model: an uncompressed ZIP of JSON and numbered arrays, with a checksum.

A value that JSON lacks is an object with one key, its tag. docs/saved-models.md lists the tags.
"""

import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .._base.memory import describe_bytes, require_memory
from .._base.state import Record
from .._base.types import Array

#: The kinds of NumPy array that are stored as they are: numbers, text and times.
_ARRAY_KINDS = "biufSUMm"

#: The limits are far above any model that fits in memory to train, and bound the work of `load`.
MAX_MODEL_BYTES = 1 << 32
_MAX_JSON_BYTES = 1 << 26

#: The most that the ZIP and .npy headers add to an array.
_HEADER_BYTES = 512

_DOCUMENT = "model.json"
_ZIP_SIGNATURE = b"PK\x03\x04"
#: Where a ZIP file holds the name of its first member.
_FIRST_NAME_OFFSET = 30
#: The archive's comment, which ends the file, is a SHA-256 in hexadecimal.
_CHECKSUM_BYTES = 64


def build_archive(document: dict[str, Any], arrays: list[Array]) -> memoryview:
    """Return the bytes of the file."""
    text = json.dumps(document, allow_nan=False)
    size = len(text) + sum(array.nbytes + _HEADER_BYTES for array in arrays)
    if len(text) > _MAX_JSON_BYTES or size > MAX_MODEL_BYTES:
        raise ValueError("the model is past the limit of 4 GiB for a saved file")
    buffer = io.BytesIO()
    try:
        _write_members(buffer, text, arrays)
    except ValueError:
        # A buffer that cannot grow closes itself, and the ZIP writer then reports only that.
        if buffer.closed:
            raise MemoryError(f"saving the model needs {describe_bytes(size)} more") from None
        raise
    content = buffer.getbuffer()
    content[-_CHECKSUM_BYTES:] = _checksum(content)
    return content


def _write_members(buffer: io.BytesIO, text: str, arrays: list[Array]) -> None:
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = b"0" * _CHECKSUM_BYTES
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for number, array in enumerate(arrays):
            in_c_order = np.asarray(array, order="C")
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, in_c_order, (1, 0), allow_pickle=False)


def read_archive(path: str | os.PathLike[str]) -> bytes:
    """Return the bytes of a file that begins as a saved model does."""
    size = Path(path).stat().st_size
    with Path(path).open("rb") as file:
        start = file.read(_FIRST_NAME_OFFSET + len(_DOCUMENT))
        if not (start.startswith(_ZIP_SIGNATURE) and start.endswith(_DOCUMENT.encode())):
            raise ValueError(f"{path} is not a model that gramfield.save wrote")
        if size > MAX_MODEL_BYTES:
            raise ValueError(
                f"{path} has {describe_bytes(size)}, past the limit of 4 GiB for a saved model"
            )
        # The file, the bytes of a member and the arrays are in memory at once.
        require_memory(3 * size, f"loading {path}", "free some memory")
        file.seek(0)
        return file.read(size)


class Archive:
    """The members of a saved file, read without trusting what they claim."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._unread = set(self._zip.namelist())
        self.document = json.loads(self._take(_DOCUMENT, _MAX_JSON_BYTES))

    def verify_checksum(self) -> None:
        """Refuse a file that has changed since it was written."""
        if self._content[-_CHECKSUM_BYTES:] != _checksum(memoryview(self._content)):
            raise ValueError("its checksum does not match")

    def take_array(self, number: int) -> Array:
        """Return an array. Each is given once, so a small file cannot fill the memory."""
        content = self._take(f"{number}.npy", MAX_MODEL_BYTES)
        file = io.BytesIO(content)
        np.lib.format.read_magic(file)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        if is_fortran or dtype.kind not in _ARRAY_KINDS:
            raise ValueError(f"it holds {dtype}, or is in Fortran order")
        # Unlike `np.load`, this allocates only for the bytes that are there.
        values = np.frombuffer(content, dtype, offset=file.tell())
        return values.reshape(shape).astype(dtype.newbyteorder("="))

    def refuse_unread(self) -> None:
        """Refuse a file with a member that nothing refers to."""
        if self._unread:
            raise ValueError(f"nothing refers to its member {min(self._unread)}")

    def _take(self, name: str, max_bytes: int) -> bytes:
        if name not in self._unread:
            raise ValueError(f"the member {name} is missing, or is used twice")
        self._unread.remove(name)
        member = self._zip.getinfo(name)
        # Without compression, no member can be larger than the file.
        if member.compress_type != zipfile.ZIP_STORED or member.file_size > max_bytes:
            raise ValueError(f"the member {name} is compressed or too large")
        return self._zip.read(member)


def _checksum(content: memoryview) -> bytes:
    return hashlib.sha256(content[:-_CHECKSUM_BYTES]).hexdigest().encode()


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
        if value.dtype.kind not in _ARRAY_KINDS:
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
            "output": record.output,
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
        return Record(class_name, options, state, added, content.get("output"))


def _random_state(state: Any) -> np.random.RandomState:
    _, key, position, *_ = state
    # NumPy does not check the position, and would read outside the key.
    if not 0 <= position <= len(key):
        raise ValueError(f"a random state has the position {position}")
    random = np.random.RandomState()
    random.set_state(state)
    return random
