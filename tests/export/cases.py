"""Models made with no fit, rows that try them, and the labels that the library's own code gives those rows."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from kmeans_spark.api.model_format import ModelContents, TrainingTotals
from kmeans_spark.features.decoding import decode
from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.scaling import Scaling
from kmeans_spark.features.statistics import FeatureStatistics
from kmeans_spark.kmeans.geometry import COSINE, EUCLIDEAN

HOSTILE = [
    *("it's", 'say "hi"', "back`tick", "back\\slash", "ends in \\", "\\'", "'); DROP TABLE input; --", "/* a */ -- b"),
    *("a.b", "two\nlines", "tab\t", " padded ", "Zürich 東京 🙂", "{0} %s $1 ? :x", "[a]"),
    *("select", "NULL", "t", "input", "cell_0", "point_0", "step_1", "value_0", "rows"),
]


@dataclass(frozen=True)
class Case:
    model: ModelContents
    rows: pa.Table
    params: dict = field(default_factory=dict)

    def expected(self):
        """The outputs by name, with None for an unusable row."""
        usable, points = self.model.preparation.points(self.rows)
        assigner = self.model.assigner
        outputs = {"cluster": (labels := assigner.labels(points))}
        if self.model.cutoff is not None:
            outputs["cluster_outlier"] = assigner.outliers(assigner.squared_distances(points, labels))
        mask, at = ~usable, np.maximum(np.cumsum(usable) - 1, 0)
        return {name: pa.array(values[at], mask=mask).to_pylist() for name, values in outputs.items()}


def number(name, logged=False):
    return EncodedColumn(name, "number", logged=logged)


def category(name, *categories):
    return EncodedColumn(name, "category", len(categories), categories)


def array(name, width):
    return EncodedColumn(name, "array", width)


LOCATION = (EncodedColumn("lat", "latitude"), EncodedColumn("lon", "longitude", 2))


def model_of(columns, centroids, missing=None, geometry=EUCLIDEAN, scaling=None, **contents):
    encoding = Encoding(tuple(columns), missing)
    zeros = np.zeros(encoding.width)
    statistics = FeatureStatistics.blank(1, zeros.astype(np.int64))
    preparation = Preparation(encoding, scaling or Scaling("none", zeros, zeros, zeros + 1), geometry, statistics)
    totals = TrainingTotals(1, (1,) * len(centroids), 0.0, 1.0)
    return ModelContents(np.array(centroids, np.float64), preparation, totals, **contents)


def centred_on_rows(columns, rows, k, scale="standard", **settings):
    """A case whose centroids are some of its own points, so that every cluster has rows."""
    rows, encoding = pa.table(rows), Encoding(tuple(columns), None)
    ((_, raw),) = decode(encoding, [column.combine_chunks() for column in rows.columns])
    raw = np.array(raw if isinstance(raw, np.ndarray) else raw.toarray(), np.float64)
    raw[:, encoding.is_logged] = np.log1p(raw[:, encoding.is_logged])
    mean, spread = np.nanmean(raw, axis=0), np.nanstd(raw, axis=0)
    scaled = (encoding.kinds != "category") & (scale != "none")
    offset = np.where(scaled & (not encoding.may_be_sparse), mean, 0)
    scaling = Scaling(scale, mean, offset, np.where(scaled, spread, 1))
    model = model_of(columns, np.zeros((k, encoding.width)), scaling=scaling, **settings)
    points = model.preparation.points(rows)[1]
    points = points if isinstance(points, np.ndarray) else points.toarray()
    return Case(replace(model, centroids=np.ascontiguousarray(points[:k], np.float64)), rows)


def _with_gaps(rng, values, gap=None):
    return [gap if at == 0 or rng.random() < 0.1 else value for at, value in enumerate(values)]


def _mixed(with_array=False, **settings):
    rng, count = np.random.default_rng(1), 300
    columns = [number("age"), number("spend", logged=True), number("member"), category("town", "Oslo", "Rome", "rome")]
    rows = {
        "age": _with_gaps(rng, rng.integers(18, 90, count).tolist()),
        "spend": _with_gaps(rng, rng.lognormal(0, 3, count) - 0.5, np.nan),
        "member": _with_gaps(rng, (rng.random(count) < 0.3).tolist()),
        "town": _with_gaps(rng, rng.choice(["Oslo", "Rome", "rome", "Lima", "Oslo "], count).tolist()),
    }
    if with_array:
        columns.append(array("taste", 3))
        tastes = np.where(rng.random((count, 3)) < 0.05, np.nan, rng.normal(size=(count, 3)))
        rows["taste"] = pa.array(_with_gaps(rng, tastes.tolist()), pa.list_(pa.float32()))
    rows["lat"] = _with_gaps(rng, [*rng.uniform(-90, 90, count - 3), 90, -90, 0])
    rows["lon"] = _with_gaps(rng, [*rng.uniform(-180, 360, count - 3), 180, -180, 360])
    return centred_on_rows([*columns, *LOCATION], rows, 11, **settings)


def _close_calls(width, geometry=EUCLIDEAN):
    """Rows on the plane halfway between two centroids, so that the last bit of rounding decides."""
    rng = np.random.default_rng(width)
    centroids = geometry.normalize(rng.normal(size=(2, width)))[0]
    axis, sideways = centroids[1] - centroids[0], rng.normal(size=(300, width))
    rows = centroids.mean(axis=0) + sideways - np.outer(sideways @ axis / (axis @ axis), axis)
    names = [f"x{at}" for at in range(width)]
    return Case(model_of(map(number, names), centroids, geometry=geometry), pa.table(list(rows.T), names))


def _ties():
    """Each row is as near to two or four of 81 centroids, which are in no order."""
    grid = np.random.default_rng(2).permutation([(x, y) for x in range(0, 18, 2) for y in range(0, 18, 2)])
    x, y = np.mgrid[:17, :17].reshape(2, -1)
    return Case(model_of([number("x"), number("y")], grid), pa.table({"x": x, "y": y}))


def _tiny():
    unit, zeros = np.full(2, 2.0**-600), np.zeros(2)
    model = model_of([number("x"), number("y")], [[0, 0], [1, 1]], scaling=Scaling("none", zeros, zeros, unit))
    return Case(model, pa.table(list(np.random.default_rng(3).random((2, 50)) * unit[0]), ["x", "y"]))


def _directions():
    rows = {"x": [0.0, 1e-200, 1e80, -3.0, None, None], "y": [0.0, 3e-200, 1.0, 0.0, 2.0, None]}
    return Case(model_of([number("x"), number("y")], [[1, 0], [0, 1], [-1, 0]], geometry=COSINE), pa.table(rows))


def _hostile_names():
    values = np.random.default_rng(4).normal(size=(len(HOSTILE), 40))
    return centred_on_rows(list(map(number, HOSTILE)), dict(zip(HOSTILE, values, strict=True)), 3)


def _hostile_categories():
    """Each category has a cluster of its own, and a missing one has the last."""
    words = [*HOSTILE, "", "${x}", "no\u00a0break", "nul\0byte", "its", "a", "A"]
    model = model_of([category("c", *words), number("x")], np.eye(len(words) + 1) * [*[1] * len(words), 0])
    cells = [*words, None, "padded", "it''s", "back\\\\slash", "nul", "%"]
    return Case(model, pa.table({"c": cells, "x": [0.0] * len(cells)}))


def _many_categories():
    """So many that the library keeps the rows sparse."""
    rng, words = np.random.default_rng(5), [f"w{at}" for at in range(520)]
    rows = {"x": rng.normal(size=60), "c": _with_gaps(rng, rng.choice(words, 60).tolist())}
    return centred_on_rows([number("x"), category("c", *words)], rows, 2)


CASES = {
    "every kind of column": _mixed,
    "unscaled": lambda: _mixed(scale="none"),
    "dropped rows": lambda: _mixed(missing="drop"),
    "cosine": lambda: _mixed(geometry=COSINE),
    "an array": lambda: _mixed(with_array=True, missing="mean"),
    "prices and a cutoff": lambda: _mixed(prices=np.linspace(0, 4, 11), cutoff=4.0),
    "one cluster": lambda: Case(model_of([number("x")], [[0]], cutoff=4.0), pa.table({"x": [1, 2, 3, None]})),
    "close calls in 5 features": lambda: _close_calls(5),
    "close calls in 16 features": lambda: _close_calls(16),
    "close calls in 27 features": lambda: _close_calls(27),
    "close calls under cosine": lambda: _close_calls(11, COSINE),
    "ties": _ties,
    "a common unit": _tiny,
    "tiny, huge and zero directions": _directions,
    "hostile names": _hostile_names,
    "hostile categories": _hostile_categories,
    "many categories": _many_categories,
}
