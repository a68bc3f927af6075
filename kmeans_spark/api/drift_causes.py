"""Why new rows differ from the training rows: the features that moved, and a few rows that lie far out."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.features.globe import AXES
from kmeans_spark.kernels.arrays import Floats, Ints, Mask
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.evaluate.principal_components import moments
from kmeans_spark.kmeans.geometry import EUCLIDEAN
from kmeans_spark.report.content.contrast import largest
from kmeans_spark.report.content.feature_info import MIN_EMBEDDING_LENGTH
from kmeans_spark.report.wording import clipped, digits_to_distinguish, number, percent, position

_MAX_NAMED = 3  # features
_NOTABLE_SHIFT = 0.25  # standard deviations
_STANDARD_ERRORS = 4  # that a shift must pass too
_NOTABLE_SPREAD_RATIO = 1.5
_NOTABLE_SHARE = 0.2  # of the far rows' squared distances


@dataclass(frozen=True)
class NewRows:
    """Some rows that a model labelled. `table` has the model's columns, in order."""

    table: pa.Table
    weights: Floats
    costs: Floats  # per unit of weight
    is_outlier: Mask

    def picked(self, rows: Mask | Ints) -> "NewRows":
        """These rows only."""
        at = np.arange(len(self.costs))[rows]
        return NewRows(self.table.take(at), self.weights[at], self.costs[at], self.is_outlier[at])


@dataclass(frozen=True)
class Evidence:
    """New rows that can show the cause of a drift."""

    sample: NewRows
    costliest: NewRows  # those that add most to the cost


def moved_features(contents: ModelContents, rows: NewRows) -> list[str]:
    """A phrase for each of the few features whose mean or spread has changed most since the fit."""
    preparation = replace(contents.preparation, geometry=EUCLIDEAN)  # as the features were measured
    statistics, scaling, encoding = preparation.statistics, preparation.scaling, preparation.encoding
    if len(rows.costs) < 2:
        return []
    mean, variance = moments(preparation.points(rows.table)[1], rows.weights)
    mean_then, spread_then = (statistics.mean - scaling.offset) / scaling.unit, statistics.spread / scaling.unit
    shift, spread = np.abs(mean - mean_then), np.sqrt(variance)
    rounding = 1e-9 * (np.abs(mean_then) + np.abs(scaling.offset / scaling.unit))
    by_chance = _STANDARD_ERRORS * spread_then / np.sqrt(len(rows.costs))
    has_shifted = shift > np.maximum(_NOTABLE_SHIFT * spread_then, by_chance) + rounding
    has_spread = (spread > _NOTABLE_SPREAD_RATIO * spread_then + by_chance + rounding) & (encoding.kinds != "category")
    effects = np.where((has_shifted | has_spread) & _has_meaning(contents), shift**2 + (spread - spread_then) ** 2, 0)

    now, then = preparation.to_input_units(np.array([mean, mean_then]))

    def phrase(feature: int) -> str:
        if encoding.location and feature >= encoding.width - AXES:
            extent = float(np.abs(now[-2:] - then[-2:]).max())
            moved = f"centres on {position(now[-2], now[-1], extent)} (was {position(then[-2], then[-1], extent)})"
            return f"the location {moved if has_shifted[-AXES:].any() else 'varies more widely'}"
        name, pair = clipped(preparation.names[feature], 40), np.array([now[feature], then[feature]])
        if encoding.kinds[feature] == "category":
            return f"{name} is in {percent(round(pair[0], 9))} of the rows (was {percent(round(pair[1], 9))})"
        if not has_shifted[feature]:
            return f"{name} varies more widely"
        verb = "is typically" if encoding.is_logged[feature] else "averages"
        digits = digits_to_distinguish(pair) - 1
        return f"{name} {verb} {number(pair[0], digits)} (was {number(pair[1], digits)})"

    return list(dict.fromkeys(phrase(feature) for feature in largest(effects, _MAX_NAMED) if effects[feature]))


def far_features(contents: ModelContents, rows: NewRows) -> list[str]:
    """The names of the few features that make up most of these rows' distances from their centroids."""
    preparation, points = contents.preparation, contents.preparation.points(rows.table)[1]
    shares = np.zeros(preparation.encoding.width)
    for row, label in enumerate(contents.assigner.labels(points).tolist()):
        gaps = (as_block(points[[row]]).to_dense()[0] - contents.centroids[label]) ** 2
        shares += gaps / (gaps.sum() or 1) / points.shape[0]
    names = list(preparation.names)
    if preparation.encoding.location:
        shares, names = np.append(shares[:-AXES], shares[-AXES:].sum()), [*names[:-2], "the location"]
    return [clipped(names[at], 40) for at in largest(shares, _MAX_NAMED) if shares[at] >= _NOTABLE_SHARE]


def _has_meaning(contents: ModelContents) -> Mask:
    """By feature. An embedding's elements mean nothing alone, and under cosine distance no array keeps its units."""
    preparation = contents.preparation
    widest = 0 if preparation.geometry.on_sphere else MIN_EMBEDDING_LENGTH - 1
    by_column = [column.kind != "array" or column.width <= widest for column in preparation.encoding.columns]
    return np.asarray(preparation.encoding.of_features(by_column))
