"""The report as one HTML file that needs no network."""

import json
from functools import cache, partial
from importlib.resources import files

import jinja2
from markupsafe import Markup

from kmeans_spark import __version__
from kmeans_spark.report import tables, wording
from kmeans_spark.report.drawing import style
from kmeans_spark.report.drawing.cluster_map import MOST_NUMBERED_CENTROIDS
from kmeans_spark.report.figures import Detail, draw, largest_clusters
from kmeans_spark.report.findings import Findings
from kmeans_spark.report.plane import Plane, plane_for
from kmeans_spark.report.verdicts import verdicts

MOST_BYTES = 6_000_000


def render(findings: Findings) -> str:
    """The most detailed page that stays under MOST_BYTES."""
    plane = plane_for(findings.clustering.sample, findings.features)
    card = cache(partial(tables.card, findings))
    detail = Detail()
    while True:
        cards = [card(cluster) for cluster in largest_clusters(findings, detail.listed_clusters).tolist()]
        page = _page(findings, plane, cards, detail)
        if len(page.encode()) < MOST_BYTES or detail == detail.reduced():
            return page
        detail = detail.reduced()


def _page(findings: Findings, plane: Plane, cards: list[tables.Card], detail: Detail) -> str:
    figures = draw(findings, plane, detail)
    compared = largest_clusters(findings, detail.compared_clusters)
    steps = [{"place": frame.place, "iteration": frame.iteration} for frame in figures.frames]
    return _template().render(
        findings=findings,
        clustering=findings.clustering,
        k=len(findings.clustering.centroids),
        clustered=int(findings.clustering.sizes.sum()),
        verdicts=verdicts(findings),
        plane=plane,
        figures=figures,
        detail=detail,
        cards=cards,
        compared=compared.tolist(),
        other_columns={
            name: tables.profile_cells(profile, compared)
            for name, profile in list(findings.other_columns.items())[: detail.columns]
        },
        used_columns=tables.used_columns(findings.features),
        data=_script_data({"figures": figures.specs, "steps": steps}),
    )


def _script_data(data: object) -> Markup:
    """With no `<` in it, nothing in the data can end the script element or open a comment."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _asset(name: str) -> str:
    return (files("kmeans_spark.report") / "assets" / name).read_text("utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
    helpers = (wording.clipped, wording.counted, wording.number, wording.percent, style.colour_of, style.glyph_of)
    environment.filters |= {helper.__name__: helper for helper in helpers}
    constants = {
        "version": __version__,
        "most_numbered": MOST_NUMBERED_CENTROIDS,
        "stylesheet": Markup(_asset("page.css")),
        "script": Markup(_asset("page.js")),
        "plotly": Markup((files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")),
    }
    return environment.from_string(_asset("page.html"), constants)
