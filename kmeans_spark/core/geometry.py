"""What differs between the distances. Cosine is Euclidean distance between points of unit length."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Mask, Rows, is_dense


@dataclass(frozen=True)
class Geometry:
    name: str
    on_sphere: bool
    cost_factor: float  # times a squared distance
    resolution: float  # a squared distance up to this is rounding, not a difference

    def distances(self, squared: Floats) -> Floats:
        """As users see them: the plain distance, or 1 − cos."""
        return squared * self.cost_factor if self.on_sphere else np.sqrt(squared)

    def place(self, rows: Rows) -> tuple[Rows, Mask]:
        """Rows as points, and which of them can be placed. Those that cannot are left as zeros."""
        return _unit_rows(rows) if self.on_sphere else (rows, np.ones(rows.shape[0], bool))


EUCLIDEAN = Geometry("euclidean", on_sphere=False, cost_factor=1.0, resolution=0.0)
COSINE = Geometry("cosine", on_sphere=True, cost_factor=0.5, resolution=1e-28)
GEOMETRIES = {geometry.name: geometry for geometry in (EUCLIDEAN, COSINE)}


def _unit_rows(rows: Rows) -> tuple[Rows, Mask]:
    from kmeans_spark.core.lengths import scale_to_unit_length  # loaders that need no kernel skip Numba

    if is_dense(rows):
        units = np.array(rows, np.float64, order="C")
        return units, scale_to_unit_length(units.reshape(-1), np.arange(len(rows) + 1) * rows.shape[1])
    copy = rows.copy()
    return copy, scale_to_unit_length(copy.data, copy.indptr.astype(np.int64))
