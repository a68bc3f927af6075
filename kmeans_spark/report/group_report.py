"""The report of one model per group: a line for each group, which opens on its centroids."""

import html
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from kmeans_spark import __version__
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.report import wording
from kmeans_spark.report.drawing import style

_MAX_GROUPS, _MAX_CLUSTERS, _MAX_FEATURES = 1000, 20, 20
_MAX_CELLS = 60_000  # in all the tables of centroids: about 4 MB


@dataclass(frozen=True)
class Group:
    """One group's clusters."""

    name: str
    sizes: Sequence[int]
    cost: float
    centroids: Floats  # in the units clustered
    preparation: Preparation

    @property
    def rows(self) -> int:
        """The rows that are in a cluster."""
        return sum(self.sizes)

    def features(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """The features that differ most between the clusters, each with the text and colour of a cell per cluster."""
        preparation, centroids = self.preparation, self.centroids[:_MAX_CLUSTERS]
        statistics, scaling, names = preparation.statistics, preparation.scaling, preparation.names
        deviations = centroids * scaling.unit + scaling.offset - statistics.mean
        deviations = (deviations / np.where(statistics.varies, statistics.spread, np.inf))[:, : len(names)]
        # Neither a position in space nor a direction compares with the mean of a column.
        kinds = preparation.encoding.kinds[: len(names)]
        deviations[:, np.isin(kinds, ["latitude", "longitude"]) | preparation.geometry.on_sphere] = 0
        values = preparation.to_input_units(centroids)
        for at in np.sort(np.argsort(-np.ptp(deviations, axis=0), kind="stable")[:_MAX_FEATURES]):
            digits, is_share = wording.digits_to_distinguish(values[:, at]), kinds[at] == "category"
            texts = [wording.percent(value) if is_share else wording.number(value, digits) for value in values[:, at]]
            yield names[at], list(zip(texts, map(_shade, deviations[:, at]), strict=True))


@dataclass(frozen=True, repr=False)
class GroupReport:
    """What the fits of the groups found. A notebook shows it as a page."""

    column: str
    groups: Sequence[Group]
    rows: int
    notices: Sequence[str]

    def html(self) -> str:
        """One page that works offline. Of very many groups, it lists the largest."""
        import jinja2
        from markupsafe import Markup

        largest = sorted(self.groups, key=lambda group: -group.rows)[:_MAX_GROUPS]
        cells = np.minimum([group.centroids.shape for group in largest], (_MAX_CLUSTERS, _MAX_FEATURES)).prod(axis=1)
        listed = {group.name: bool(total <= _MAX_CELLS) for group, total in zip(largest, cells.cumsum(), strict=True)}
        environment = jinja2.Environment(autoescape=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
        helpers = (wording.clipped, wording.counted, wording.number, wording.percent, style.colour_of)
        environment.filters |= {helper.__name__: helper for helper in helpers}
        assets = files(__package__) / "assets"
        return environment.from_string((assets / "groups.html").read_text("utf-8")).render(
            report=self,
            listed=[(group, listed[group.name]) for group in self.groups if group.name in listed],
            max_clusters=_MAX_CLUSTERS,
            max_features=_MAX_FEATURES,
            stylesheet=Markup((assets / "page.css").read_text("utf-8")),
            version=__version__,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a local file."""
        Path(path).write_bytes(self.html().encode())

    def _repr_html_(self) -> str:
        page, size = html.escape(self.html()), "width:100%;height:620px;border:0"
        return f'<iframe title="k-means report" sandbox style="{size}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return f"GroupReport of {wording.counted(len(self.groups), 'group')} of {self.column!r}"


def _shade(deviation: float) -> str:
    opacity = round(180 * min(abs(deviation) / style.FULL_COLOUR, 1))
    return f"{style.ABOVE if deviation > 0 else style.BELOW}{opacity:02x}"
