"""Saving the runs between passes, so that a fit that was cut short ends as it would have."""

import hashlib
import io
import json
import time
import zipfile
from collections.abc import Sequence
from dataclasses import astuple
from typing import Protocol

import numpy as np

from kmeans_spark import __version__
from kmeans_spark.core.arrays import Floats
from kmeans_spark.core.census import Census
from kmeans_spark.core.labelling import Step
from kmeans_spark.core.lloyd import Descent
from kmeans_spark.core.nearest import Centroids
from kmeans_spark.core.options import Options
from kmeans_spark.core.result import Iteration, Snapshot
from kmeans_spark.core.trail import Trail

_TIME_SHARE = 0.02  # of a fit, at most, goes on saving


class Checkpoints(Protocol):
    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, state: bytes) -> None: ...


class Keeper:
    """The checkpoints of one fit. Their key covers the version, the data, the options and the start."""

    def __init__(self, store: Checkpoints, census: Census, options: Options, start: Floats | None) -> None:
        facts = repr((__version__, census.digest, census.count, census.width, options)).encode()
        self._key = hashlib.sha256(facts + (b"" if start is None else start.tobytes())).hexdigest()
        self._store, self._next = store, 0.0

    def save_if_due(self, groups: Sequence[Sequence[Descent]]) -> None:
        if (started := time.perf_counter()) >= self._next:
            self._store.save(self._key, _pack(groups))
            self._next = started + (time.perf_counter() - started) / _TIME_SHARE

    def load(self) -> list[list[Descent]] | None:
        """Runs come back without totals: `lloyd.resume` adds them up again."""
        state = self._store.load(self._key)
        try:
            return _unpack(state) if state else None
        except (zipfile.BadZipFile, EOFError, ValueError):  # cut short as it was written
            return None


def _pack(groups: Sequence[Sequence[Descent]]) -> bytes:
    arrays: list[Floats] = []

    def stored(array: Floats) -> str:
        arrays.append(array)
        return f"arr_{len(arrays) - 1}"

    def described(run: Descent) -> dict[str, object]:
        return {
            "centroids": stored(run.centroids),
            "earlier": stored(run.step.centroids.values) if run.step and run.totals else None,
            "costs": [stored(run.costs), stored(run.peak_costs)],
            "history": [astuple(iteration) for iteration in run.history],
            "converged": run.converged,
            "share": run.trail.share,
            "trail": [(shot.phase, shot.step, stored(shot.centroids), shot.cost) for shot in run.trail.snapshots],
        }

    description = json.dumps([[described(run) for run in runs] for runs in groups])
    file = io.BytesIO()
    np.savez(file, *arrays, description=np.frombuffer(description.encode(), np.uint8))
    return file.getvalue()


def _unpack(state: bytes) -> list[list[Descent]]:
    arrays = np.load(io.BytesIO(state), allow_pickle=False)
    return [
        [
            Descent(
                centroids=arrays[run["centroids"]],
                trail=Trail(
                    run["share"], [Snapshot(shot[0], shot[1], arrays[shot[2]], shot[3]) for shot in run["trail"]]
                ),
                history=[Iteration(*iteration) for iteration in run["history"]],
                converged=run["converged"],
                step=Step(Centroids(arrays[run["earlier"]])) if run["earlier"] else None,
                costs=arrays[run["costs"][0]],
                peak_costs=arrays[run["costs"][1]],
            )
            for run in runs
        ]
        for runs in json.loads(arrays["description"].tobytes())
    ]
