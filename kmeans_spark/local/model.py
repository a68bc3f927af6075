"""A fitted model in one Python process. It needs no scikit-learn."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from kmeans_spark import export
from kmeans_spark.api.groups import GroupedContents, group_names, grouped, models_in, single
from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.api.saved_model import open_model, save_model
from kmeans_spark.api.scoring import Scorer
from kmeans_spark.features.in_memory.given_rows import named_rows
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.local.params import library_params, local_errors

if TYPE_CHECKING:
    import onnx


class Model:
    """Centroids, with the preparation of features that they were fitted under.

    Its methods take `X`: a pandas frame, an Arrow table, a list of dicts, an array or a sparse matrix; or one row
    on its own, as a dict or a list. Columns are found by name where they have names, and else by position.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    @property
    def cluster_centers_(self) -> Any:
        """(k, d): the centroids in the input's units. With groups, a dict of them by group."""
        return self._of_each(lambda model: model.preparation.to_input_units(model.centroids))

    @property
    def center_names_(self) -> Any:
        """The name of each column of `cluster_centers_`, such as `age` or `town=Rome`. With groups, a dict too."""
        return self._of_each(lambda model: list(model.preparation.names))

    @property
    def inertia_(self) -> float:
        """The cost of the fit, in the units clustered. With groups, the sum of their costs."""
        return sum(model.training.cost for model in models_in(self._fitted().contents))

    @property
    def groups(self) -> list[str]:
        """The groups that have a model, as text. There are none without `group_col`."""
        return group_names(self._fitted().contents)

    def group(self, value: Any) -> "Model":
        """The model of one group."""
        scorer = self._fitted()
        given = {name: setting for name, setting in scorer.given.items() if name != "groupCol"}
        return Model(Scorer(grouped(scorer.contents).model_of(value), given))

    @local_errors()
    def predict(self, X: Any) -> Any:
        """Each row's cluster, or −1 for a row that is not usable. One row on its own gives one number."""
        return self._fitted().predict(self._checked(X))

    @local_errors()
    def assign(self, X: Any, **params: Any) -> Any:
        """The columns that Spark's `transform` adds, as a pandas frame; an Arrow table for an Arrow table.

        `params`, such as `distance_col="distance"` or `nearest=3`, ask for more than the model's own.
        """
        table = self._fitted().outputs(self._checked(X), library_params(params))
        if isinstance(X, pa.Table | pa.RecordBatch):
            return table
        import pandas as pd

        frame = table.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype(), pa.bool_(): pd.BooleanDtype()}.get)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    @local_errors()
    def transform(self, X: Any) -> Floats:
        """(n, k): each row's distance to every centroid, in the units clustered; NaN for a row that is not usable."""
        scorer = self._fitted()
        contents = single(scorer.contents)
        preparation = contents.preparation
        usable, points = preparation.points(pa.table(scorer.arrays(self._checked(X)), preparation.columns))
        distances = np.full((len(usable), len(contents.centroids)), np.nan)
        distances[usable] = preparation.geometry.distances(contents.assigner.all_squared_distances(points))
        distances *= preparation.scaling.common_unit
        return distances

    @local_errors()
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The cost of the usable rows, negated so that higher is better. Outliers add nothing, as in the fit."""
        scorer = self._fitted()
        found = scorer.outputs(self._checked(X), {"predictionCol": "", "distanceCol": "cost", "outlierCol": "far"})
        costs = found["cost"].to_numpy()
        if not models_in(scorer.contents)[0].preparation.geometry.on_sphere:
            costs = costs**2
        if "far" in found.column_names:
            costs = np.where(found["far"].fill_null(False), 0, costs)
        name = scorer.given.get("weightCol", "")
        if sample_weight is None and (named := named_rows(X)) and name in named.names:
            sample_weight = named.column(name).cast(pa.float64())
        return -float(np.nansum(costs if sample_weight is None else costs * np.asarray(sample_weight)))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder that `load`, `KMeansModel.load` and `kmeans-spark predict` open."""
        save_model(path, self._fitted().contents, self._fitted().given, overwrite)

    def to_sql(self, table: str = "input", dialect: str | None = None) -> str:
        """One SELECT of every column of `table` and each row's cluster, as docs/export.md describes."""
        return export.to_sql(single(self._fitted().contents), self._fitted().given, table, dialect, trim=True)

    def to_onnx(self) -> "onnx.ModelProto":
        """The model and its preparation as an ONNX graph."""
        return export.to_onnx(single(self._fitted().contents), self._fitted().given)

    def _of_each(self, find: Callable[[ModelContents], Any]) -> Any:
        if isinstance(contents := self._fitted().contents, GroupedContents):
            return {group: find(model) for group, model in contents.models.items()}
        return find(contents)

    def _fitted(self) -> Scorer:
        return self._scorer

    def _checked(self, X: Any) -> Any:
        return X

    def __repr__(self) -> str:
        size = f"{'groups' if self.groups else 'n_clusters'}={len(self.cluster_centers_)}"
        return f"Model({size}, columns={[column.name for column in self._scorer.columns]})"


def load(path: str | os.PathLike[str]) -> Model:
    """The model in the output folder of `kmeans-spark fit`, or in a folder that either library saved."""
    return Model(Scorer(*open_model(path)))
