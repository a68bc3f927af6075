"""What this machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIPS = Path("/proc/self/cgroup")


def memory_bytes() -> int | None:
    """The physical memory or, within a container, its limit. None if unknown."""
    limits = []
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for file in _limit_files():
        with suppress(OSError, ValueError):  # it may say "max"
            limits.append(int(file.read_text()))
    return min(limits, default=None)


def _limit_files() -> Iterator[Path]:
    """The memory limit of this process's cgroup and of each one above it, as any of them may be the lowest."""
    memberships = _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:  # cgroup v2
                yield _CGROUPS / level / "memory.max"
            elif "memory" in controllers.split(","):
                yield _CGROUPS / controllers / level / "memory.limit_in_bytes"
