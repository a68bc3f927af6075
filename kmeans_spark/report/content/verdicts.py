"""Can the result be trusted? The short answers at the top of the page."""

from dataclasses import dataclass
from typing import Literal

from kmeans_spark.kmeans.evaluate.stability import MAX_K, STABLE, Stability
from kmeans_spark.kmeans.result import Clustering, Scores
from kmeans_spark.report.content.findings import Findings
from kmeans_spark.report.wording import counted, number, percent

# The bands that are customary for the mean silhouette.
_SEPARATION = ((0.7, "Strong"), (0.5, "Clear"), (0.25, "Weak"), (-1.0, "Overlapping"))
_SAME_COST = 1e-4


@dataclass(frozen=True)
class Verdict:
    """One short answer, with the figures behind it."""

    topic: str
    answer: str
    detail: str
    mood: Literal["good", "caution", "plain"]


def verdicts(findings: Findings) -> list[Verdict]:
    """On separation, stability, convergence, any rival runs, the choice of k and the notices."""
    clustering = findings.clustering
    return [
        _separation(findings.scores),
        _stability(findings.stability, findings.k),
        _convergence(clustering),
        *([_runs(clustering)] if len(clustering.runs) > 1 else []),
        _choice(clustering),
        _notices(findings.notices),
    ]


def _separation(scores: Scores) -> Verdict:
    if scores.silhouette is None:
        return Verdict(
            "Separation",
            "Not defined",
            "there is one cluster" if scores.k == 1 else "too few sampled rows per cluster",
            "plain",
        )
    word = next((word for floor, word in _SEPARATION if scores.silhouette > floor), _SEPARATION[-1][1])
    detail = f"silhouette {scores.silhouette:.2f}, where 1 is best"
    return Verdict("Separation", word, detail, "good" if scores.silhouette > 0.5 else "caution")


def _stability(stability: Stability | None, k: int) -> Verdict:
    if stability is None:
        why = f"it takes too long past k = {MAX_K}" if k > MAX_K else "too few clusters or rows to compare"
        return Verdict("Stability", "Not measured", why, "plain")
    values = [value for value in stability if value is not None]
    stable = sum(value >= STABLE for value in values)
    detail = f"the least is {min(values):.2f}, where 1 is best"
    return Verdict(
        "Stability", f"{stable} of {len(values)} stable", detail, "good" if stable == len(values) else "caution"
    )


def _convergence(clustering: Clustering) -> Verdict:
    detail = f"{counted(len(clustering.history), 'iteration')}, cost {number(clustering.cost)}"
    if clustering.converged:
        return Verdict("Convergence", "Converged", detail, "good")
    return Verdict("Convergence", "Stopped early", detail, "caution")


def _runs(clustering: Clustering) -> Verdict:
    costs = [run.cost for run in clustering.runs]
    best = min(costs)
    agreeing = sum(cost <= best * (1 + _SAME_COST) for cost in costs)
    answer = f"{agreeing:,} of {len(costs):,} at least cost"
    if agreeing == len(costs):
        return Verdict("Runs", answer, "every start did as well", "good")
    detail = f"the worst cost {percent(max(costs) / best - 1)} more" if best else "the best cost nothing"
    return Verdict("Runs", answer, detail, "good" if agreeing > 1 else "caution")


def _choice(clustering: Clustering) -> Verdict:
    k, choice = len(clustering.centroids), clustering.choice
    if choice is None:
        return Verdict("Number of clusters", f"k = {k:,}", "no other k was tried", "plain")
    tried = f"chosen from {choice.k_scores[0].k} to {choice.k_scores[-1].k}"
    if not choice.has_structure:
        return Verdict("Number of clusters", "No clear structure", f"k = {k:,} was {tried}", "caution")
    if choice.close_ks:
        detail = f"k = {k:,} is the simplest of {len(choice.close_ks)} that do as well"
        return Verdict("Number of clusters", "No clear winner", detail, "caution")
    return Verdict("Number of clusters", f"k = {k:,}", tried, "good")


def _notices(notices: tuple[str, ...]) -> Verdict:
    if notices:
        return Verdict("Notices", counted(len(notices), "notice"), "listed below", "caution")
    return Verdict("Notices", "None", "nothing was flagged", "good")
