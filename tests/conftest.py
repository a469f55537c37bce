import os
import subprocess
import sys
import textwrap
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")

# Idle BLAS threads spin, on cores that the other workers need. Every new process inherits this.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
# pyts would compile for a quarter of a minute on import, and the tests give it only short series.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")

TESTS = Path(__file__).resolve().parent

QUICK = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", max_examples=150, derandomize=True, **QUICK)
settings.register_profile(
    "fuzz", max_examples=int(os.environ.get("FUZZ_EXAMPLES", 20_000)), **QUICK
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Share the whole suite between the cores. Part of it runs sooner without workers."""
    is_whole_suite = [Path(argument).resolve() for argument in config.args] == [TESTS]
    return None if is_whole_suite else 0


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAMFIELD_DATA", str(tmp_path / "cache"))
    yield
    plt.close("all")


@pytest.fixture
def python():
    """Run code in a new interpreter, and return what it prints."""

    def run(code, **environment):
        command = [
            sys.executable,
            "-c",
            "import numpy as np, gramfield as gf\n" + textwrap.dedent(code),
        ]
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
