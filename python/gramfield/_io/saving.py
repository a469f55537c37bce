"""Models on disk, in a file that holds no code. docs/saved-models.md describes the format."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from typing import Any

import gramfield

from .._base.state import (
    Record,
    StateError,
    check_record,
    from_record,
    is_savable,
    to_record,
)
from .migrations.upgrade import FORMAT_VERSION, upgrade
from .model_file import Archive, Packer, Unpacker, build_archive, read_archive
from .outputs import LatestFileOutput


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write one of gramfield's estimators, or a stream, to a file that `load` reads.

    Parameters
    ----------
    model : estimator or stream
        An estimator must be fitted, unless it has nothing to learn.
    path : str or path
        A file that is already there is replaced, and only once the new one is complete.

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(12, random_state=0)
    >>> model = gf.FieldClassifier(random_state=0).fit(X, y)
    >>> gf.save(model, "cbf.gramfield")
    >>> bool((gf.load("cbf.gramfield").predict_proba(X) == model.predict_proba(X)).all())
    True
    """
    content = saved_bytes(model)
    LatestFileOutput(path).write_bytes(content)


def saved_bytes(model: Any) -> memoryview:
    """Return the content of the file that `save` writes."""
    packer = Packer()
    document = {
        "format": "gramfield",
        "version": FORMAT_VERSION,
        "written_by": gramfield.__version__,
        "model": packer.pack(_checked_record(model)),
    }
    return build_archive(document, packer.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this or any earlier release. No code in the file is run.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    estimator or stream

    Raises
    ------
    ValueError
        If the file is not a saved model, is damaged, or comes from a later release. An array
        that is missing, or has the wrong shape or type, is named.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.save(gf.FieldEncoder("gadf", 32), "encoder.gramfield")
    >>> gf.load("encoder.gramfield")
    FieldEncoder(fields='gadf', image_size=32)
    """
    content = read_archive(path)
    with _reporting_damage(path):
        archive = Archive(content)
        version = int(archive.document["version"])
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} is in format {version}, newer than the {FORMAT_VERSION} that this release "
            "reads: upgrade gramfield"
        )
    with _reporting_damage(path):
        archive.verify_checksum()
        record = Unpacker(archive.take_array).unpack(archive.document["model"], "model")
        if not isinstance(record, Record):
            raise ValueError("it holds no model")
        upgrade(record, version)
        model = from_record(record)
        archive.refuse_unread()
    return model


def _checked_record(model: Any) -> Record:
    """Return a model as plain data. If `load` would refuse it, the user hears of it now."""
    name = type(model).__name__
    if not is_savable(model):
        raise TypeError(f"save takes one of gramfield's own estimators or streams, got {name}")
    record = to_record(model)
    if not record.state:
        if model._needs_state():
            raise ValueError(f"this {name} is not fitted yet: call fit before save")
        return record
    try:
        check_record(record)
    except StateError as error:
        warnings.warn(f"load will refuse this {name}, since {error}", stacklevel=4)
    return record


@contextlib.contextmanager
def _reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn the failure of any library that reads a damaged file into one kind of error."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, ValueError) else repr(error)
        # The cause may quote the file, at any length.
        raise ValueError(f"{path} is truncated or altered: {cause[:300]}") from error
