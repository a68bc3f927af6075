"""The three speed workloads: overlapping, anisotropic Gaussian mixtures with 2k components."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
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
        folder = FOLDER / f"{self.name}-{self.seed}"
        if not (folder / "_SUCCESS").exists():
            folder.mkdir(parents=True, exist_ok=True)
            waiting, written, rows_a_file = [], 0, -(-self.rows // self.files)
            for chunk in self.chunks():
                waiting.append(chunk)
                if sum(map(len, waiting)) >= rows_a_file:
                    rest = np.concatenate(waiting)
                    while len(rest) >= rows_a_file:
                        write_array_column(rest[:rows_a_file], folder / f"part-{written:05}.parquet")
                        rest, written = rest[rows_a_file:], written + 1
                    waiting = [rest]
            if sum(map(len, waiting)):
                write_array_column(np.concatenate(waiting), folder / f"part-{written:05}.parquet")
            (folder / "_SUCCESS").touch()
        return str(folder)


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
