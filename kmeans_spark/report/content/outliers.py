"""The rows that the cutoff flags, with the features that put them far out."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.report.content.contrast import largest
from kmeans_spark.report.content.displayed_rows import listed_outliers
from kmeans_spark.report.content.findings import Findings

_MAX_FEATURES = 3
_NOTABLE_GAP = 0.4  # of the row's largest gap


@dataclass(frozen=True)
class Outlier:
    """One flagged row."""

    name: str
    cluster: int
    distance: float
    features: list[tuple[str, str, str]]  # each with the row's value and the centroid's, in the input's units


def farthest_outliers(findings: Findings) -> list[Outlier]:
    """The farthest of the displayed outliers, farthest first."""
    rows = findings.displayed
    flagged = np.flatnonzero(rows.is_outlier)
    farthest = flagged[np.argsort(-rows.distances[flagged], kind="stable")]
    return [_outlier(findings, row) for row in farthest[: listed_outliers(findings.k)].tolist()]


def _outlier(findings: Findings, row: int) -> Outlier:
    rows, features, cluster = findings.displayed, findings.features, int(findings.displayed.labels[row])
    point, centroid = to_dense(rows.points[[row]])[0], findings.clustering.centroids[cluster]
    gaps, (values, usual) = features.gaps(point, centroid), features.to_input_units(np.array([point, centroid]))
    reasons = [
        (features.label(at), features.value_text(at, values[at]), features.value_text(at, usual[at], digits=3))
        for at in largest(gaps, _MAX_FEATURES).tolist()
        if gaps[at] >= _NOTABLE_GAP * gaps.max() and not features.in_embedding[at]
    ]
    return Outlier(rows.names[row], cluster, float(rows.distances[row]), reasons)
