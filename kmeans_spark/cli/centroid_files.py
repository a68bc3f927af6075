"""The centroids in an output folder, in the input's units: CSV for people, and Parquet once they are too many."""

import io
import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kmeans_spark.api.model import KMeansModel
from kmeans_spark.errors import InputError
from kmeans_spark.io.publishing import CENTROIDS, CENTROIDS_PARQUET, Stage
from kmeans_spark.io.spreadsheet import csv_text, parse_centroids
from kmeans_spark.kernels.arrays import Floats

MAX_VALUES_AS_TEXT = 1_000_000  # about 20 MB and a second, for each of the CSV and the JSON
_VALUES_PER_ROW_GROUP = 1 << 20
_ROWS_PER_BATCH = 1024
_PARQUET_MAGIC = b"PAR1"
_NAMES_KEY = b"features"  # in the Parquet file's metadata


def is_small_enough_for_text(model: KMeansModel) -> bool:
    """Whether the centroids go in centroids.csv and summary.json, and not in centroids.parquet."""
    return len(model.centroids) * model.numFeatures <= MAX_VALUES_AS_TEXT


def write_centroids(stage: Stage, model: KMeansModel) -> None:
    """Stage one file, with a row for each cluster."""
    if is_small_enough_for_text(model):
        clusters = enumerate(zip(model.training.sizes, model.clusterCenters(), strict=True))
        rows = [[cluster, size, *centroid.tolist()] for cluster, (size, centroid) in clusters]
        stage.write(CENTROIDS, csv_text(["cluster", "size", *model.preparation.names], rows).encode())
    else:
        stage.write(CENTROIDS_PARQUET, _as_parquet(model))


def _as_parquet(model: KMeansModel) -> bytes:
    columns = {"cluster": pa.int32(), "size": pa.int64(), "centroid": pa.list_(pa.float64())}
    schema = pa.schema(columns, metadata={_NAMES_KEY: json.dumps(model.preparation.names)})
    file, step = io.BytesIO(), max(_VALUES_PER_ROW_GROUP // model.numFeatures, 1)
    with pq.ParquetWriter(file, schema, use_dictionary=False, write_statistics=False) as writer:
        for start in range(0, len(model.centroids), step):
            values = model.preparation.to_input_units(model.centroids[start : start + step])
            centroids = pa.FixedSizeListArray.from_arrays(values.ravel(), model.numFeatures)
            sizes = model.training.sizes[start : start + step]
            writer.write_table(pa.table([range(start, start + len(sizes)), sizes, centroids], schema=schema))
    return file.getvalue()


@dataclass(frozen=True)
class CentroidsFile:
    """Centroids to start from."""

    path: str
    names: list[str] | None  # None: the values are in the order of the features
    values: Floats  # (k, features), in the order of the clusters' numbers

    def ordered_as(self, features: tuple[str, ...]) -> Floats:
        """The values, with their columns in the order of these features."""
        if self.names is None or self.names == list(features):
            return self.values
        if sorted(self.names) != sorted(features):
            odd = min(set(self.names) ^ set(features), default=self.names[0])
            raise InputError(
                f"the columns of {self.path} are not the features being clustered ({odd!r} differs): "
                "name its columns with --features, or give --init the whole output folder"
            )
        positions = {name: position for position, name in enumerate(self.names)}
        return self.values[:, [positions[name] for name in features]]


def read_centroids(content: bytes, path: str) -> CentroidsFile:
    """Parse a file like either of those that `write_centroids` writes."""
    if content.startswith(_PARQUET_MAGIC):
        try:
            return _from_parquet(content, path)
        except (pa.ArrowException, OSError) as failure:
            raise InputError(f"--init {path} cannot be read as a {CENTROIDS_PARQUET}: {failure}") from None
    try:
        names, rows = parse_centroids(content.decode(), path)
    except UnicodeDecodeError:
        raise InputError(f"--init {path} is not UTF-8 text: give a {CENTROIDS} or a {CENTROIDS_PARQUET}") from None
    return CentroidsFile(path, names, np.array(rows))


def _from_parquet(content: bytes, path: str) -> CentroidsFile:
    file = pq.ParquetFile(pa.BufferReader(content))
    if "centroid" not in file.schema_arrow.names or not file.metadata.num_rows:
        raise InputError(f"{path} holds no centroids: it needs a column 'centroid', with an array for each cluster")
    # Read at once, the arrays would take twice the memory.
    table = pa.Table.from_batches(file.iter_batches(_ROWS_PER_BATCH, columns=["cluster", "centroid"]))
    if "cluster" in table.column_names and (np.diff(table["cluster"].to_numpy()) < 0).any():
        table = table.sort_by("cluster")
    rows = table["centroid"].cast(pa.list_(pa.float64())).to_numpy()
    if any(row is None or len(row) != len(rows[0]) or not np.isfinite(row).all() for row in rows):
        raise InputError(f"{path}: every centroid must be an array of finite numbers, and all of one length")
    names = (file.schema_arrow.metadata or {}).get(_NAMES_KEY)
    return CentroidsFile(path, json.loads(names) if names else None, np.stack(rows))
