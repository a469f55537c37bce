"""Results that survive an interruption: one line of JSON for each finished run."""

import json
from pathlib import Path

from tqdm import tqdm


def run_all(path, jobs, run):
    """Return ``run(*job)`` for every job, skipping those that the file already has."""
    path, done = Path(path), {}
    path.parent.mkdir(exist_ok=True, parents=True)
    # A line that an interruption cut short has no line break, and is left out.
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    for line in lines:
        job, result = json.loads(line)
        done[tuple(job)] = result
    with path.open("a") as file:
        file.truncate(sum(len(line) + 1 for line in lines))
        for job in tqdm([job for job in jobs if job not in done], disable=None, leave=False):
            done[job] = run(*job)
            print(json.dumps([job, done[job]]), file=file, flush=True)
    return done


def data_sets(folder):
    return sorted(str(path) for path in Path(folder).iterdir() if path.is_dir())
