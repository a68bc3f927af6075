"""Giving each row of a batch its cluster. This runs on the workers."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.features.preparation import Preparation, usable_points
from kmeans_spark.kernels.arrays import Floats, Ints, Rows
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.evaluate.overlap import memberships, other_clusters

_DISTANCES_AT_ONCE = 1 << 20
OUTPUT_TYPES = {
    "prediction": "int",
    "distance": "double",
    "imputed": "int",
    "outlier": "boolean",
    "memberships": "array<double>",
    "also": "array<int>",
    "nearest": "array<int>",
    "nearest_distances": "array<double>",
    "prepared": "array<double>",
}
# Outputs that a parameter turns on. Each of the others is added if its column is named.
_TURNED_ON_BY = {"memberships": "overlap", "also": "overlap", "nearest": "nearest", "outlier": "outliers"}


def output_names(params: Mapping[str, Any], taken: Iterable[str]) -> dict[str, str]:
    """The column name of each output that the parameters ask for. None may be among the `taken` names."""
    names: dict[str, Any] = {output: params.get(f"{output}Col") for output in OUTPUT_TYPES}
    for output, switch in _TURNED_ON_BY.items():
        default = f"{names['prediction']}_{output}" if names[output] is None else names[output]
        names[output] = None if params[switch] is None else default
    names["nearest_distances"] = names["nearest"] and f"{names['nearest']}_distances"
    names = {output: name for output, name in names.items() if name}
    taken = {name.lower() for name in taken}
    for output, name in names.items():
        if name.lower() in taken:
            param = f"{output.removesuffix('_distances')}Col"
            raise InputError(f"Column '{name}' already exists. Give {param} another name, or drop that column.")
        taken.add(name.lower())
    return names


class OutputColumns:
    """A function from a batch's feature columns to the columns that `transform` adds."""

    def __init__(
        self,
        preparation: Preparation,
        assigner: Assigner,
        outputs: Iterable[str],
        overlap: float | None = None,
        nearest: int | None = None,
    ) -> None:
        # This is sent to every worker, so it keeps only what it needs of the preparation.
        self.encoding, self.transforms = preparation.encoding, preparation.transforms
        self.geometry, self.unit = preparation.geometry, preparation.scaling.common_unit
        self.assigner, self.outputs, self.overlap = assigner, tuple(outputs), overlap
        self.nearest = min(nearest or 1, assigner.shape[0])

    def __call__(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        """One array per output, null where a row is not usable."""
        count = len(arrays[0])
        size = max(_DISTANCES_AT_ONCE // (self.assigner.shape[0] if self._needs_all_distances else self.nearest), 1)
        indices, parts = [], []
        for start in range(0, count, size):
            piece = [array[start : start + size] for array in arrays]
            for usable, rows, points in usable_points(self.encoding, self.transforms, piece):
                indices.append(start + usable)
                parts.append(self._compute(rows, points))
        if len(parts) == 1 and len(indices[0]) == count:
            return parts[0]
        nothing = np.zeros((0, self.encoding.width))
        parts = parts or [self._compute(nothing, nothing)]
        picks, labelled = np.full(count, -1), np.concatenate([np.zeros(0, np.int64), *indices])
        picks[labelled] = np.arange(len(labelled))
        return [pa.concat_arrays(pieces).take(pa.array(picks, mask=picks < 0)) for pieces in zip(*parts, strict=True)]

    @property
    def _needs_all_distances(self) -> bool:
        return "memberships" in self.outputs or "also" in self.outputs

    @cached_property
    def _without_prices(self) -> Assigner:
        return self.assigner.replaced(prices=None)

    def _compute(self, rows: Rows, points: Rows) -> list[pa.Array]:
        results = {}
        if "nearest" in self.outputs:
            clusters, squared = self._without_prices.nearest_several(points, self.nearest)
            lengths = np.full(len(clusters), self.nearest)
            results["nearest"] = _lists(lengths, clusters.astype(np.int32).ravel())
            results["nearest_distances"] = _lists(lengths, self._distances(squared).ravel())
        if "nearest" in self.outputs and self.assigner.prices is None:
            labels = np.ascontiguousarray(clusters[:, 0], np.int32)
        else:
            labels = self.assigner.labels(points)
        results["prediction"] = pa.array(labels)
        if "distance" in self.outputs or "outlier" in self.outputs:
            squared = self.assigner.squared_distances(points, labels)
            results["distance"] = pa.array(self._distances(squared))
            results["outlier"] = pa.array(self.assigner.outliers(squared))
        if "prepared" in self.outputs:
            results["prepared"] = _lists(np.full(len(labels), self.encoding.width), to_dense(points).ravel())
        if "imputed" in self.outputs:
            results["imputed"] = pa.array(self.encoding.missing_cells(rows).astype(np.int32))
        if self.overlap is not None and self._needs_all_distances:
            squared = self.assigner.all_squared_distances(points)
            counts, others = other_clusters(self.geometry.distances(squared), labels, self.overlap)
            results["also"] = _lists(counts, others.astype(np.int32))
            if "memberships" in self.outputs:
                results["memberships"] = _lists(np.full(len(labels), squared.shape[1]), memberships(squared).ravel())
        return [results[output] for output in self.outputs]

    def _distances(self, squared: Floats) -> Floats:
        return self.geometry.distances(squared) * self.unit


def _lists(lengths: Ints, values: Rows) -> pa.Array:
    return pa.ListArray.from_arrays(np.cumsum(np.append(0, lengths)).astype(np.int32), values)
