"""Writing one batch while the next is drawn."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Batch = TypeVar("_Batch")


def write_overlapped(
    batches: Iterable[_Batch], write: Callable[[_Batch], None], threads: int | None
) -> None:
    """Call ``write`` on each batch in turn, on a second thread unless ``threads`` is 1.

    The batches are made on the caller's thread, where Ctrl-C arrives, and two exist at a time.
    When this returns or raises, the writing has stopped.
    """
    with ThreadPoolExecutor(1, "gramfield-writer") as pool:
        if threads == 1 or not _can_start(pool):
            for batch in batches:
                write(batch)
            return
        writing: Future[None] | None = None
        for batch in batches:
            if writing is not None:
                writing.result()
            writing = pool.submit(write, batch)
        if writing is not None:
            writing.result()


def _can_start(pool: ThreadPoolExecutor) -> bool:
    try:
        pool.submit(lambda: None)
    except RuntimeError:  # The system has no thread to spare, or the interpreter is exiting.
        return False
    return True
