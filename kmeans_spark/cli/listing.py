"""The result for a person, as lines for standard output."""

from __future__ import annotations

import heapq
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kmeans_spark.escaping import printable
from kmeans_spark.kmeans.evaluate.stability import MAX_K, STABLE, UNSTABLE
from kmeans_spark.report.wording import amount, counted, joined, number, percent, size_limits

_WIDTH = 100
_MAX_ITEMS = 30
_MAX_RUNS = 20
_MAX_CLUSTERS = 100  # past this, only the largest are listed
_LARGEST_CLUSTERS = 10
_SCALING = {"none": "not scaled", "standard": "scaled to equal spread", "minmax": "scaled to the range 0 to 1"}


@dataclass(frozen=True)
class Member:
    """One row of data that is small enough to list."""

    name: str
    cluster: int | None
    shares: Sequence[float] | None = None  # of each cluster, under --overlap
    also: Sequence[int] | None = None


def fit_listing(summary: Mapping[str, Any], members: Sequence[Member]) -> str:
    """What `fit` prints, from the content of summary.json."""
    ending = "converged after" if summary["converged"] else "not converged after"
    headline = (
        f"{counted(summary['rows'], 'row')} in {counted(summary['k'], 'cluster')}: "
        f"cost {summary['cost']:.6g}, {ending} {counted(summary['iterations'], 'iteration')}"
    )
    return paragraphs(
        [headline],
        _k_choice(summary),
        *_clusters(summary, members),
        [*_size_limits(summary), *_outliers(summary)],
        [*_columns(summary), *_quality(summary), *_stability(summary), *_match(summary)],
        output_folder(summary),
    )


def predict_listing(summary: Mapping[str, Any], members: Sequence[Member]) -> str:
    """What `predict` prints, from the content of summary.json."""
    labelled = counted(sum(summary["sizes"]), "row")
    return paragraphs(
        [f"{labelled} assigned to {counted(summary['k'], 'cluster')}: cost {summary['cost']:.6g}"],
        *_clusters(summary, members),
        _outliers(summary),
        _columns(summary),
        output_folder(summary),
    )


def paragraphs(*parts: Iterable[str]) -> str:
    """Each run of lines that is not empty, with a blank line between, safe for a terminal."""
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in parts)))


def _clusters(summary: Mapping[str, Any], members: Sequence[Member]) -> list[list[str]]:
    sizes, descriptions, stability = summary["sizes"], summary["descriptions"], summary.get("stability")
    weights = summary["weights"] if summary["columns"]["weight"] else None
    listed: Sequence[int] = range(len(sizes))
    if len(sizes) > _MAX_CLUSTERS:
        largest = heapq.nlargest(_LARGEST_CLUSTERS, filter(sizes.__getitem__, listed), key=sizes.__getitem__)
        listed = sorted({member.cluster for member in members if member.cluster is not None}) or largest
    blocks, labelled = [], max(sum(sizes), 1)
    for cluster in listed:
        heading = f"Cluster {cluster}: {counted(sizes[cluster], 'row')} ({percent(sizes[cluster] / labelled)})"
        if weights:
            heading += f", weight {amount(weights[cluster])} ({percent(weights[cluster] / (sum(weights) or 1))})"
        if stability and stability[cluster] is not None:
            heading += f", stability {stability[cluster]:.2f}"
        description = descriptions and descriptions[cluster]
        own = [member for member in members if member.cluster == cluster]
        blocks.append([f"{heading}. {description}" if description else heading, *_members(own)])
    if len(listed) < len(sizes):
        blocks.append([f"... and {counted(len(sizes) - len(listed), 'more cluster')}.", *_size_summary(sizes)])
    if summary["unplaced_rows"]:
        unusable = [member for member in members if member.cluster is None]
        blocks.append([f"No cluster: {counted(summary['unplaced_rows'], 'row')}", *_members(unusable)])
    return blocks if members else [[line for block in blocks for line in block]]


def _size_summary(sizes: Sequence[int]) -> Iterator[str]:
    ordered = sorted(sizes)
    low, median, high = (ordered[(len(sizes) - 1) * percentile // 100] for percentile in (5, 50, 95))
    yield (
        f"Rows per cluster: minimum {ordered[0]:,}, median {median:,}, maximum {ordered[-1]:,}; "
        f"90% have from {low:,} to {high:,}."
    )
    if ordered[0] <= 1:
        yield f"Clusters of one row: {ordered.count(1):,}. Empty clusters: {ordered.count(0):,}."


def _members(members: Sequence[Member]) -> Iterator[str]:
    if not any(member.shares and len(member.shares) > 1 for member in members):
        yield from wrapped("  ", [member.name for member in members])
        return
    width = min(max(len(member.name) for member in members), 40)
    for member in members:
        shares = dict(enumerate(member.shares or ()))
        own = shares.pop(member.cluster or 0)
        others = sorted(member.also or (), key=lambda other: -shares[other]) or [max(shares, key=shares.__getitem__)]
        seconds = ", ".join(f"cluster {other} ({percent(shares[other])})" for other in others)
        yield f"  {member.name:<{width}}  {percent(own):>4}  {'also in' if member.also else '   next'} {seconds}"


def _k_choice(summary: Mapping[str, Any]) -> Iterator[str]:
    if "k_scores" not in summary:
        return
    scores = {"cost": ".6g", "silhouette": ".3f", "calinski_harabasz": ".1f", "davies_bouldin": ".3f"}
    yield f"{'k':>5}{'cost':>19}{'silhouette':>19}{'Calinski-Harabasz':>19}{'Davies-Bouldin':>19}"
    for row in summary["k_scores"]:
        cells = ("-" if row[name] is None else format(row[name], style) for name, style in scores.items())
        mark = "  <- chosen" if row["k"] == summary["k"] else "  <- close" if row["k"] in summary["close_ks"] else ""
        yield f"{row['k']:>5}{''.join(f'{cell:>19}' for cell in cells)}{mark}"
    yield from textwrap.wrap(summary["k_reason"], _WIDTH)


def _size_limits(summary: Mapping[str, Any]) -> Iterator[str]:
    if limits := summary.get("size_limits"):
        is_weighted, total = bool(summary["columns"]["weight"]), sum(summary["weights"])
        yield f"Size limits: {size_limits(limits['minimum'], limits['maximum'], total, is_weighted)}."


def _outliers(summary: Mapping[str, Any]) -> Iterator[str]:
    if summary["outlier_distance"] is not None:
        count, cutoff = summary["outlier_rows"], number(summary["outlier_distance"], 3)
        yield from textwrap.wrap(
            f"Outliers: {counted(count, 'row')} ({count / max(sum(summary['sizes']), 1):.1%}) farther than {cutoff} "
            "from the centroid. They count in the sizes, but not in the centroids or the cost.",
            _WIDTH,
        )


def _columns(summary: Mapping[str, Any]) -> Iterator[str]:
    used = sorted(summary["columns"]["used"].items(), key=lambda item: -item[1])
    how = _SCALING[summary["scale"]] + ("; cosine distance" if summary["distance"] == "cosine" else "")
    yield f"Read {summary['read_as']}."
    yield f"Used {counted(len(used), 'column')} ({how}), with their shares of the variance:"
    yield from wrapped("  ", capped([f"{name} {percent(share)}" for name, share in used], _MAX_ITEMS))
    if location := summary["columns"].get("location"):
        unit = ", with distances in km" if summary["scale"] == "none" else ""
        yield f"Took {' and '.join(location)} as a position on the globe{unit}."
    left_out = [f"{name} ({reason})" for name, reason in summary["columns"].get("left_out", {}).items()]
    yield from wrapped("Left out: ", capped(left_out, _MAX_ITEMS))


def _quality(summary: Mapping[str, Any]) -> Iterator[str]:
    if len(summary["runs"]) > 1:
        runs = [f"{run['cost']:.6g} ({run['iterations']})" for run in summary["runs"]]
        yield from wrapped("Cost (and iterations) of each run: ", capped(runs, _MAX_RUNS))
    if summary["scores"]["silhouette"] is not None:
        yield f"Silhouette: {summary['scores']['silhouette']:.2f} (1: well apart, 0: no gaps between clusters)"


def _stability(summary: Mapping[str, Any]) -> Iterator[str]:
    if summary["stability"] is None:
        if summary["k"] > 1:
            why = f"it takes too long past k = {MAX_K}" if summary["k"] > MAX_K else "the sample has too few rows"
            yield f"Stability was not measured: {why}."
        return
    yield f"Stability: how fully a cluster comes back when the rows are resampled ({STABLE} or more: stable)"
    by_cluster = dict(enumerate(summary["stability"]))
    if weak := [cluster for cluster, value in by_cluster.items() if value is not None and round(value, 2) < UNSTABLE]:
        yield from _about(weak, f"under {UNSTABLE}, and may be down to chance")
    if unknown := [cluster for cluster, value in by_cluster.items() if value is None]:
        yield from _about(unknown, "too small to be judged on a sample")


def _about(clusters: Sequence[int], remark: str) -> list[str]:
    subject = f"Cluster {clusters[0]} is" if len(clusters) == 1 else f"Clusters {joined(clusters)} are"
    return textwrap.wrap(f"{subject} {remark}.", _WIDTH, initial_indent="  ", subsequent_indent="  ")


def _match(summary: Mapping[str, Any]) -> Iterator[str]:
    if "match" not in summary:
        return
    moved = [
        f"{cluster}: {'new' if far is None else f'{far:.3g}'}" for cluster, far in enumerate(summary["match"]["moved"])
    ]
    yield from wrapped("Centroids moved by: ", capped(moved, _MAX_ITEMS))
    unmatched = [f"cluster {number}" for number in summary["match"]["unmatched"]]
    yield from wrapped("No good match for: ", capped(unmatched, _MAX_ITEMS))


def output_folder(summary: Mapping[str, Any]) -> Iterator[str]:
    """Where the result went."""
    options = summary["options"]
    if "output" not in options:
        yield "Add --output DIR to keep the assignments, the model and a report."
    elif options["command"] != "predict" and options["report"]:
        yield f"Wrote {options['output']}. Open {options['output'].rstrip('/')}/report.html to see the clusters."
    else:
        yield f"Wrote {options['output']}."


def wrapped(lead: str, items: Sequence[str]) -> Iterator[str]:
    """Items joined by commas, with lines broken only between them."""
    line = lead
    for position, item in enumerate(items):
        if position and len(line) + len(item) >= _WIDTH:
            yield line.rstrip()
            line = "  "
        line += f"{item}, "
    if items:
        yield line.removesuffix(", ")


def capped(items: list[str], limit: int) -> list[str]:
    """The first items, and how many more there are."""
    return items if len(items) <= limit else [*items[:limit], f"and {len(items) - limit:,} more"]
