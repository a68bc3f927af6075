"""The map: rows and centroids in two dimensions, with an animation frame for each step of the fit."""

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.report.content.animation import Step
from kmeans_spark.report.content.contrast import Contrast
from kmeans_spark.report.content.displayed_rows import DisplayedRows
from kmeans_spark.report.content.map_plane import Plane
from kmeans_spark.report.drawing import style
from kmeans_spark.report.drawing.map_layout import MARGIN, NARROW, WIDE, map_layout
from kmeans_spark.report.drawing.style import Spec, literal, rounded
from kmeans_spark.report.wording import clipped

MAX_NUMBERED_CENTROIDS = 50
_MAX_FEATURES_FOR_HOVER = 1024
_HOVERED_FEATURES = 4
_COLOUR_SCALE = {
    "colorscale": [[at / (len(style.COLOURS) - 1), colour] for at, colour in enumerate(style.COLOURS)],
    "cmin": 0,
    "cmax": len(style.COLOURS) - 1,
}


def map_figure(
    plane: Plane, rows: DisplayedRows, steps: list[Step], clusters: Ints, contrast: Contrast
) -> tuple[Spec, Spec]:
    """The figure, and a layout for narrow screens.

    Traces: rows, the centroids of `clusters`, overlap rings and, if there are any, frames round the outliers.
    """
    row_xy = plane.project(rows.points)
    centroid_xy = [plane.project(step.snapshot.centroids[clusters]) for step in steps]
    if len(plane.titles) == 1:
        row_xy[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(row_xy))
    wide, narrow = (map_layout(plane, rows, row_xy, centroid_xy, size) for size in (WIDE, NARROW))

    def positions(xy: Floats) -> Spec:
        return {name: rounded(xy[:, at], np.ptp(wide[f"{name}axis"]["range"])) for at, name in enumerate("xy")}

    def memberships(step: Step) -> Spec:
        also = rows.also if step is steps[-1] else [[]] * len(rows.also)
        pairs = zip(step.labels.tolist(), also, strict=True)
        texts = [f"{label}, also {', '.join(map(str, others))}" if others else str(label) for label, others in pairs]
        if step is steps[-1]:
            texts = [f"{text} (outlier)" if far else text for text, far in zip(texts, rows.is_outlier, strict=True)]
        return {"marker": _look(step.labels), "hovertext": texts}

    frames = [
        {"name": step.caption, "data": [memberships(step), positions(xy), {"visible": step is steps[-1]}]}
        for step, xy in zip(steps, centroid_xy, strict=True)
    ]
    size = 11 if len(row_xy) <= 30 else 7 if len(row_xy) <= 600 else 5
    overlapping = [at for at, others in enumerate(rows.also) if others]
    traces = [
        memberships(steps[-1]) | _row_markers(rows, size) | positions(row_xy) | _hover(rows, contrast),
        _centroids(clusters.tolist()) | positions(centroid_xy[-1]),
        _rings([rows.also[at][0] for at in overlapping], size) | positions(row_xy[overlapping]),
    ]
    if rows.is_outlier.any():
        traces.append(_outlier_marks(size) | positions(row_xy[rows.is_outlier]))
    return {"data": traces, "layout": wide, "frames": frames}, narrow


def with_controls(figure: Spec) -> Spec:
    """The map with Plotly's own slider and play button, for use outside the page."""

    def animate(names: list[str] | None, milliseconds: int) -> Spec:
        options = {"mode": "immediate", "frame": {"duration": milliseconds}, "transition": {"duration": 0}}
        return {"method": "animate", "args": [names, options]}

    steps = [animate([frame["name"]], 0) | {"label": frame["name"]} for frame in figure["frames"]]
    hidden_ticks = {"font": {"color": "rgba(0,0,0,0)"}, "currentvalue": {"font": {"color": style.INK}}}
    controls = {
        "height": figure["layout"]["height"] + 90,
        "margin": MARGIN | {"b": MARGIN["b"] + 90},
        "sliders": [{"steps": steps, "active": len(steps) - 1, "y": -0.16} | hidden_ticks],
        "updatemenus": [
            {"type": "buttons", "x": -0.02, "y": -0.2, "buttons": [animate(None, 500) | {"label": "Play"}]}
        ],
    }
    return figure | {"layout": figure["layout"] | controls}


def _look(labels: Labels) -> Spec:
    return {
        "color": style.packed(labels % len(style.COLOURS)),
        "symbol": style.SYMBOLS[labels % len(style.SYMBOLS)].tolist(),
    }


def _row_markers(rows: DisplayedRows, size: int) -> Spec:
    marker = {"size": size, "opacity": 0.9 if size > 7 else 0.7, "line": {"width": 0}}
    return {"type": "scatter", "name": "rows", "mode": "markers", "marker": marker | _COLOUR_SCALE | _look(rows.labels)}


def _hover(rows: DisplayedRows, contrast: Contrast) -> Spec:
    """A row's name, its cluster at the current step, and its values for the leading features."""
    features, template = contrast.features, "%{text}cluster %{hovertext}"
    hover: Spec = {"text": [f"<b>{literal(clipped(name))}</b><br>" if name else "" for name in rows.names]}
    hovered = [at for at in contrast.leading_features(_HOVERED_FEATURES) if not features.in_embedding[at]]
    if hovered and len(features.names) <= _MAX_FEATURES_FOR_HOVER:
        values = features.to_input_units(to_dense(rows.points))[:, hovered]
        hover["customdata"] = list(zip(*(rounded(column, np.ptp(column) / 10) for column in values.T), strict=True))
        for at, feature in enumerate(hovered):
            template += f"<br>{literal(clipped(features.names[feature], 40))}: %{{customdata[{at}]}}"
    return hover | {"hovertemplate": template + "<extra></extra>"}


def _centroids(clusters: list[int]) -> Spec:
    trace = {
        "type": "scatter",
        "name": "centroids",
        "text": list(map(str, clusters)),
        "hovertemplate": "centroid of cluster %{text}<extra></extra>",
    }
    if len(clusters) > MAX_NUMBERED_CENTROIDS:
        marker = {"symbol": "x-thin", "size": 4, "line": {"width": 1, "color": style.INK}}
        return trace | {"mode": "markers", "marker": marker}
    outline = {"width": 2.5, "color": [style.colour_of(cluster) for cluster in clusters]}
    return trace | {
        "mode": "markers+text",
        "textfont": {"size": 11, "color": style.INK, "weight": 700},
        "marker": {"size": 20, "color": "rgba(255,255,255,0.88)", "line": outline},
    }


def _rings(second_clusters: list[int], size: int) -> Spec:
    colours = style.packed(np.array(second_clusters, int) % len(style.COLOURS))
    marker = {"symbol": "circle-open", "size": size * 1.9, "line": {"width": 1.5 if size > 7 else 0.8}}
    return {
        "type": "scatter",
        "name": "in two clusters",
        "mode": "markers",
        "hoverinfo": "skip",
        "marker": marker | _COLOUR_SCALE | {"color": colours},
    }


def _outlier_marks(size: int) -> Spec:
    marker = {"symbol": "square-open", "size": size + 6, "color": style.INK, "line": {"width": 1}}
    return {"type": "scatter", "name": "outliers", "mode": "markers", "hoverinfo": "skip", "marker": marker}
