"""The speed workloads: overlapping, anisotropic Gaussian mixtures with 2k components."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

FOLDER = Path("build/workloads")
_CHUNK = 100_000


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    width: int
    k: int
    dtype: type = np.float64
    seed: int = 1
    files: int = 8
    plain: bool = False  # a column for each feature, and not one column of arrays

    def chunks(self):
        rng, components = np.random.default_rng(self.seed), 2 * self.k
        axes = 1 / np.sqrt(np.arange(1, self.width + 1))
        centres = axes * rng.normal(size=(components, self.width))
        popularity = rng.dirichlet([2.0] * components)
        radii = rng.uniform(0.3, 0.8, size=(components, 1))
        turn, _ = np.linalg.qr(rng.normal(size=(self.width, self.width)))
        for done in range(0, self.rows, _CHUNK):
            members = rng.choice(components, size=min(_CHUNK, self.rows - done), p=popularity)
            scatter = radii[members] * axes * rng.normal(size=(len(members), self.width))
            yield ((centres[members] + scatter) @ turn).astype(self.dtype)

    def points(self):
        return np.concatenate(list(self.chunks()))

    def parquet(self):
        """The folder of its Parquet files, written on first use."""
        return self._written("parquet", write_plain_columns if self.plain else write_array_column)

    def csv(self):
        """The folder of its CSV files, written on first use."""
        return self._written("csv", write_csv)

    def _written(self, suffix, write):
        folder = FOLDER / f"{self.name}-{self.seed}.{suffix}"
        if not (folder / "_SUCCESS").exists():
            folder.mkdir(parents=True, exist_ok=True)
            for number, points in enumerate(self._by_file()):
                write(points, folder / f"part-{number:05}.{suffix}")
            (folder / "_SUCCESS").touch()
        return str(folder)

    def _by_file(self):
        waiting, rows_a_file = [], -(-self.rows // self.files)
        for chunk in self.chunks():
            waiting.append(chunk)
            if sum(map(len, waiting)) >= rows_a_file:
                rest = np.concatenate(waiting)
                while len(rest) >= rows_a_file:
                    yield rest[:rows_a_file]
                    rest = rest[rows_a_file:]
                waiting = [rest]
        if sum(map(len, waiting)):
            yield np.concatenate(waiting)


def plain_columns(points):
    return pa.table(list(points.T.copy()), [f"x{number}" for number in range(points.shape[1])])


def write_plain_columns(points, path):
    pq.write_table(plain_columns(points), path, use_dictionary=False)


def write_csv(points, path):
    pyarrow.csv.write_csv(plain_columns(points.round(6)), path)


def write_array_column(points, path):
    column = pa.FixedSizeListArray.from_arrays(points.ravel(), points.shape[1])
    table = pa.table({"features": column.cast(pa.list_(column.type.value_type))})
    pq.write_table(table, path, use_dictionary=False)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("tall", 10_000_000, 8, 32),
        Workload("mid", 2_000_000, 64, 256),
        Workload("wide", 200_000, 768, 1024, np.float32),
    )
}
