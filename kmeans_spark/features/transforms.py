"""The steps from encoded rows to points, and their order.

The features are measured half-way, since scaling needs their statistics. A fit loads its rows through the first
list, measures them, and applies the second. A fitted model applies both.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import MAX_VALUE, Encoding, has_missing, locate_missing, refuse_missing
from kmeans_spark.features.scaling import Scaling
from kmeans_spark.kernels.arrays import Mask, Rows
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.dataset import Converted
from kmeans_spark.kmeans.geometry import Geometry
from kmeans_spark.option_names import option

# From (n, d) rows to (n, d) rows, and which of them are still usable (True: all). It never changes its argument.
Transform: TypeAlias = Callable[[Rows], tuple[Rows, Mask | bool]]


def before_measuring(encoding: Encoding) -> list[Transform]:
    """From encoded rows to raw rows, which may still hold NaN."""
    return [partial(_refuse_bad_values, encoding), partial(_take_logarithms, encoding)]


def after_measuring(encoding: Encoding, scaling: Scaling | None, geometry: Geometry) -> list[Transform]:
    """From raw rows to points. With no `scaling`, nothing is filled or scaled."""
    transforms: list[Transform] = [partial(drop_incomplete, encoding.missing)]
    if scaling and (scaling.changes_values or encoding.fills_missing):
        transforms.append(partial(_fill_and_scale, scaling))
    return [*transforms, geometry.normalize]


def apply(transforms: Sequence[Transform], rows: Rows) -> tuple[Rows, Mask]:
    """The (n, d) rows after each transform in turn, and which are usable. Unchanged rows are not copied."""
    usable = np.ones(rows.shape[0], bool)
    for transform in transforms:
        rows, still_usable = transform(rows)
        usable &= still_usable
    return rows, usable


def apply_to_block(transforms: Sequence[Transform], block: Block) -> Block:
    """The transformed rows that take part in a fit: the usable ones with a weight above 0."""
    converted = convert_block(transforms, block, mark_filled=False)
    return block if converted is None else as_block(converted.rows, converted.weights)


def convert_block(transforms: Sequence[Transform], block: Block, mark_filled: bool) -> Converted | None:
    """As `apply_to_block`, with the rows that had a missing value marked if asked. None if nothing changes."""
    rows, usable = apply(transforms, block.rows)
    usable &= block.weights_of() > 0
    filled = np.bincount(locate_missing(block.rows)[0], minlength=len(block)) > 0 if mark_filled else None
    if usable.all():
        return None if rows is block.rows else Converted(rows, block.weights, filled)
    kept = np.flatnonzero(usable)
    weights = None if block.weights is None else block.weights[kept]
    return Converted(rows[kept], weights, None if filled is None else filled[kept])


def _refuse_bad_values(encoding: Encoding, rows: Rows) -> tuple[Rows, bool]:
    block = as_block(rows)
    values = block.values
    if values.size == 0 or -MAX_VALUE <= float(values.min()) <= float(values.max()) <= MAX_VALUE:  # false of NaN
        return rows, True
    if (too_large := np.abs(values, dtype=np.float64) > MAX_VALUE).any():
        name, value = _first_marked(encoding, block, too_large)
        shown = f"{value:g}".replace("inf", "Infinity")
        raise InputError(
            f"Column '{name}' has the value {shown}; features must be finite, up to {MAX_VALUE:g} in size."
        )
    if encoding.missing in ("error", None):
        row, feature = locate_missing(rows)
        if encoding.missing is None:  # then only a gap in an array is refused, and not a row with no features
            partly_missing = np.bincount(row, minlength=len(block))[row] < encoding.width
            feature = feature[partly_missing & (encoding.kinds[feature] == "array")]
        if len(feature):
            refuse_missing(encoding.column_of(feature[0]))
    return rows, True


def _take_logarithms(encoding: Encoding, rows: Rows) -> tuple[Rows, bool]:
    if not encoding.logged:
        return rows, True
    block = as_block(rows)
    logged, values = block.per_value(encoding.is_logged), block.values.astype(np.float64)
    if (undefined := logged & (values <= -1)).any():
        name, value = _first_marked(encoding, block, undefined)
        raise InputError(
            f"Column '{name}' has the value {value:g}, for which log(1 + x) is undefined. "
            f"Take it out of {option('--log')}."
        )
    values[logged] = np.log1p(values[logged])
    return block.with_values(values), True


def drop_incomplete(missing: str | None, rows: Rows) -> tuple[Rows, Mask | bool]:
    """A row with no feature at all is never usable, and under `drop` nor is one that lacks any."""
    if not has_missing(rows):
        return rows, True
    lacking = np.bincount(locate_missing(rows)[0], minlength=rows.shape[0])
    return rows, lacking == 0 if missing == "drop" else lacking < rows.shape[1]


def _fill_and_scale(scaling: Scaling, rows: Rows) -> tuple[Rows, bool]:
    return scaling.apply(rows) if scaling.changes_values or has_missing(rows) else rows, True


def _first_marked(encoding: Encoding, block: Block, marked: Mask) -> tuple[str, float]:
    """The column and the value of the first stored value that is marked."""
    return encoding.column_of(block.locate(marked)[1][0]).name, block.values[marked][0]
