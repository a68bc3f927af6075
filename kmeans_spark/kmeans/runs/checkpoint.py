"""Saving the runs between passes, so that a fit that was cut short ends as it would have."""

import hashlib
import io
import json
import time
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any, Protocol

import numpy as np

from kmeans_spark import __version__
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assign.choosing import assigner_for
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.result import Iteration, Snapshot
from kmeans_spark.kmeans.runs.delta_sums import RunningTotals
from kmeans_spark.kmeans.runs.lloyd_run import LloydRun
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.trail import Trail

_TIME_SHARE = 0.02  # of a fit, at most, goes on saving


class CheckpointStore(Protocol):
    """Where checkpoints are kept."""

    def load(self, key: str) -> bytes | None:
        """What was last saved under this key."""

    def save(self, key: str, state: bytes) -> None:
        """Replace what is saved under this key."""


class Checkpointer:
    """The checkpoints of one fit. Their key covers the version, the data, the options and the start."""

    def __init__(self, store: CheckpointStore, stats: DatasetStats, options: FitOptions, start: Floats | None) -> None:
        facts = repr((__version__, stats.digest, stats.count, stats.width, options)).encode()
        self._key = hashlib.sha256(facts + (b"" if start is None else start.tobytes())).hexdigest()
        self._store, self._new_assigner, self._next = store, partial(assigner_for, options=options, stats=stats), 0.0

    def save_if_due(self, runs_by_k: Sequence[Sequence[LloydRun]]) -> None:
        """Save the runs, unless the last save was too recent for the time that it took."""
        if (started := time.perf_counter()) >= self._next:
            self._store.save(self._key, _pack(runs_by_k))
            self._next = started + (time.perf_counter() - started) / _TIME_SHARE

    def load(self) -> list[list[LloydRun]] | None:
        """The runs of each k, as they were last saved."""
        state = self._store.load(self._key)
        try:
            return _unpack(state, self._new_assigner) if state else None
        except (zipfile.BadZipFile, EOFError, ValueError):  # cut short as it was written
            return None


def _pack(runs_by_k: Sequence[Sequence[LloydRun]]) -> bytes:
    arrays: list[Floats] = []

    def stored(array: Floats) -> str:
        arrays.append(array)
        return f"arr_{len(arrays) - 1}"

    def state_of(assigner: Assigner) -> dict[str, object]:
        return {
            name: stored(value) if isinstance(value, np.ndarray) else value for name, value in assigner.state().items()
        }

    def described(run: LloydRun) -> dict[str, object]:
        return {
            "assigner": state_of(run.assigner),
            "earlier": state_of(run.totals.assigner) if run.totals.assigner and run.assigner.sends_changes else None,
            "costs": [stored(run.totals.costs), stored(run.totals.peak_costs)],
            "history": [astuple(iteration) for iteration in run.history],
            "converged": run.converged,
            "min_saving": run.min_saving,
            "share": run.trail.share,
            "trail": [(shot.phase, shot.step, stored(shot.centroids), shot.cost) for shot in run.trail.snapshots],
        }

    description = json.dumps([[described(run) for run in runs] for runs in runs_by_k])
    file = io.BytesIO()
    np.savez(file, *arrays, description=np.frombuffer(description.encode(), np.uint8))
    return file.getvalue()


def _unpack(state: bytes, new_assigner: Callable[[Floats], Assigner]) -> list[list[LloydRun]]:
    arrays = np.load(io.BytesIO(state), allow_pickle=False)

    def assigner_from(saved: dict[str, Any]) -> Assigner:
        values = {name: arrays[value] if isinstance(value, str) else value for name, value in saved.items()}
        return new_assigner(values["centroids"]).replaced(**values)

    def restored(run: dict[str, Any]) -> LloydRun:
        earlier = assigner_from(run["earlier"]) if run["earlier"] else None
        snapshots = [Snapshot(phase, step, arrays[name], cost) for phase, step, name, cost in run["trail"]]
        return LloydRun(
            assigner=assigner_from(run["assigner"]),
            trail=Trail(run["share"], snapshots),
            min_saving=run["min_saving"],
            history=[Iteration(*iteration) for iteration in run["history"]],
            converged=run["converged"],
            totals=RunningTotals(earlier, *(arrays[name] for name in run["costs"])),
        )

    return [[restored(run) for run in runs] for runs in json.loads(arrays["description"].tobytes())]
