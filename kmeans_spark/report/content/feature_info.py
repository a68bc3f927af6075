"""What the report needs to know about the features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kmeans_spark.features.encoding import Encoding
from kmeans_spark.features.globe import AXES
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.kernels.arrays import Floats, Mask, Rows
from kmeans_spark.kmeans.data.blocks import as_block, to_dense
from kmeans_spark.report.wording import number

MIN_EMBEDDING_LENGTH = 32
_MIN_EMBEDDING_DENSITY = 0.25  # counts of terms are mostly zeros, and each term has a meaning


@dataclass(frozen=True)
class FeatureInfo:
    """One entry per feature. A location is the last two entries here, but the last three values of a point."""

    names: tuple[str, ...]
    columns: tuple[str, ...]  # the input column that each came from
    one_hot: Mask
    in_array: Mask  # elements of an array or vector, which share one unit
    in_embedding: Mask  # elements of a long, dense array, which mean nothing alone
    logged: Mask
    yes_no: Mask  # the minimum means no, and the maximum yes
    minimum: Floats
    maximum: Floats
    variance_shares: Floats
    to_input_units: Callable[[Floats], Floats]
    has_units: bool = True  # cosine distance forgets the length of a row, and with it the input's units
    degrees: Callable[[Rows], Floats] | None = None  # from points to (n, 2) latitudes and longitudes, for a location

    def label(self, feature: int) -> str:
        """The feature's name. In a column of 1 and 2 either could mean yes, so the label says which is counted."""
        return self.names[feature] + ("=2" if self.yes_no[feature] and self.maximum[feature] == 2 else "")

    def is_location(self, feature: int) -> bool:
        """Whether this is the latitude or the longitude of a location."""
        return self.degrees is not None and feature >= len(self.names) - 2

    def gaps(self, point: Floats, centroid: Floats) -> Floats:
        """By feature, how far apart two points are in the units clustered. A location's gap is given for both."""
        gaps: Floats = np.abs(point - centroid)
        return np.append(gaps[:-AXES], [np.linalg.norm(gaps[-AXES:])] * 2) if self.degrees else gaps

    def value_text(self, feature: int, value: float, digits: int = 5) -> str:
        """A value in the input's units, as the page shows it."""
        if self.is_location(feature):
            return f"{round(value, digits) + 0.0:.8g}°"
        if self.yes_no[feature] and (share := self.share_of_yes(feature, value)) in (0, 1):
            return "yes" if share else "no"
        # Scaling and back leaves rounding noise where the value was zero.
        return number(value if abs(value) > 1e-12 * (self.maximum[feature] - self.minimum[feature]) else 0, digits)

    def share_of_yes(self, feature: int, mean: float) -> float:
        """From the mean of a yes/no feature to a share between 0 and 1."""
        no, yes = float(self.minimum[feature]), float(self.maximum[feature])
        return min(max(round((mean - no) / (yes - no), 12), 0), 1)


def feature_info(preparation: Preparation, sample: Rows) -> FeatureInfo:
    """Gather what a model's preparation says of its features. `sample` holds (n, d) of the fit's points."""
    encoding, statistics, count = preparation.encoding, preparation.statistics, len(preparation.names)
    has_units = not preparation.geometry.on_sphere
    logged = encoding.of_features([column.logged for column in encoding.columns])[:count] & has_units
    minimum, maximum = statistics.minimum[:count], statistics.maximum[:count]
    return FeatureInfo(
        names=preparation.names,
        columns=preparation.feature_columns[:count],
        one_hot=encoding.kinds[:count] == "category",
        in_array=encoding.kinds[:count] == "array",
        in_embedding=_in_embedding(encoding, sample)[:count],
        logged=logged,
        yes_no=reads_as_yes_no(statistics.two_valued[:count], minimum, maximum) & ~logged & has_units,
        minimum=minimum,
        maximum=maximum,
        variance_shares=np.add.reduceat(preparation.variance_shares, np.arange(count)),
        to_input_units=preparation.to_input_units if has_units else np.asarray,
        has_units=has_units,
        degrees=(lambda points: preparation.degrees(to_dense(points[:, -AXES:]))) if encoding.location else None,
    )


def reads_as_yes_no(two_valued: Mask, minimum: Floats, maximum: Floats) -> Mask:
    """Which features are coded 0 and 1, −1 and 1, or 1 and 2. Two years or two prices are not answers."""
    codings = [(minimum == no) & (maximum == yes) for no, yes in ((0, 1), (-1, 1), (1, 2))]
    return np.asarray(two_valued & np.logical_or.reduce(codings))


def _in_embedding(encoding: Encoding, sample: Rows) -> Mask:
    # Scaling may have shifted dense rows, whose zeros are then each feature's minimum.
    is_set = sample != (0 if as_block(sample).is_sparse else sample.min(axis=0))
    densities = np.add.reduceat(is_set.sum(axis=0), encoding.starts[:-1]) / np.diff(encoding.starts) / sample.shape[0]
    is_long = [column.kind == "array" and column.width >= MIN_EMBEDDING_LENGTH for column in encoding.columns]
    return np.asarray(encoding.of_features(is_long & (densities >= _MIN_EMBEDDING_DENSITY)))
