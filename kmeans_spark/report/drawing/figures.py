"""Every figure of a report."""

from dataclasses import dataclass

from kmeans_spark.report.content.animation import Step, animation_steps
from kmeans_spark.report.content.displayed_rows import MAX_LISTED_CLUSTERS, MAX_ROWS, DisplayedRows
from kmeans_spark.report.content.findings import Findings
from kmeans_spark.report.drawing import curves
from kmeans_spark.report.drawing.cluster_map import map_figure
from kmeans_spark.report.drawing.heat_map import heat_figure
from kmeans_spark.report.drawing.style import Spec
from kmeans_spark.report.drawing.tables import HeatRow, feature_rows

_CROWDED = 500  # rows, past which markers cover one another
# Both are over all the steps of the animation.
_MAX_MULTIPLICATIONS = 3e10  # to label the rows again
_MAX_CENTROID_VALUES = 6e7  # to project; only a large vocabulary reaches it


@dataclass(frozen=True)
class PageLimits:
    """The maximum that a page shows of each thing."""

    rows: int = MAX_ROWS
    steps: int = 30
    centroid_positions: int = 10_000  # over all steps
    listed_clusters: int = MAX_LISTED_CLUSTERS
    compared_clusters: int = 32  # side by side
    features: int = 30
    columns: int = 100
    notices: int = 100
    name_characters: int = 500_000  # to look up the rows that are not on the map

    def reduced(self) -> "PageLimits":
        """Every limit lowered by a quarter."""
        return PageLimits(**{name: max(limit * 3 // 4, 2) for name, limit in vars(self).items()})


@dataclass(frozen=True)
class Figures:
    """The figures by name, and what the page needs to know of them."""

    specs: dict[str, Spec]
    narrow_map_layout: Spec
    rows: DisplayedRows  # on the map
    steps: list[Step]
    feature_rows: list[HeatRow]


def draw(findings: Findings, limits: PageLimits) -> Figures:
    """Draw every figure that applies to this fit."""
    clustering, contrast, k = findings.clustering, findings.contrast, findings.k
    rows = findings.displayed.thinned(limits.rows)
    if len(rows.names) > _CROWDED:
        rows = rows.shuffled()  # so that no cluster is drawn over the others
    listed = findings.largest_clusters(limits.listed_clusters)
    step_count = min(
        limits.steps,
        limits.centroid_positions // len(listed),
        _MAX_MULTIPLICATIONS / max(rows.points.size * k, 1),
        _MAX_CENTROID_VALUES / clustering.centroids.size,
    )
    steps = animation_steps(clustering.trail, rows, clustering.assigner, max(int(step_count), 2))
    compared = findings.largest_clusters(limits.compared_clusters)
    heat_rows = feature_rows(findings, compared, limits.features)
    cluster_map, narrow_layout = map_figure(findings.plane, rows, steps, listed, contrast)
    specs = {
        "map": cluster_map,
        "cost": curves.cost_figure(clustering.trail),
        "shift": curves.shift_figure(clustering.history),
        "heat_map": heat_figure(heat_rows, compared),
        "runs": curves.runs_figure(clustering.runs),
    }
    if findings.scores.silhouette is not None:
        specs["silhouette"] = curves.silhouette_figure(findings.scores)
    if findings.stability is not None:
        specs["stability"] = curves.stability_figure(findings.stability)
    if clustering.choice is not None:
        specs |= curves.choice_figures(clustering.choice, k)
    return Figures(specs, narrow_layout, rows, steps, heat_rows)
