"""Work that fits in memory is done, and a buffer that does not fit is a MemoryError."""

import json
import subprocess
import sys
from pathlib import Path

import gramfield as gf
import pytest

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and resource limits")

CAP_ADDRESS_SPACE = """
        import resource
        def leave_room(size):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
            resource.setrlimit(resource.RLIMIT_AS, (used + size, hard_limit))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each entry of capped.py, what came of each cap."""
    command = [sys.executable, Path(__file__).with_name("capped.py")]
    folder = tmp_path_factory.mktemp("capped")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@on_linux
@pytest.mark.parametrize(
    "name", sorted(set(gf.__all__) - {"__version__", "plot", "NoveltyWarning"})
)
def test_under_any_cap_the_result_is_right_or_a_memory_error(outcomes, name):
    entries = [entry for entry in outcomes if name in entry.split()]
    assert entries, "every public name needs an entry in capped.py"
    for entry in entries:
        *too_tight, enough = outcomes[entry].values()
        assert set(too_tight) <= {"MemoryError", "no room at all"}, (entry, outcomes[entry])
        assert enough == "right", (entry, outcomes[entry])


@on_linux
def test_the_caps_are_tight_enough_to_matter(outcomes):
    refused = [entry for entry, by_cap in outcomes.items() if "MemoryError" in by_cap.values()]
    assert len(refused) > 0.75 * len(outcomes)


@on_linux
def test_the_address_space_limit_counts_and_what_fits_under_it_is_done(python):
    code = """
        x = np.arange(100.0)
        gf.gasf(x)
        leave_room(200 * 10**6)
        print(gf.gasf(x, 13_000, dtype="uint8").nbytes)
        try:
            gf.gasf(x, 15_000, dtype="uint8")
        except MemoryError as error:
            print(error)
    """
    done, refused = python(CAP_ADDRESS_SPACE + code).splitlines()
    assert done == "169000000"
    assert "needs 225 MB, but" in refused
    assert "MB of memory is available" in refused
