"""Peak memory, as Linux reports it."""

import ctypes
import subprocess
import sys
import time
from pathlib import Path


def _status(key):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(key))


def time_and_memory(call):
    """Return a call's seconds, and the most bytes that it adds to the process."""
    # Memory that earlier work has freed but kept would hide what this call takes.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _status("VmRSS"), time.perf_counter()
    call()
    return time.perf_counter() - start, _status("VmHWM") - before


def in_new_process(setup, statement):
    code = (
        f"import gramfield as gf, measure; {setup}; print(*measure.time_and_memory(lambda: "
        f"{statement}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    return map(float, printed.split())
