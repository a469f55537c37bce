"""The memory that Linux's control groups leave to this process.

Containers and job schedulers such as Slurm limit a group, and the kernel kills a process in it
when the limit is passed. The files are described in the kernel's admin guide, under "Control
Group v2" and, for version 1, "Memory Resource Controller".
"""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def memory_left(free_swap: int, root: Path = Path("/")) -> float:
    """Return the bytes that the tightest of this process's groups allows, or infinity."""
    try:
        groups = list(_groups(root))
    except (OSError, ValueError):  # This is not Linux, or it keeps these files from us.
        return math.inf
    return min((_left_in(group, free_swap) for group in groups), default=math.inf)


def _groups(root: Path) -> Iterator[Path]:
    """Yield the folder of the process's own group, and of each visible group above it."""
    own = {}
    for line in _read_lines(root / "proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(path)
        elif "memory" in controllers.split(","):
            own["cgroup"] = PurePosixPath(path)

    for line in _read_lines(root / "proc/self/mountinfo"):
        mount, _, filesystem = line.partition(" - ")
        kind = filesystem.partition(" ")[0]
        # A container may see only its own part of the tree, which then starts at `top`.
        top, mount_point = mount.split(" ")[3:5]
        if kind in own and own[kind].is_relative_to(top):
            visible = own[kind].relative_to(top)
            for group in (visible, *visible.parents):
                yield root / mount_point.lstrip("/") / group


def _left_in(group: Path, free_swap: int) -> float:
    """Return what one group allows, with the swap that it may use."""
    try:
        if (group / "memory.max").exists():
            memory = _limit(group, "memory.max", "memory.current")
            swap = _limit(group, "memory.swap.max", "memory.swap.current")
            left = memory + min(max(swap, 0), free_swap)
            return left + _cached_files(group, "active_file", "inactive_file")
        memory = _limit(group, "memory.limit_in_bytes", "memory.usage_in_bytes")
        with_swap = _limit(group, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes")
        left = min(memory + free_swap, with_swap)
        return left + _cached_files(group, "total_active_file", "total_inactive_file")
    except (OSError, ValueError):  # The group does not account for memory.
        return math.inf


def _limit(group: Path, limit_file: str, usage_file: str) -> float:
    """Return a limit less its usage. It is infinite if the group sets none."""
    if not (group / limit_file).exists():
        return math.inf
    (limit,) = _read_lines(group / limit_file)
    (usage,) = _read_lines(group / usage_file)
    return math.inf if limit == "max" else int(limit) - int(usage)


def _cached_files(group: Path, *keys: str) -> int:
    """Return the cache of files, which counts as used but is given up when memory is needed."""
    statistics = dict(line.split() for line in _read_lines(group / "memory.stat"))
    return sum(int(statistics.get(key, 0)) for key in keys)


def _read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8", errors="surrogateescape").splitlines()
