"""Work that fits in memory is done, and work that does not is a MemoryError, never an abort."""

import json
import math
import subprocess
import sys
from pathlib import Path

import gramfield as gf
import pytest
from gramfield._base import cgroups

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and resource limits")

GB = 10**9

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
@pytest.mark.parametrize("name", sorted(set(gf.__all__) - {"__version__", "plot"}))
def test_under_any_cap_the_result_is_right_or_a_memory_error(outcomes, name):
    entries = [entry for entry in outcomes if name in entry.split()]
    assert entries, "every public name needs an entry in capped.py"
    for entry in entries:
        *too_tight, enough = outcomes[entry].values()
        assert set(too_tight) <= {"MemoryError"}, (entry, outcomes[entry])
        assert enough == "right", (entry, outcomes[entry])


@on_linux
def test_the_caps_are_tight_enough_to_matter(outcomes):
    refused = [entry for entry, by_cap in outcomes.items() if "MemoryError" in by_cap.values()]
    assert len(refused) > 0.75 * len(outcomes)


@on_linux
def test_with_no_memory_left_at_all_the_reserve_serves_one_call_and_the_next_is_refused(python):
    code = """
        x = np.random.default_rng(0).normal(size=3000)
        expected = gf.encode(x, image_size=8)
        stream = gf.Stream(3000, image_size=8)
        stream.extend(x[:-1])
        stream.push(x[-1])
        out = np.empty(stream.shape)
        leave_room(0)
        ballast = [None] * 3000
        for index in range(len(ballast)):
            try:
                ballast[index] = bytes(10_000)
            except MemoryError:
                break
        first = stream.image(out)
        try:
            stream.push(0.5)
        except MemoryError:
            ballast.clear()
            print("refused")
        leave_room(2**30)
        print(np.allclose([first, stream.image()], expected))
    """
    assert python(CAP_ADDRESS_SPACE + code).split() == ["refused", "True"]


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


def write_tree(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")


def version_2_group(folder, limit, usage, cache=0):
    return {
        f"sys/fs/cgroup/{folder}/memory.max": limit,
        f"sys/fs/cgroup/{folder}/memory.current": usage,
        f"sys/fs/cgroup/{folder}/memory.stat": f"anon 5\nactive_file {cache}\ninactive_file 0",
    }


def test_a_limit_on_a_group_above_the_processs_own_counts():
    write_tree(
        {
            "proc/self/cgroup": "0::/slurm/job_7/step_0",
            "proc/self/mountinfo": "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw",
            **version_2_group("slurm/job_7/step_0", "max", 2 * GB),
            **version_2_group("slurm/job_7", 4 * GB, 3 * GB, cache=2 * GB),
            **version_2_group("slurm/job_8", GB, GB),
        }
    )
    assert cgroups.memory_left(0, Path()) == 3 * GB
    assert cgroups.memory_left(5 * GB, Path()) == 8 * GB
    job = "sys/fs/cgroup/slurm/job_7"
    write_tree({f"{job}/memory.swap.max": 0, f"{job}/memory.swap.current": 0})
    assert cgroups.memory_left(5 * GB, Path()) == 3 * GB


def test_a_container_that_sees_only_its_own_version_1_group():
    group = "sys/fs/cgroup/memory"
    write_tree(
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/",
            "proc/self/mountinfo": (
                "35 30 0:30 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
                "36 30 0:31 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory"
            ),
            f"{group}/memory.limit_in_bytes": 2 * GB,
            f"{group}/memory.usage_in_bytes": 2 * GB,
            f"{group}/memory.memsw.limit_in_bytes": 3 * GB,
            f"{group}/memory.memsw.usage_in_bytes": 2 * GB,
            f"{group}/memory.stat": f"total_rss {GB}\ntotal_inactive_file {GB}",
        }
    )
    assert cgroups.memory_left(0, Path()) == GB
    assert cgroups.memory_left(9 * GB, Path()) == 2 * GB


def test_a_system_without_control_groups_sets_no_limit():
    assert cgroups.memory_left(0, Path()) == math.inf
