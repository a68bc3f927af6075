"""A card for each cluster, with its most typical rows and its farthest."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.report.content.contrast import largest
from kmeans_spark.report.content.displayed_rows import examples_per_cluster
from kmeans_spark.report.content.findings import Findings

_MIN_ROWS_FOR_QUARTILES = 8


@dataclass(frozen=True)
class Example:
    """One row on a card."""

    name: str
    distance: float
    values: list[tuple[str, str]]  # up to two features and their values, in the input's units
    is_outlier: bool
    also: list[int]  # its other clusters


@dataclass(frozen=True)
class Card:
    """Typical rows show the cluster's traits. The farthest show the features in which they differ most."""

    cluster: int
    typical: list[Example]
    farthest: list[Example]
    overlapping: list[Example]  # a few more rows that are also in another cluster
    overlapping_share: float  # of the displayed rows


def card_of(findings: Findings, cluster: int) -> Card:
    """The card of one cluster, from the displayed rows."""
    features, rows, contrast = findings.features, findings.displayed, findings.contrast
    members = rows.members(cluster)
    if not len(members):
        return Card(cluster, [], [], [], 0.0)
    distances = rows.distances[members]
    lower, median, upper = np.quantile(distances, [0.25, 0.5, 0.75]) * (1 + 1e-9)
    fence = upper + 1.5 * (upper - lower) if len(members) >= _MIN_ROWS_FOR_QUARTILES else np.inf
    traits = contrast.traits(np.array([cluster]))[0] or contrast.leading_features(2).tolist()
    if features.is_location(traits[0]):  # half a location tells nothing
        traits = [len(features.names) - 2, len(features.names) - 1]

    def example(row: int, is_typical: bool) -> Example:
        point = to_dense(rows.points[[row]])[0]
        gaps, values = features.gaps(point, findings.clustering.centroids[cluster]), features.to_input_units(point)
        chosen = traits[:2] if is_typical else largest(gaps, 2).tolist()
        texts = [
            (features.label(at), features.value_text(at, values[at])) for at in chosen if not features.in_embedding[at]
        ]
        is_outlier = rows.distances[row] > fence if findings.cutoff is None else rows.is_outlier[row]
        return Example(rows.names[row], float(rows.distances[row]), texts, bool(is_outlier), rows.also[row])

    count = examples_per_cluster(findings.k)
    typical, farthest = members[distances <= median][:count], members[distances > median][::-1][:count]
    overlapping = [row for row in members[::-1] if rows.also[row]]
    unlisted = [row for row in overlapping if row not in typical and row not in farthest]
    return Card(
        cluster,
        typical=[example(row, True) for row in typical],
        farthest=[example(row, False) for row in farthest],
        overlapping=[example(row, True) for row in unlisted[:count]],
        overlapping_share=len(overlapping) / len(members),
    )
