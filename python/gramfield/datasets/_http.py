"""Getting one file from a host that may be busy."""

import sys
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from .. import _core
from .._base.memory import describe_bytes
from .._base.progress import progress
from .._tables.files import MAX_FILE_BYTES

#: The seconds that a host may stay silent.
TIMEOUT = 30.0

#: How often a busy host is asked again. Unless it says how long to wait, the pauses are 0, 2, 4
#: and 8 times BACKOFF seconds.
RETRIES = 4
BACKOFF = 1.0

#: The longest Retry-After, in seconds, that is waited for. Zenodo limits requests by the minute.
MAX_WAIT = 120

#: Too Many Requests, and the server's own errors.
_BUSY_STATUSES = frozenset({429, *range(500, 600)})

_CHUNK_BYTES = 1 << 16


class _BoundedRetry(Retry):
    """Gives up on a host that asks for a long wait, where urllib3 would sleep for hours."""

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            return super().parse_retry_after(retry_after)
        except InvalidHeader:
            return 0  # The usual pause follows.

    def sleep(self, response: Any = None) -> None:
        seconds = None if response is None else self.get_retry_after(response)
        if seconds and seconds > MAX_WAIT:
            raise TimeoutError(f"it is busy, and asks for a wait of over {MAX_WAIT} s")
        if seconds and sys.stderr is not None and sys.stderr.isatty():
            print(f"The host is busy; trying again in {seconds:.0f} s.", file=sys.stderr)
        super().sleep(response)


def download(url: str, target: Path) -> Path:
    """Write what is at `url` to `target`, and return that. Every failure is an `OSError`."""
    with _session() as session, session.get(url, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0)) or None
        bar = progress(None, size, target.name, unit="B", unit_scale=True)
        with bar, target.open("wb") as file:
            for chunk in response.iter_content(_CHUNK_BYTES):
                bar.update(file.write(chunk))
                if file.tell() > MAX_FILE_BYTES:
                    raise OSError(f"{target.name} is over {describe_bytes(MAX_FILE_BYTES)}")
    return target


def _session() -> requests.Session:
    # A host that cannot be reached is not tried again, so that being offline is known at once.
    retry = _BoundedRetry(
        total=None,
        connect=0,
        read=0,
        other=0,
        status=RETRIES,
        status_forcelist=_BUSY_STATUSES,
        backoff_factor=BACKOFF,
        raise_on_status=False,
    )
    session = requests.Session()
    # Zenodo refuses the default of requests, and asks clients to name themselves.
    session.headers["User-Agent"] = f"gramfield/{_core.VERSION}"
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session
