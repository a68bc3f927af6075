"""The report of a fit. Nothing is computed, and no Spark job runs, until a part is asked for."""

import html
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kmeans_spark.errors import InputError, plain_input_errors
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.kmeans.evaluate.far_rows import cutoff_distance, without_outliers
from kmeans_spark.kmeans.evaluate.stability import Stability
from kmeans_spark.kmeans.result import Clustering, Scores
from kmeans_spark.report.content.contrast import Contrast
from kmeans_spark.report.content.descriptions import describe
from kmeans_spark.report.content.displayed_rows import MAX_LISTED_CLUSTERS, DisplayedRows, label_rows
from kmeans_spark.report.content.feature_info import feature_info
from kmeans_spark.report.content.findings import Findings
from kmeans_spark.report.content.profiles import (
    Profile,
    ProfileTable,
    columns_with_room,
    filled_cells,
    known_from_the_fit,
    profile_table,
)
from kmeans_spark.report.drawing.cluster_map import with_controls
from kmeans_spark.report.drawing.figures import PageLimits, draw
from kmeans_spark.report.queries.name_query import fetch_every_name, fetch_typical_names
from kmeans_spark.report.queries.profile_query import fetch_profiles
from kmeans_spark.report.queries.row_query import fetch_displayed_rows
from kmeans_spark.report.queries.row_source import RowSource
from kmeans_spark.report.wording import size_limits

_MAX_PRINTED_CLUSTERS = 100
_SAMPLED_ROWS = 3000
_MAX_SEARCHABLE_ROWS = 25_000  # the page has no room for more names


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Descriptions, profiles, figures and a page. `KMeansModel.report` makes one."""

    clustering: Clustering
    preparation: Preparation
    get_scores: Callable[[], Scores]  # only the page needs these two
    get_stability: Callable[[], Stability | None]
    size_limits: tuple[float, float] | None
    source: RowSource
    rows: int  # in `source`
    unplaced_rows: int
    columns: tuple[str, ...]  # to profile
    excluded: Collection[str]  # columns whose values stay out of the descriptions
    overlap: float | None
    title: str
    notices: tuple[str, ...]
    left_out: Mapping[str, str]  # columns, and why

    @cached_property
    def descriptions(self) -> tuple[str, ...]:
        """A few words on each cluster, such as "high income, low spending"; for embeddings, typical rows' names."""
        source = replace(self.source, name=None) if self.source.name in self.excluded else self.source
        with plain_input_errors():
            names = fetch_typical_names(source, self.rows) if self._contrast.features.in_embedding.any() else {}
        return describe(self._contrast, self.clustering, names)

    @cached_property
    def profiles(self) -> ProfileTable:
        """By cluster, the mean or commonest value of every column, clustered or not."""
        with self.source.cached_if_costly():
            return profile_table(
                self._profiled_columns, self._profiles, self.preparation, self.clustering, self.descriptions
            )

    def html(self) -> str:
        """One page that works offline."""
        return self._page

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a local file."""
        Path(path).write_bytes(self.html().encode())

    @property
    def figure_names(self) -> tuple[str, ...]:
        """The names that `figure` takes."""
        return tuple(self._figures)

    def figure(self, name: str) -> Any:
        """One of `figure_names`, as a `plotly.graph_objects.Figure`."""
        from plotly.graph_objects import Figure

        if name not in self._figures:
            raise InputError(f"This report has no figure '{name}'. Choose from {', '.join(self._figures)}.")
        return Figure(with_controls(self._figures[name]) if name == "map" else self._figures[name])

    def _repr_html_(self) -> str:
        return (
            '<iframe title="k-means report" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:820px;border:0" srcdoc="{html.escape(self.html())}"></iframe>'
        )

    def __repr__(self) -> str:
        sizes = self.clustering.sizes
        listed = self.descriptions[:_MAX_PRINTED_CLUSTERS]
        more = [f"and {len(sizes) - len(listed):,} more"] if len(listed) < len(sizes) else []
        return "\n".join([f"Cluster {at} ({sizes[at]:,}): {text}" for at, text in enumerate(listed)] + more)

    @cached_property
    def _page(self) -> str:
        from kmeans_spark.report.drawing.page import render  # a fit without a page is spared importing Jinja

        return render(self._findings)

    @cached_property
    def _figures(self) -> dict[str, Any]:
        return draw(self._findings, PageLimits()).specs

    @cached_property
    def _contrast(self) -> Contrast:
        (clustering,) = without_outliers([self.clustering])
        features = feature_info(self.preparation, clustering.sample.rows)
        return Contrast(clustering.means, clustering.weights, clustering.sample, features)

    @property
    def _profiled_columns(self) -> list[str]:
        return columns_with_room(self.columns, self.preparation, len(self.clustering.sizes))

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        known, categorical = known_from_the_fit(self.preparation), self.preparation.encoding.names_of("category")
        unknown = [name for name in self._profiled_columns if name not in known]
        source, cutoff = self.source, cutoff_distance(self.clustering.assigner)
        if cutoff is not None:  # the means that the fit knows leave the outliers out, and so must the others
            limit = cutoff * self.preparation.scaling.common_unit
            source = replace(source, frame=source.frame.where(f"{source.sql(source.distance)} <= double('{limit!r}')"))
        with plain_input_errors():
            return fetch_profiles(source, unknown, categorical, len(self.clustering.sizes), self.rows)

    def _displayed_rows(self) -> DisplayedRows:
        clustering, is_embedding = self.clustering, self._contrast.features.in_embedding.all()
        if len(clustering.sizes) <= MAX_LISTED_CLUSTERS or not is_embedding or clustering.outlier_rows:
            return fetch_displayed_rows(self.source, self.rows, self.preparation, clustering, self.overlap)
        # The descriptions name each cluster's typical rows already. Little more is gained by reading every vector.
        points = clustering.sample.rows[:_SAMPLED_ROWS]
        sampled = label_rows(points, [""] * points.shape[0], clustering.assigner, self.overlap)
        return replace(sampled, complete=False, has_extremes=False)

    @cached_property
    def _findings(self) -> Findings:
        preparation, weight = self.preparation, self.source.weight
        settings = {"distance": preparation.geometry.name, "scaling": preparation.scale_method}
        if weight:
            settings["weights"] = weight
        if self.size_limits:
            settings["size limits"] = size_limits(*self.size_limits, self.clustering.weights.sum(), bool(weight))
        with self.source.cached_if_costly(), plain_input_errors():
            descriptions, profiles = self.descriptions, self._profiles
            displayed = self._displayed_rows()
            lacks_names = self.source.name and not displayed.complete and self.rows <= _MAX_SEARCHABLE_ROWS
            every_name = fetch_every_name(self.source) if lacks_names else []
        of_every_row = {} if self.clustering.outlier_rows else profiles
        return Findings(
            clustering=self.clustering,
            scores=self.get_scores(),
            stability=self.get_stability(),
            features=self._contrast.features,
            contrast=self._contrast,
            descriptions=descriptions,
            displayed=displayed,
            rows=self.rows,
            every_name=every_name,
            profiles=profiles,
            filled_cells=filled_cells(preparation, of_every_row, int(self.clustering.sizes.sum()), self.unplaced_rows),
            title=self.title,
            settings=settings,
            has_names=bool(self.source.name or self.source.row_number),
            is_weighted=bool(weight),
            notices=self.notices,
            left_out=self.left_out,
        )
