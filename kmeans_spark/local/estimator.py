"""The estimator, on scikit-learn's base classes."""

import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_spark.api.fit_notices import fit_notices
from kmeans_spark.api.fit_request import fit_request
from kmeans_spark.api.group_fits import GroupedResult, GroupFit, fit_groups_in_memory
from kmeans_spark.api.memory_fit import fit_in_memory
from kmeans_spark.api.scoring import Scorer
from kmeans_spark.api.training import FitResult
from kmeans_spark.features.in_memory.given_rows import named_rows
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.local import params
from kmeans_spark.local.model import Model
from kmeans_spark.local.training_rows import TrainingRows
from kmeans_spark.threads import core_count


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator, Model):  # type: ignore[misc]
    """k-means with scikit-learn's conventions. The same rows and seed give the same model as a fit on Spark."""

    _result: FitResult | GroupedResult

    def __init__(self, n_clusters: int = params.DEFAULTS["n_clusters"], **others: Any) -> None:
        if unknown := others.keys() - params.DEFAULTS.keys():
            raise TypeError(f"KMeans has no parameter '{min(unknown)}'.")
        self.__dict__.update(params.DEFAULTS, n_clusters=n_clusters, **others)

    __init__.__signature__ = params.signature()  # type: ignore[attr-defined]

    @params.local_errors()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster an array, a sparse matrix, a pandas frame or an Arrow table. `y` is ignored."""
        given = params.estimator_params({name: getattr(self, name) for name in params.DEFAULTS})
        for stale in ("feature_names_in_", "notices_", "k_choice_"):
            self.__dict__.pop(stale, None)
        if (named := named_rows(X)) is not None:
            rows = TrainingRows.of_named(named, given, sample_weight)
            self.n_features_in_, self.feature_names_in_ = len(named.names), np.array(named.names, object)
        else:
            rows = TrainingRows.of_matrix(self._validated(X, reset=True), given, sample_weight)

        request, cores = fit_request(rows.given), core_count()
        if column := given.get("groupCol"):
            self._result = fit_groups_in_memory(rows.arrays, column, request, cores)
        else:
            self._result = fit_in_memory(rows.arrays, request, cores)
        self._scorer = Scorer(self._result.contents, rows.model_params)
        self.labels_ = self._scorer.labels([rows.arrays[column.name] for column in self._scorer.columns])
        self._note_how_it_went()
        return self

    def transform(self, X: Any) -> Floats:
        """(n, k): each row's distance to every centroid, in the units clustered; NaN for a row that is not usable."""
        return Model.transform(self, X)  # scikit-learn's `set_output` wraps only what a class defines itself

    @cached_property
    def notices_(self) -> list[str]:
        """What may have spoiled the result, each with the parameter that would mend it."""
        check_is_fitted(self)
        found = self._result.notices() if isinstance(self._result, GroupedResult) else fit_notices(self._result)
        return list(map(params.in_local_words, found))

    def _note_how_it_went(self) -> None:
        result = self._result
        fits = list(result.fits.values()) if isinstance(result, GroupedResult) else [GroupFit.of(result)]
        self.n_iter_ = max(fit.iterations for fit in fits)
        if not isinstance(result, GroupedResult):
            self.k_choice_ = result.clustering.choice
            if fits[0].is_short_of_rows:
                message = f"Too few distinct rows: the number of clusters is {len(result.clustering.sizes)}."
                warnings.warn(message, ConvergenceWarning, stacklevel=4)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _fitted(self) -> Scorer:
        if "_scorer" not in vars(self):
            check_is_fitted(self, "labels_")
        return self._scorer

    def _checked(self, X: Any) -> Any:
        """A model that was fitted on an array takes rows by position, and checks them as scikit-learn does."""
        return X if "feature_names_in_" in vars(self) else self._validated(X, reset=False)

    def _validated(self, X: Any, reset: bool) -> Any:
        """What NaN means is left to `missing`."""
        types = [np.float64, np.float32]
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=types, ensure_all_finite="allow-nan")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing in ("mean", "drop")
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The result of a fit holds a sample of its rows, which a pickle must not."""
        notices = {"notices_": self.notices_} if "_result" in vars(self) else {}
        return {name: value for name, value in super().__getstate__().items() if name != "_result"} | notices


KMeans.__doc__ = f"{KMeans.__doc__}\n\n{params.parameter_list()}"
