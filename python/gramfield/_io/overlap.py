"""Writing one batch while the next is drawn."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Batch = TypeVar("_Batch")


def write_overlapped(
    batches: Iterator[_Batch], write: Callable[[_Batch], None], threads: int | None
) -> None:
    """Call `write` on each batch in turn, on a second thread unless `threads` is 1.

    The batches are made on the caller's thread, where Ctrl-C arrives, and two exist at a time.
    When this returns or raises, the writing has stopped.
    """
    with ThreadPoolExecutor(1, "gramfield-writer") as pool:
        # For a small export, starting the thread would take as long as the first write.
        write(next(batches))
        batch = next(batches, None)
        is_overlapped = batch is not None and threads != 1 and _can_start(pool)
        while batch is not None:
            if is_overlapped:
                writing = pool.submit(write, batch)
                batch = next(batches, None)
                writing.result()
            else:
                write(batch)
                batch = next(batches, None)


def _can_start(pool: ThreadPoolExecutor) -> bool:
    try:
        pool.submit(lambda: None)
    except RuntimeError:  # The system has no thread to spare, or the interpreter is exiting.
        return False
    return True
