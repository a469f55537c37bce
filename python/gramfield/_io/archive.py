"""The container of a saved model: an uncompressed ZIP file of JSON and arrays, with a checksum."""

import hashlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._base.memory import describe_bytes, require_memory
from .._base.types import Array
from .tagged import ARRAY_KINDS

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
        if is_fortran or dtype.kind not in ARRAY_KINDS:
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
