"""The map's axes and the names on it, for a plot of a given size."""

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Mask
from kmeans_spark.report.content.displayed_rows import DisplayedRows
from kmeans_spark.report.content.map_plane import Plane
from kmeans_spark.report.drawing import style
from kmeans_spark.report.drawing.name_layout import font_size, lay_out_names
from kmeans_spark.report.drawing.style import Spec, literal
from kmeans_spark.report.wording import clipped

# Names are laid out in pixels, so the plot comes in two fixed sizes.
WIDE, NARROW = (650, 420), (270, 330)
MARGIN = {"l": 78, "r": 6, "t": 10, "b": 62, "autoexpand": False}
_PIXELS_PER_CHARACTER = 7  # of an axis title
_MAX_NAMED_ROWS = 60
_MAX_TRUE_LATITUDE = 85
_DEGREE_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60)


def map_layout(
    plane: Plane, rows: DisplayedRows, row_xy: Floats, centroid_xy: list[Floats], size: tuple[int, int]
) -> Spec:
    """A layout that has in view the (n, 2) rows, and the (k, 2) centroids of every step."""
    corner, span = _view(np.vstack([row_xy[_in_view(rows, row_xy)], *centroid_xy]), plane, size)
    axes = [_axis(plane, at, corner[at], span[at], size[at]) for at in range(len(plane.titles))]
    row_pixels, centroid_pixels = ((xy - corner) / span * size for xy in (row_xy, centroid_xy[-1]))
    is_named = len(row_xy) <= _MAX_NAMED_ROWS and all(rows.names)
    names = lay_out_names(rows.names, row_pixels, centroid_pixels, size) if is_named else None
    return style.layout(
        height=size[1] + MARGIN["t"] + MARGIN["b"],
        width=size[0] + MARGIN["l"] + MARGIN["r"],
        margin=MARGIN,
        xaxis=axes[0],
        yaxis=axes[1] if len(axes) > 1 else {"visible": False, "range": [corner[1], corner[1] + span[1]]},
        annotations=_annotations(names[0], row_xy, names[1] - row_pixels) if names else [],
    )


def _in_view(rows: DisplayedRows, row_xy: Floats) -> Mask:
    """All but the outliers that are so far out that they would squeeze the clusters into a corner."""
    usual = row_xy[~rows.is_outlier] if not rows.is_outlier.all() else row_xy
    margin = np.ptp(usual, axis=0) / 2
    return np.asarray(((usual.min(axis=0) - margin <= row_xy) & (row_xy <= usual.max(axis=0) + margin)).all(axis=1))


def _view(xy: Floats, plane: Plane, size: tuple[int, int]) -> tuple[Floats, Floats]:
    """The lower left corner and the extent of the plot."""
    low, high = xy.min(axis=0), xy.max(axis=0)
    span = (high - low) * 1.12
    if plane.is_location or plane.explained is not None:
        shape = np.array(size, float)
        if plane.is_location:  # a degree of longitude shrinks towards the poles
            shape[0] /= np.cos(np.radians(min(abs(low[1] + high[1]) / 2, _MAX_TRUE_LATITUDE)))
        span = (span / shape).max() * shape
    span = np.where(span > 0, span, np.maximum(np.abs(high), 1))
    return (low + high - span) / 2, span


def _axis(plane: Plane, at: int, start: float, span: float, pixels: int) -> Spec:
    lines = filter(None, (plane.titles[at], plane.loadings[at]))
    title = "<br>".join(literal(clipped(line, pixels // _PIXELS_PER_CHARACTER, keep_end=False)) for line in lines)
    border = {"showline": True, "linecolor": style.GRID, "mirror": True, "automargin": False}
    ticks = _degree_ticks(at, start, span) if plane.is_location else {}
    return style.axis(title, range=[start, start + span], **border, **ticks)


def _degree_ticks(at: int, start: float, span: float) -> Spec:
    """Plotly's own ticks, which follow a zoom, unless they would run past a pole or the date line."""
    limit = (180, 90)[at]
    if -limit <= start and start + span <= limit:
        return {"ticksuffix": "°"}
    step = min(_DEGREE_STEPS, key=lambda step: abs(np.log(span / step / 6)))
    values = np.arange(np.ceil(start / step), (start + span) / step) * step
    values = values[np.abs(values) <= 90] if at else values
    return {"tickvals": values.tolist(), "ticktext": [f"{180 - (180 - value) % 360:.7g}°" for value in values]}


def _annotations(texts: list[str], row_xy: Floats, offsets: Floats) -> list[Spec]:
    leader = {"arrowhead": 0, "arrowwidth": 0.7, "arrowcolor": "#b4bcc6", "standoff": 6, "borderpad": 0}
    return [
        {"text": literal(text), "x": x, "y": y, "ax": right, "ay": -up, "font": {"size": font_size(len(texts))}}
        | leader
        for text, (x, y), (right, up) in zip(texts, row_xy.tolist(), offsets.round(1).tolist(), strict=True)
    ]
