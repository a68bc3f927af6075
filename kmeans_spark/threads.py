"""Sharing work among this process's cores. The kernels release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_VALUES_PER_THREAD = 1 << 17  # with fewer, threads mostly wait for each other's Python


def core_count() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def row_shares(rows: int, width: int, cores: int) -> list[slice]:
    """Equal runs of the rows, one for each core that is worth using."""
    count = max(min(cores, rows, rows * width // _MIN_VALUES_PER_THREAD), 1)
    return [slice(*ends) for ends in pairwise(rows * at // count for at in range(count + 1))]


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The function of each item, each in a thread of its own. A single item needs none."""
    if len(items) == 1:
        return [function(items[0])]
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))
