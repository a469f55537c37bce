"""Timing that survives a noisy machine: rivals take turns, and each keeps its best round.

With BENCH_CLOCK=cpu, times are the processor's, which other programs hardly disturb. That suits a
run on one core, as under `taskset -c 0`.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
clock = time.process_time if os.environ.get("BENCH_CLOCK") == "cpu" else time.perf_counter
_POOL = ThreadPoolExecutor(CORES)


def best_times(*calls, seconds=0.3, most_rounds=15):
    """Return each call's best time in seconds. A slow call gets fewer rounds than a quick one."""
    first = [once(call) for call in calls]
    best, spent = list(first), list(first)
    for round_ in range(most_rounds):
        for k, call in enumerate(calls):
            if spent[k] < seconds or (round_ < 4 and spent[k] < 10 * seconds):
                repeats = max(1, int(0.003 / best[k]))
                # Back to back, the second run does not pay for memory that a rival left cold.
                taken = [once(call, repeats) for _ in range(2 if best[k] < 0.5 else 1)]
                best[k], spent[k] = min(best[k], *taken), spent[k] + sum(taken) * repeats
    return best


def once(call, repeats=1):
    start = clock()
    for _ in range(repeats):
        call()
    return (clock() - start) / repeats


def fill(shape, dtype):
    """The machine's limit: every core writing a constant into a fresh array."""
    flat = np.empty(shape, dtype).reshape(-1)
    if flat.nbytes < 1 << 21:
        flat.fill(1)
    else:
        list(_POOL.map(lambda part: part.fill(1), np.array_split(flat, CORES)))


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def ratio(value):
    return f"{value:.2f}" if value < 10 else f"{value:,.0f}"


def header(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
