"""Fetching a set of the archive. Nothing enters the cache until it has been read without error."""

import contextlib
import functools
import json
import os
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable
from importlib import resources
from pathlib import Path, PurePosixPath

import pooch

from .._io.outputs import flush_file, rename_to_free
from .._tables.files import MAX_FILE_BYTES
from ._folders import SPLITS, Dataset, find_split, read_folder
from ._http import download

ZENODO_RECORD = "https://zenodo.org/api/records/{record}"
ARCHIVE_ZIP = "https://timeseriesclassification.com/aeon-toolkit/{name}.zip"

#: The formats in a ZIP file, in the order in which they are wanted.
_ZIPPED_SUFFIXES = (".ts", ".tsv", ".txt", ".arff")

#: How a source can fail: the transfer, a listing of another form, or a damaged ZIP or data file.
_SOURCE_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)

#: A failure is quoted up to this many characters, since it may hold a whole page of HTML.
_QUOTED_CHARACTERS = 200


@functools.cache
def records() -> dict[str, str]:
    """Return each set's name and the number of its record on Zenodo."""
    text = resources.files(__package__).joinpath("zenodo_records.txt").read_text("ascii")
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    return dict(line.split() for line in lines)


def cache_folder(cache: str | os.PathLike[str] | None) -> Path:
    """Return where downloads are kept."""
    folder = cache or os.environ.get("GRAMFIELD_DATA") or pooch.os_cache("gramfield")
    return Path(folder).expanduser()


def fetch(home: Path) -> Dataset:
    """Download the set that the folder `home` is named after into it, and return the set."""
    name = home.name
    failures = []
    home.parent.mkdir(parents=True, exist_ok=True)
    for host, source in _SOURCES.items():
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=home.parent) as scratch:
            draft = Path(scratch, name)
            draft.mkdir()
            try:
                is_verified = source(draft)
                dataset = read_folder(draft)
            except _SOURCE_ERRORS as error:
                cause = str(error).replace(scratch, "")[:_QUOTED_CHARACTERS]
                failures.append(f"{host}: {type(error).__name__}: {cause}")
                continue
            is_all_new = _publish(draft, home)
        if not is_verified:
            _warn_unverified(home, host, failures)
        return dataset if is_all_new else read_folder(home)
    raise OSError(
        f"{name} could not be downloaded. To work offline, put {name}_TRAIN.ts and {name}_TEST.ts "
        f"(or .tsv) in {home}. ({'; '.join(failures)})"
    )


def _publish(draft: Path, home: Path) -> bool:
    """Move the splits that `home` lacks into it. Return whether it lacked them all.

    One that is there was put there by the user or by another process, so it stays.
    """
    home.mkdir(exist_ok=True)
    for path in list(draft.iterdir()):
        _, _, split = path.stem.rpartition("_")
        if find_split(home, split) is not None:
            continue
        flush_file(path)
        target = home / path.name
        with contextlib.suppress(FileExistsError):
            if target.is_file() and target.stat().st_size == 0:
                target.unlink(missing_ok=True)
            rename_to_free(path, target)
    return len(list(draft.iterdir())) == 0


def _warn_unverified(home: Path, host: str, failures: list[str]) -> None:
    message = f"{home.name} came from {host}, which gave no checksum, so it could not be verified."
    if failures:
        message += f" To try again, delete {home}. ({'; '.join(failures)})"
    warnings.warn(message, stacklevel=4)


def _from_zenodo(folder: Path) -> bool:
    """Download both splits into `folder`. Return whether checksums vouch for them."""
    url = ZENODO_RECORD.format(record=records()[folder.name])
    listing = json.loads(download(url, folder.with_name("record.json")).read_bytes())
    files = {entry["key"]: entry for entry in listing["files"]}
    is_verified = True
    for split in SPLITS:
        name = f"{folder.name}_{split}.ts"
        path = download(files[name]["links"]["self"], folder / name)
        algorithm, _, digest = str(files[name].get("checksum", "")).partition(":")
        if not digest:
            is_verified = False
        elif pooch.file_hash(str(path), algorithm) != digest:
            raise ValueError(f"{name} does not match its checksum")
    return is_verified


def _from_zip(folder: Path) -> bool:
    """As `_from_zenodo`, from the archive's own site, which publishes no checksums."""
    path = download(ARCHIVE_ZIP.format(name=folder.name), folder.with_name("set.zip"))
    with zipfile.ZipFile(path) as archive:
        for split in SPLITS:
            _extract(archive, f"{folder.name}_{split}", folder)
    return False


def _extract(archive: zipfile.ZipFile, stem: str, folder: Path) -> None:
    members = {PurePosixPath(info.filename).name.lower(): info for info in archive.infolist()}
    for suffix in _ZIPPED_SUFFIXES:
        # The name on disk is ours, so no member can choose where it is written.
        name = stem + suffix
        member = members.get(name.lower())
        if member is not None and member.file_size <= MAX_FILE_BYTES:
            with archive.open(member) as packed, (folder / name).open("wb") as target:
                shutil.copyfileobj(packed, target)
            return
    raise ValueError(f"the archive has no usable {stem}.ts")


#: The hosts, in the order in which they are tried.
_SOURCES: dict[str, Callable[[Path], bool]] = {
    "Zenodo": _from_zenodo,
    "timeseriesclassification.com": _from_zip,
}
