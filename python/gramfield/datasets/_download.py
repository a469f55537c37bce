"""Fetching a set of the archive. Nothing enters the cache until it has been read without error."""

import functools
import json
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import TypeVar

import pooch

from .._tables.sources import MAX_FILE_BYTES

ZENODO_RECORD = "https://zenodo.org/api/records/{record}"
ARCHIVE_ZIP = "https://timeseriesclassification.com/aeon-toolkit/{name}.zip"

#: The seconds that a host may stay silent.
TIMEOUT = 30.0

Loaded = TypeVar("Loaded")


@functools.cache
def records() -> dict[str, str]:
    """Return each set's name and the number of its record on Zenodo."""
    words = resources.files(__package__).joinpath("zenodo_records.txt").read_text("ascii").split()
    return dict(zip(words[::2], words[1::2], strict=True))


def cache_folder(cache: str | os.PathLike[str] | None) -> Path:
    """Return where downloads are kept."""
    return Path(
        cache or os.environ.get("GRAMFIELD_DATA") or pooch.os_cache("gramfield")
    ).expanduser()


def fetch(home: Path, read: Callable[[Path], Loaded]) -> Loaded:
    """Download the set that ``home`` is named after into it, and return ``read`` of its files."""
    name, failures = home.name, []
    home.parent.mkdir(parents=True, exist_ok=True)
    for host, source in (("Zenodo", _from_zenodo), ("timeseriesclassification.com", _from_zip)):
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=home.parent) as scratch:
            folder = Path(scratch, name)
            folder.mkdir()
            try:
                source(folder)
                loaded = read(folder)
            except (
                OSError,
                ValueError,
                LookupError,
                TypeError,
                EOFError,
                RuntimeError,
                zipfile.BadZipFile,
                zlib.error,
            ) as error:
                failures.append(
                    f"{host}: {type(error).__name__}: {str(error).replace(scratch, '')[:200]}"
                )
                continue
            home.mkdir(exist_ok=True)
            for path in folder.iterdir():
                path.replace(home / path.name)
            return loaded
    raise OSError(
        f"{name} could not be downloaded. To work offline, put {name}_TRAIN.ts and {name}_TEST.ts "
        f"(or .tsv) in {home}. ({'; '.join(failures)})"
    )


def _get(url: str, target: Path) -> Path:
    # pooch.retrieve would log a hash for the caller to pin, and the archive publishes none.
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=1 << 16, timeout=TIMEOUT
    )
    downloader(url, str(target), None)
    return target


def _from_zenodo(folder: Path) -> None:
    listing = _get(
        ZENODO_RECORD.format(record=records()[folder.name]), folder.with_name("record.json")
    )
    files = {entry["key"]: entry for entry in json.loads(listing.read_bytes())["files"]}
    for split in ("TRAIN", "TEST"):
        key = f"{folder.name}_{split}.ts"
        path = _get(files[key]["links"]["self"], folder / key)
        algorithm, _, digest = str(files[key].get("checksum", "")).partition(":")
        if digest and pooch.file_hash(str(path), algorithm) != digest:
            raise ValueError(f"{key} does not match its checksum")


def _from_zip(folder: Path) -> None:
    with zipfile.ZipFile(
        _get(ARCHIVE_ZIP.format(name=folder.name), folder.with_name("set.zip"))
    ) as archive:
        members = {PurePosixPath(info.filename).name.lower(): info for info in archive.infolist()}
        for split in ("TRAIN", "TEST"):
            # The names on disk are ours, so no member can choose where it is written.
            names = [
                f"{folder.name}_{split}{suffix}" for suffix in (".ts", ".tsv", ".txt", ".arff")
            ]
            name = next((name for name in names if name.lower() in members), None)
            if name is None or members[name.lower()].file_size > MAX_FILE_BYTES:
                raise ValueError(f"the archive has no usable {names[0]}")
            with (
                archive.open(members[name.lower()]) as packed,
                (folder / name).open("wb") as target,
            ):
                shutil.copyfileobj(packed, target)
