"""Compiling kernels ahead of need, by rehearsing small fits in processes of their own.

`python -m kmeans_spark.precompile` compiles the usual ones into the package, so that neither this installation nor a
copy of it compiles them again on the same kind of CPU.
"""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path
from typing import Literal

import numpy as np

from kmeans_spark.kernels.compiler import machine_code
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.dataset import MemoryDataset
from kmeans_spark.kmeans.evaluate.scores import score
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.fitting import fit
from kmeans_spark.kmeans.sampling.dataset_stats import dataset_stats


@dataclass(frozen=True)
class _Rehearsal:
    """A fit that calls the kernels of one kind of input."""

    init: Literal["auto", "random"] = "auto"
    dtype: str = "float64"
    rows: int = 300
    width: int = 4
    k: int = 6
    is_sparse: bool = False

    def run(self) -> None:
        rows = np.random.default_rng(0).normal(size=(self.rows, self.width)).astype(self.dtype)
        block = as_block(as_block(rows).to_sparse() if self.is_sparse else rows)
        block.count_between(*block.feature_ranges())
        data, options = MemoryDataset.of(block.rows), FitOptions(range(self.k, self.k + 1), init=self.init)
        stats = dataset_stats(data)
        assert stats is not None
        score([fit(data, stats, options)], options.geometry)
        block.unit_rows()


_REHEARSALS = {
    "search": _Rehearsal(),
    "passes": _Rehearsal(init="random"),
    "wide": _Rehearsal(rows=4200, width=256, k=256),
    "sparse": _Rehearsal(is_sparse=True),
    "float32": _Rehearsal(dtype="float32"),
    "wide-float32": _Rehearsal(dtype="float32", rows=4200, width=256, k=256),
}
_OF_MOST_FITS = ("search", "passes")


@contextmanager
def compiling_beside() -> Iterator[None]:
    """On a first run, other processes compile what most fits need while the block runs. No kernel is compiled twice."""
    code = machine_code()
    with ExitStack() as helpers:
        for name in _OF_MOST_FITS if code.folder else ():
            if code.read(_done(name)) is None:
                quiet = subprocess.DEVNULL
                helper = subprocess.Popen(_command(name), stdin=quiet, stdout=quiet, stderr=quiet)
                helpers.enter_context(helper)
                helpers.callback(helper.kill)
        yield


def compile_into_package() -> Path:
    """Run every rehearsal, side by side, and keep the machine code in the package. Returns its folder."""
    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(subprocess.check_call, map(_command, _REHEARSALS)))
    return machine_code().copy_into_package()


def rehearse(name: str) -> None:
    """Run one rehearsal in this process, unless that has been done."""
    if machine_code().read(_done(name)) is None:
        _REHEARSALS[name].run()
        machine_code().write(_done(name), b"")


def _command(name: str) -> list[str]:
    """With this process's import path, so that it compiles this copy of the package and no other."""
    program = f"import sys; sys.path[:] = {sys.path!r}; import kmeans_spark.precompile as it; it.rehearse({name!r})"
    return [sys.executable, "-c", program]


def _done(name: str) -> str:
    return f"rehearsed-{name}"


if __name__ == "__main__":
    try:
        print(f"Compiled into {compile_into_package()}")
    except OSError as failure:
        sys.exit(f"kmeans-spark: error: {failure}")
