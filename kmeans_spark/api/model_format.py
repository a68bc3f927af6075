"""A model as lines of text: the format that every later release must be able to read.

`metadata` is one line of JSON, laid out as pyspark.ml expects so that pipelines can find the class. `data` has
one line of JSON for each piece of each array. Text is the one thing that Spark can write anywhere, under
Connect too. There is no pickle, and no row of the training data.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.scaling import Scaling
from kmeans_spark.features.statistics import FeatureStatistics
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.geometry import GEOMETRIES

# Version 2 adds locations, the common unit of tiny values, prices and a cutoff. A model with none is saved as 1.
FORMAT_VERSION = 2
_VALUES_PER_LINE = 1 << 17
_SCALING = ("fill", "offset", "unit")
# The stored name of each field of the statistics, in the order of the fields.
_STATISTICS = {
    "missing": "missing",
    "mean": "mean",
    "spread": "spread",
    "least": "minimum",
    "most": "maximum",
    "two_valued": "two_valued",
}
# Release 1.0 takes a parameter that it does not know for damage, so all others are saved where it does not look.
_FIRST_RELEASE_PARAMS = {
    *("k", "kRange", "distanceMeasure", "initMode", "initialCentroids", "runs", "tol", "maxIter", "seed"),
    *("featuresCol", "inputCols", "categoricalCols", "logCols", "weightCol", "scale", "missing", "naValues"),
    *("predictionCol", "distanceCol", "imputedCol", "overlap", "membershipsCol", "alsoCol"),
    *("initSteps", "solver", "maxBlockSizeInMB", "intermediateStorageLevel"),
}


@dataclass(frozen=True)
class TrainingTotals:
    """What a model remembers of its training data."""

    rows: int
    sizes: tuple[int, ...]
    cost: float  # this and the weight leave out the outliers
    weight: float
    outlier_rows: int = 0


@dataclass(frozen=True)
class ModelContents:
    """All that a fit learned. It needs no Spark."""

    centroids: Floats  # (k, d), in the units clustered
    preparation: Preparation
    training: TrainingTotals
    prices: Floats | None = None  # these two are as in `Assigner`
    cutoff: float | None = None

    @cached_property
    def assigner(self) -> Assigner:
        """The rule that labels points."""
        return Assigner(self.centroids, self.preparation.geometry, self.prices, self.cutoff)


def params_metadata(params: Mapping[str, Any], contents: ModelContents | None) -> dict[str, Any]:
    """The format's version and the parameters that were set, for a model or, with no contents, an estimator."""
    if contents:
        is_version_2 = bool(contents.preparation.encoding.location) or contents.preparation.scaling.common_unit != 1
        is_version_2 |= contents.prices is not None or contents.cutoff is not None
    else:
        is_version_2 = any(params.get(name) for name in ("locationCols", "minSize", "maxSize", "balanced", "outliers"))
    return {
        "formatVersion": 2 if is_version_2 else 1,
        "paramMap": {name: value for name, value in params.items() if name in _FIRST_RELEASE_PARAMS},
        "laterParamMap": {name: value for name, value in params.items() if name not in _FIRST_RELEASE_PARAMS},
    }


def saved_params(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that `params_metadata` recorded."""
    return {**metadata["paramMap"], **metadata.get("laterParamMap", {})}


def to_lines(contents: ModelContents) -> tuple[dict[str, Any], list[str]]:
    """The model's part of the metadata, and the lines of data."""
    preparation = contents.preparation
    arrays = {"centroids": contents.centroids}
    arrays |= {name: getattr(preparation.scaling, name) for name in _SCALING}
    arrays |= {name: getattr(preparation.statistics, field) for name, field in _STATISTICS.items()}
    if contents.prices is not None:
        arrays["prices"] = contents.prices
    lines = [line for name, array in arrays.items() for line in _array_lines(name, array)]
    description = {
        "distance": preparation.geometry.name,
        "columns": [asdict(column) for column in preparation.encoding.columns],
        "missing": preparation.encoding.missing,
        "scale": preparation.scaling.method,
        "training": {name: value for name, value in asdict(contents.training).items() if name != "outlier_rows"},
    }
    if contents.cutoff is not None:
        description["outliers"] = {"cutoff": contents.cutoff, "rows": contents.training.outlier_rows}
    return {**description, "sha256": _checksum(description, lines)}, lines


def from_lines(described: dict[str, Any], lines: Sequence[str]) -> ModelContents:
    """The inverse of `to_lines`, with the lines in any order. Damage raises ValueError or KeyError."""
    description = {key: value for key, value in described.items() if key != "sha256"}
    if _checksum(description, lines) != described["sha256"]:
        raise ValueError("its checksum does not match")
    columns = tuple(
        EncodedColumn(**{**column, "categories": tuple(column["categories"])}) for column in description["columns"]
    )
    outliers = description.get("outliers", {"cutoff": None, "rows": 0})
    totals = description["training"] | {"sizes": tuple(description["training"]["sizes"])}
    training = TrainingTotals(**totals, outlier_rows=outliers["rows"])
    encoding = Encoding(columns, description["missing"])

    # Each line is decoded straight into its array, since the centroids may take much of the memory.
    arrays: dict[str, Any] = {name: np.zeros(encoding.width) for name in (*_SCALING, *_STATISTICS)}
    arrays["centroids"] = np.zeros(len(training.sizes) * encoding.width)
    for piece in map(json.loads, lines):
        if piece["array"] == "prices":
            arrays.setdefault("prices", np.zeros(len(training.sizes)))
        values = np.frombuffer(zlib.decompress(base64.b64decode(piece["float64"])), "<f8")
        arrays[piece["array"]][piece["start"] : piece["start"] + len(values)] = values
    arrays |= {"missing": arrays["missing"].astype(np.int64), "two_valued": arrays["two_valued"].astype(bool)}

    preparation = Preparation(
        encoding,
        Scaling(description["scale"], *(arrays[name] for name in _SCALING)),
        GEOMETRIES[description["distance"]],
        FeatureStatistics(training.rows, *(arrays[name] for name in _STATISTICS)),
    )
    centroids = arrays["centroids"].reshape(len(training.sizes), -1)
    return ModelContents(centroids, preparation, training, arrays.get("prices"), outliers["cutoff"])


def _array_lines(name: str, array: Any) -> Iterator[str]:
    values = np.asarray(array, "<f8").ravel()
    for start in range(0, len(values), _VALUES_PER_LINE):
        piece = values[start : start + _VALUES_PER_LINE]
        # Only zeros compress; trying on the rest would take longer than writing it.
        packed = zlib.compress(piece.tobytes(), level=int(np.count_nonzero(piece) < len(piece) * 0.75))
        yield json.dumps({"array": name, "start": start, "float64": base64.b64encode(packed).decode()})


def _checksum(description: dict[str, Any], lines: Sequence[str]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for line in sorted(lines):
        digest.update(f"\n{line}".encode())
    return digest.hexdigest()
