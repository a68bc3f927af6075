"""The content of summary.json. docs/cli.md describes each key."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from kmeans_spark.api.drift import Drift, Population, training_population
from kmeans_spark.api.model import KMeansModel
from kmeans_spark.cli.centroid_files import is_small_enough_for_text
from kmeans_spark.features.choice import ColumnChoice
from kmeans_spark.io.reading import Table
from kmeans_spark.kmeans.evaluate.far_rows import cutoff_distance


def fit_summary(model: KMeansModel, table: Table, choice: ColumnChoice, descriptions: Sequence[str]) -> dict[str, Any]:
    """The keys that describe a fit."""
    fitted = model.summary
    summary = _shared(model, table, choice, training_population(model.contents)) | {
        "unplaced_rows": fitted.unplaced_rows,
        "weights": fitted.weights,
        "stability": fitted.stability,
        "iterations": fitted.numIter,
        "converged": fitted.converged,
        "threshold": fitted.history[-1].threshold if fitted.history else model.getTol(),
        "seed": model.getSeed(),
        "descriptions": descriptions,
        **({"centroids": model.clusterCenters()} if is_small_enough_for_text(model) else {}),
        "history": list(map(asdict, fitted.history)),
        "runs": list(map(asdict, fitted.runs)),
        "scores": asdict(fitted.scores),
    }
    if chosen := fitted.clustering.choice:
        summary |= {
            "k_scores": list(map(asdict, chosen.k_scores)),
            "k_reason": chosen.reason,
            "close_ks": chosen.close_ks,
            "has_structure": chosen.has_structure,
        }
    if fitted.size_limits:
        summary["size_limits"] = dict(zip(("minimum", "maximum"), fitted.size_limits, strict=True))
    if fitted.match:
        summary["match"] = asdict(fitted.match)
    return summary


def predict_summary(
    model: KMeansModel, table: Table, choice: ColumnChoice, drift: Drift, descriptions: Sequence[str] | None
) -> dict[str, Any]:
    """The keys that describe new rows, beside the training rows. `descriptions` are the fit's, if they are known."""
    rows = drift.current
    own = {"unplaced_rows": rows.rows - sum(rows.sizes), "weights": rows.weights, "descriptions": descriptions}
    return _shared(model, table, choice, rows) | own | drift.summary()


def _shared(model: KMeansModel, table: Table, choice: ColumnChoice, rows: Population) -> dict[str, Any]:
    preparation, cutoff = model.preparation, cutoff_distance(model.contents.assigner)
    shares = dict.fromkeys(preparation.columns, 0.0)
    for column, share in zip(preparation.feature_columns, preparation.variance_shares.tolist(), strict=True):
        shares[column] += share
    return {
        "k": len(model.centroids),
        "rows": rows.rows,
        "sizes": rows.sizes,
        "cost": rows.cost,
        "outlier_rows": rows.outlier_rows,
        "outlier_distance": None if cutoff is None else cutoff * preparation.scaling.common_unit,
        "distance": preparation.geometry.name,
        "scale": preparation.scale_method,
        "read_as": table.description,
        "features": preparation.names,
        "columns": {
            "used": shares,
            "left_out": dict(choice.left_out),
            "missing_cells": {name: count for name, count in rows.missing.items() if count},
            "location": choice.location or None,
            "id": choice.id_column,
            "weight": choice.weight_column,
        },
    }
