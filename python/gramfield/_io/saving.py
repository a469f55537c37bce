"""Models on disk: a ZIP file of JSON and arrays, which holds no code. See docs/saved-models.md."""

import hashlib
import io
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import gramfield

from .._base.memory import describe_bytes, require_memory
from .._base.types import Array
from .atomic import replacing

FORMAT_VERSION = 1

MAX_MODEL_BYTES = 1 << 32
_MOST_JSON_BYTES = 1 << 26
_MANIFEST = "model.json"
_DIGEST_LENGTH = 64

#: What a file may name. Nothing else is ever constructed.
_CLASSES = frozenset(
    {
        "FieldClassifier",
        "FieldEncoder",
        "FieldFeatures",
        "GramianAngularField",
        "HilbertEncoder",
        "JointRecurrencePlot",
        "MarkovTransitionField",
        "RecurrencePlot",
        "Stream",
        "TiledCNN",
        "TiledCNNClassifier",
        "TrajectoryClassifier",
    }
)
_ARRAY_KINDS = "biufSUMm"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write one of gramfield's estimators, or a stream, to a file that :func:`load` reads.

    A file already at ``path`` is replaced, and only once the new one is complete.

    Examples
    --------
    >>> X, y = datasets.make_cbf(12, random_state=0)
    >>> model = FieldClassifier(random_state=0).fit(X, y)
    >>> save(model, "cbf.gramfield")
    >>> bool((load("cbf.gramfield").predict_proba(X) == model.predict_proba(X)).all())
    True
    """
    if not _is_ours(model):
        raise TypeError(
            f"save takes one of gramfield's own estimators or a Stream, got {type(model).__name__}"
        )
    if (
        hasattr(model, "__sklearn_tags__")
        and model.__sklearn_tags__().requires_fit
        and not _fitted(model)
    ):
        raise ValueError(f"this {type(model).__name__} is not fitted yet: call fit before save")
    arrays: list[Array] = []
    document = {
        "format": "gramfield",
        "version": FORMAT_VERSION,
        "written_by": gramfield.__version__,
    }
    text = json.dumps(document | {"model": _pack(model, arrays)}, allow_nan=False)
    if (
        len(text) > _MOST_JSON_BYTES
        or sum(array.nbytes + 256 for array in arrays) + len(text) > MAX_MODEL_BYTES
    ):
        raise ValueError("the model is past the limit of 4 GiB for a saved file")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = b"0" * _DIGEST_LENGTH
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(
                    member, np.asarray(array, order="C"), (1, 0), allow_pickle=False
                )
    body = buffer.getbuffer()[:-_DIGEST_LENGTH]
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(body)
        file.write(hashlib.sha256(body).hexdigest().encode())
        file.flush()
        os.fsync(file.fileno())


def load(path: str | os.PathLike[str]) -> Any:
    """Read what :func:`save` wrote, in this or any earlier release. No code in the file is run."""
    size = Path(path).stat().st_size
    if size > MAX_MODEL_BYTES:
        raise ValueError(
            f"{path} has {describe_bytes(size)}, past the limit of 4 GiB for a saved model"
        )
    require_memory(3 * size, f"loading {path}", "free some memory")
    with Path(path).open("rb") as file:
        content = file.read(size)
    if not (content.startswith(b"PK\x03\x04") and content[30:].startswith(_MANIFEST.encode())):
        raise ValueError(f"{path} is not a model that gramfield.save wrote")
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        document = json.loads(_member(archive, _MANIFEST, _MOST_JSON_BYTES))
        version = int(document["version"])
        if version <= FORMAT_VERSION:
            digest = hashlib.sha256(memoryview(content)[:-_DIGEST_LENGTH]).hexdigest()
            if content[-_DIGEST_LENGTH:] != digest.encode():
                raise ValueError("its checksum does not match")
            model = _unpack(document["model"], archive, set())
            if not _is_ours(model):
                raise ValueError("it holds no model")
            return model
    except MemoryError:
        raise
    except Exception as error:  # A damaged file can fail in any of the libraries that read it.
        raise ValueError(
            f"{path} is truncated or altered: {type(error).__name__}: {str(error)[:200]}"
        ) from None
    raise ValueError(
        f"{path} is in format {version}, newer than the {FORMAT_VERSION} that this release reads: "
        "upgrade gramfield"
    )


def _is_ours(value: Any) -> bool:
    name = type(value).__name__
    return name in _CLASSES and type(value) is getattr(gramfield, name)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _fitted(estimator: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(estimator).items() if _is_fitted_name(name)}


def _pack(value: Any, arrays: list[Array]) -> Any:
    """Return JSON for a value. Whatever JSON lacks is an object with one key, its kind."""

    def pack_all(values: Any) -> list[Any]:
        return [_pack(item, arrays) for item in values]

    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"objects": [list(value.shape), pack_all(value.flat)]}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _ARRAY_KINDS:
        arrays.append(np.asarray(value))
        return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if type(value) is bytes:
        return {"bytes": value.hex()}
    if isinstance(value, list):
        return pack_all(value)
    if isinstance(value, tuple | range):
        return {"tuple": pack_all(value)}
    if isinstance(value, dict):
        return {"dict": [pack_all(pair) for pair in value.items()]}
    if isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic | float)
    ):
        return np.dtype(value).name
    if isinstance(value, np.random.RandomState):
        return {"random_state": pack_all(value.get_state())}
    if _is_ours(value):
        state = value.__getstate__() if type(value) is gramfield.Stream else _fitted(value)
        options = (
            state.pop("arguments")
            if type(value) is gramfield.Stream
            else value.get_params(deep=False)
        )
        parts = [
            {name: _pack(item, arrays) for name, item in part.items()} for part in (options, state)
        ]
        return {"object": {"class": type(value).__name__, "options": parts[0], "state": parts[1]}}
    raise TypeError(
        f"save cannot keep {value!r}: labels and options must be numbers, text, or tuples of them"
    )


def _unpack(packed: Any, archive: zipfile.ZipFile, used: set[int]) -> Any:
    def unpack_all(values: list[Any]) -> list[Any]:
        return [_unpack(item, archive, used) for item in values]

    if not isinstance(packed, dict):
        return unpack_all(packed) if isinstance(packed, list) else packed
    ((kind, content),) = packed.items()
    match kind:
        case "array" | "scalar" if type(content) is int and content not in used:
            used.add(content)
            array = _read_array(_member(archive, f"{content}.npy", MAX_MODEL_BYTES))
            return array if kind == "array" else array[()]
        case "objects":
            return np.fromiter(unpack_all(content[1]), object, len(content[1])).reshape(content[0])
        case "float":
            return float(content)
        case "bytes":
            return bytes.fromhex(content)
        case "tuple":
            return tuple(unpack_all(content))
        case "dict":
            return dict(map(unpack_all, content))
        case "random_state":
            name, key, position, *rest = unpack_all(content)
            if 0 <= position <= len(key):
                random = np.random.RandomState()
                random.set_state((name, key, position, *rest))
                return random
        case "object" if content["class"] in _CLASSES:
            options, state = (
                dict(zip(part, unpack_all([*part.values()]), strict=True))
                for part in (content["options"], content["state"])
            )
            model = getattr(gramfield, content["class"])(**options)
            if type(model) is gramfield.Stream:
                model.__setstate__(state | {"arguments": options})
            else:
                vars(model).update(
                    {name: value for name, value in state.items() if _is_fitted_name(name)}
                )
            return model
    raise ValueError(f"it has an unknown or misused entry of the kind {kind!r}")


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    info = archive.getinfo(name)
    # Members are never compressed, so none can be larger than the file.
    if info.compress_type != zipfile.ZIP_STORED or info.file_size > most:
        raise ValueError(f"{name} is compressed or too large")
    return archive.read(info)


def _read_array(content: bytes) -> Array:
    """Read ``.npy`` bytes without trusting the size that their header claims."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
    if is_fortran or dtype.kind not in _ARRAY_KINDS:
        raise ValueError(f"it has an array of {dtype}")
    return (
        np.frombuffer(content, dtype, offset=file.tell())
        .reshape(shape)
        .astype(dtype.newbyteorder("="))
    )
