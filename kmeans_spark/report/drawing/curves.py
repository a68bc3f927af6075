"""How the fit went, and how well it separates the points."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_spark.kmeans.evaluate.stability import STABLE, Stability
from kmeans_spark.kmeans.result import Choice, Iteration, Run, Scores, Snapshot
from kmeans_spark.report.content.animation import step_name
from kmeans_spark.report.drawing import style
from kmeans_spark.report.drawing.style import Spec, axis, figure, whole_ticks
from kmeans_spark.report.wording import number

_LINE, _MARK = style.COLOURS[0], style.COLOURS[5]
_NOISE = 1e-6  # of the threshold
_MAX_BARS = 60
_MAX_POINTS = 600
_DASHES: Spec = {"type": "line", "line": {"color": style.INK, "dash": "dash", "width": 1}}
_SCORE_TITLES = {
    "cost": "Cost (look for the elbow)",
    "silhouette": "Silhouette (higher is better)",
    "calinski_harabasz": "Calinski–Harabasz (higher is better)",
    "davies_bouldin": "Davies–Bouldin (lower is better)",
}


def _curve(x: Sequence[Any], y: Sequence[Any], texts: list[str], **more: Any) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "x": list(x),
        "y": list(y),
        "hovertext": texts,
        "hoverinfo": "text",
        "line": {"color": _LINE, "width": 1.5},
        "marker": {"color": _LINE, "size": 6 if len(x) < 40 else 3},
    } | more


def _ring(x: Sequence[Any], y: Sequence[Any]) -> Spec:
    """Marks the current step or the choice. It is always a figure's last trace."""
    marker = {"symbol": "circle-open", "size": 13, "color": _MARK, "line": {"width": 2}}
    return _curve(x, y, [], mode="markers", marker=marker, hoverinfo="skip", cliponaxis=False)


def cost_figure(trail: tuple[Snapshot, ...]) -> Spec:
    """The cost at each step of the fit."""
    # Where the start was already best, the last digits alone would fill the axis, and could draw a rise.
    costs = [snapshot.cost and float(f"{snapshot.cost:.9g}") for snapshot in trail]
    texts = [f"{step_name(snapshot)}: {number(snapshot.cost, 6)}" for snapshot in trail]
    traces = [_curve(range(len(trail)), costs, texts, connectgaps=True), _ring([len(trail) - 1], costs[-1:])]
    steps = axis("Step", showgrid=False, **whole_ticks(0, len(trail) - 1))
    searched = [at for at, snapshot in enumerate(trail) if snapshot.phase == "search"]
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    label = {"text": "search", "textposition": "top right", "font": {"size": 11, "color": style.MUTED}}
    shapes = [band | {"x0": 0, "x1": at, "fillcolor": "#f1f5f9", "label": label} for at in searched[-1:]]
    return figure(traces, 190, xaxis=steps, yaxis=axis("Cost"), shapes=shapes)


def shift_figure(history: tuple[Iteration, ...]) -> Spec:
    """The shift of each iteration, against the threshold."""
    kept = np.unique(np.linspace(1, len(history), min(len(history), _MAX_POINTS)).round().astype(int)).tolist()
    thresholds = [history[at - 1].threshold for at in kept]
    # Rounding noise would stretch the axis over many empty decades.
    shifts = [step.shift * (step.shift > _NOISE * step.threshold) for step in (history[at - 1] for at in kept)]
    texts = [
        f"Iteration {at}: shift {number(shift)}, threshold {number(threshold)}"
        for at, shift, threshold in zip(kept, shifts, thresholds, strict=True)
    ]
    positive = [value for value in shifts + thresholds if value > 0]
    top = max(positive, default=1)
    scale: Spec = {"range": [-0.15 * top, 1.15 * top]}
    marker = {"color": _LINE, "size": 6 if len(kept) < 40 else 3, "symbol": ["circle"] * len(kept)}
    if positive and top > 30 * min(positive):
        # A logarithmic axis has no zero, so a shift of zero is an arrowhead at its foot.
        foot = 10.0 ** math.floor(math.log10(min(positive) / 2))
        marker["symbol"] = ["circle" if shift else "triangle-down" for shift in shifts]
        shifts = [shift or foot for shift in shifts]
        scale = {"type": "log", "dtick": math.ceil(math.log10(top / foot) / 4)}
    limit = _curve(
        [0.5, *kept, len(history) + 0.5],
        thresholds[:1] + thresholds + thresholds[-1:],
        [],
        mode="lines",
        line={"color": style.MUTED, "dash": "dash", "width": 1},
        hoverinfo="skip",
    )
    traces = [_curve(kept, shifts, texts, marker=marker, cliponaxis=False), limit, _ring(kept[-1:], shifts[-1:])]
    iterations = axis("Iteration (dashes: threshold)", showgrid=False, **whole_ticks(1, len(history)))
    return figure(traces, 190, xaxis=iterations, yaxis=axis("Shift", **scale | {"exponentformat": "e"}))


def silhouette_figure(scores: Scores) -> Spec:
    """A bar for each cluster's silhouette, or a histogram where there are many."""
    values = [round(value, 4) for value in scores.cluster_silhouettes if value is not None]
    if len(values) > _MAX_BARS:
        counts, edges = np.histogram(values, _MAX_BARS // 2)
        middles = ((edges[:-1] + edges[1:]) / 2).round(4)
        trace = {"type": "bar", "x": middles.tolist(), "y": counts.tolist(), "marker": {"color": _LINE}}
        overall = _DASHES | {"yref": "paper", "y0": 0, "y1": 1, "x0": scores.silhouette, "x1": scores.silhouette}
        return figure([trace], 240, xaxis=axis("Silhouette"), yaxis=axis("Clusters"), shapes=[overall])
    return _cluster_bars(scores.cluster_silhouettes, "Silhouette", scores.silhouette)


def stability_figure(stability: Stability) -> Spec:
    """A bar for each cluster's stability."""
    return _cluster_bars(stability, "Stability", STABLE)


def _cluster_bars(scores: Sequence[float | None], title: str, dashes_at: float | None) -> Spec:
    clusters = [cluster for cluster, value in enumerate(scores) if value is not None]
    values = [round(value, 4) for value in scores if value is not None]
    bars = {
        "type": "bar",
        "x": clusters,
        "y": values,
        "name": "clusters",
        "width": 0.6,
        "marker": {"color": [style.colour_of(cluster) for cluster in clusters]},
        "hovertemplate": "cluster %{x}: %{y:.3f}<extra></extra>",
    }
    return figure(
        [bars],
        240,
        xaxis=axis("Cluster", **whole_ticks(0, len(scores) - 1)),
        yaxis=axis(title, range=[min([0, *values]) * 1.1, 1]),
        shapes=[_DASHES | {"xref": "paper", "x0": 0, "x1": 1, "y0": dashes_at, "y1": dashes_at}],
    )


def runs_figure(runs: tuple[Run, ...]) -> Spec:
    """The cost of each run, with a ring round the best."""
    costs = [run.cost for run in runs]
    texts = [
        f"Run {at + 1}: cost {number(run.cost, 7)}, iterations {run.iterations}"
        + ("" if run.converged else ", not converged")
        for at, run in enumerate(runs)
    ]
    best = int(np.argmin(costs))
    room = max(0.1 * (max(costs) - min(costs)), 0.005 * max(costs)) or 1
    traces = [_curve(range(1, len(runs) + 1), costs, texts, mode="markers"), _ring([best + 1], [costs[best]])]
    return figure(
        traces,
        240,
        xaxis=axis("Run", showgrid=False, **whole_ticks(1, len(runs))),
        yaxis=axis("Cost", range=[min(costs) - room, max(costs) + room]),
    )


def choice_figures(choice: Choice, chosen: int) -> dict[str, Spec]:
    """A figure for each score over the range of k. The one for cost is called `elbow`."""
    ks = [scores.k for scores in choice.k_scores]
    figures = {}
    for score, title in _SCORE_TITLES.items():
        values = [getattr(scores, score) for scores in choice.k_scores]
        values = [value if value is not None and math.isfinite(value) else None for value in values]
        texts = [f"k = {k}: {number(value)}" for k, value in zip(ks, values, strict=True)]
        marked = [value for k, value in zip(ks, values, strict=True) if k == chosen]
        figures["elbow" if score == "cost" else f"{score}_by_k"] = figure(
            [_curve(ks, values, texts), _ring([chosen], marked)],
            220,
            title={"text": title, "font": {"size": 13}, "x": 0.02},
            margin={"l": 44, "r": 12, "t": 34, "b": 40},
            xaxis=axis("k", showgrid=False, **whole_ticks(min(ks), max(ks))),
            yaxis=axis(),
        )
    return figures
