"""The report as one HTML file that needs no network."""

import json
from functools import cache, partial
from importlib.resources import files

import jinja2
from markupsafe import Markup

from kmeans_spark import __version__
from kmeans_spark.kmeans.evaluate.stability import RESAMPLES, STABLE, UNSTABLE
from kmeans_spark.report import wording
from kmeans_spark.report.content.cards import Card, card_of
from kmeans_spark.report.content.displayed_rows import MAX_LISTED_CLUSTERS
from kmeans_spark.report.content.findings import Findings
from kmeans_spark.report.content.outliers import farthest_outliers
from kmeans_spark.report.content.verdicts import verdicts
from kmeans_spark.report.drawing import style, tables
from kmeans_spark.report.drawing.cluster_map import MAX_NUMBERED_CENTROIDS
from kmeans_spark.report.drawing.figures import Figures, PageLimits, draw

_MAX_BYTES = 6_000_000
_MAX_CLUSTERS_IN_LEGEND = 100
_CARDS_OF_MANY = 200  # where there is no room for a card for every cluster
_MAX_SEARCHED_NAME_LENGTH = 120
_CHARACTERS_PER_ENTRY = 8  # of JSON, besides the name


def render(findings: Findings) -> str:
    """The most detailed page that stays under 6 MB."""
    card = cache(partial(card_of, findings))
    limits = PageLimits()
    while True:
        count = min(limits.listed_clusters, findings.k if findings.k <= MAX_LISTED_CLUSTERS else _CARDS_OF_MANY)
        cards = [card(cluster) for cluster in findings.largest_clusters(count).tolist()]
        page = _page(findings, cards, limits)
        if len(page.encode()) < _MAX_BYTES or limits == limits.reduced():
            return page
        limits = limits.reduced()


def _page(findings: Findings, cards: list[Card], limits: PageLimits) -> str:
    figures = draw(findings, limits)
    compared = findings.largest_clusters(limits.compared_clusters)
    other_columns = list(findings.other_columns.items())[: limits.columns]
    on_map = set(zip(figures.rows.names, figures.rows.labels.tolist(), strict=True))
    off_map = [row for row in findings.every_name if row not in on_map]
    has_room = sum(len(name) + _CHARACTERS_PER_ENTRY for name, _ in off_map) <= limits.name_characters
    return _template().render(
        findings=findings,
        clustering=findings.clustering,
        k=findings.k,
        clustered=int(findings.clustering.sizes.sum()),
        verdicts=verdicts(findings),
        plane=findings.plane,
        outliers=farthest_outliers(findings),
        figures=figures,
        limits=limits,
        has_every_name=figures.rows.complete or (findings.every_name and has_room),
        cards=cards,
        in_legend=set(findings.largest_clusters(min(len(cards), _MAX_CLUSTERS_IN_LEGEND)).tolist()),
        compared=compared.tolist(),
        other_rows=[tables.profile_row(name, profile, compared) for name, profile in other_columns],
        used_columns=tables.used_columns(findings.features),
        data=_as_script(_script_data(figures) | {"offMap": off_map if has_room else []}),
    )


def _script_data(figures: Figures) -> dict[str, object]:
    """What the page's scripts read. They colour each step from its labels, which are smaller than its frame."""
    steps = [
        {
            "caption": step.caption,
            "index": step.index,
            "iteration": step.snapshot.step if step.snapshot.phase == "iteration" else None,
            "labels": step.labels.tolist(),
            "centroids": frame["data"][1],
        }
        for step, frame in zip(figures.steps, figures.specs["map"]["frames"], strict=True)
    ]
    return {
        "figures": {
            name: {"data": spec["data"], "layout": spec["layout"]}
            for name, spec in figures.specs.items()
            if name != "heat_map"  # the page has it as a table
        },
        "narrowLayout": figures.narrow_map_layout,
        "steps": steps,
        "names": [wording.clipped(name, _MAX_SEARCHED_NAME_LENGTH) for name in figures.rows.names],
        "colours": style.COLOURS,
        "symbols": style.SYMBOLS.tolist(),
    }


def _as_script(data: object) -> Markup:
    """With no `<` in it, nothing in the data can end the script element or open a comment."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _asset(name: str) -> str:
    return (files("kmeans_spark.report") / "assets" / name).read_text("utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset), autoescape=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    texts = (wording.amount, wording.clipped, wording.counted, wording.number, wording.percent)
    environment.filters |= {helper.__name__: helper for helper in (*texts, style.colour_of, style.glyph_of)}
    constants = {
        "version": __version__,
        "max_numbered": MAX_NUMBERED_CENTROIDS,
        "stable": STABLE,
        "unstable": UNSTABLE,
        "resamples": RESAMPLES,
        "stylesheet": Markup(_asset("page.css")),
        "script": Markup(_asset("map.js") + _asset("page.js")),
        "plotly": Markup((files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")),
    }
    return environment.get_template("page.html", globals=constants)
