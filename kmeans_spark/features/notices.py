"""Signs, in the data and in its clusters, of what spoils a result. Each notice names the option to use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.units import column_spreads, in_different_units
from kmeans_spark.kernels.arrays import Floats, Ints, Mask
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.result import Clustering, Sample
from kmeans_spark.option_names import option

_MIN_DISTINCT_VALUES = 5  # a column with fewer distinct values has no shape to depart from
_MAX_REGRESSED_COLUMNS = 500
_TOTAL_TOLERANCE = 0.02  # of the total's spread: room for rounded parts
_HEAVY_SKEW = 3.0
_OUTLIER_RADII = 4  # in RMS distances within clusters
_OUTLIER_SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)  # to recommend
_CENTROIDS_AT_ONCE = 512
_MAX_FILLED_CLUSTERS = 5  # that get a notice each


@dataclass(frozen=True)
class Measurements:
    """A sample of the plain numeric features, in the input's units."""

    names: Sequence[str]
    values: Floats  # (n, d), NaN where a cell was empty
    copies: Floats  # the rows that each stands for
    variance_shares: Floats  # in the units clustered
    logged: Mask
    complete: bool  # every row is here


def data_notices(preparation: Preparation, sample: Sample) -> list[str]:
    """What the columns themselves show."""
    return _unit_notices(preparation) + measurement_notices(_measurements(preparation, sample))


def _unit_notices(preparation: Preparation) -> list[str]:
    encoding, statistics = preparation.encoding, preparation.statistics
    if preparation.scale_method != "none" or not in_different_units(encoding, statistics):
        return []
    columns, spreads = np.array(preparation.feature_columns), column_spreads(encoding, statistics)
    widest = columns[spreads.argmax()]
    names = encoding.location if widest in encoding.location else [widest]
    share = preparation.variance_shares[np.isin(columns, names)].sum()
    return [
        f"The columns seem to be in different units and are not scaled, so {share:.0%} of the variance is in "
        f"{_some(names)}. To give each column a say, pass {option('--scale', 'auto')}."
    ]


def _measurements(preparation: Preparation, sample: Sample) -> Measurements:
    encoding, scaling = preparation.encoding, preparation.scaling
    plain = np.flatnonzero(encoding.kinds == "number")
    if preparation.geometry.name == "cosine":
        plain = plain[:0]  # points of unit length no longer hold the input's values
    logged = encoding.is_logged[plain]
    values = to_dense(sample.rows[:, plain]) * scaling.unit[plain] + scaling.offset[plain]
    round_off = 1e-9 * preparation.statistics.spread[plain]
    values[(np.abs(values - scaling.fill[plain]) <= round_off) & (preparation.statistics.missing[plain] > 0)] = np.nan
    values[:, logged] = np.expm1(values[:, logged])
    values = np.where(np.abs(values - np.rint(values)) <= round_off, np.rint(values), values)
    names = [preparation.names[feature] for feature in plain]
    return Measurements(names, values, sample.copies, preparation.variance_shares[plain], logged, sample.complete)


def measurement_notices(data: Measurements) -> list[str]:
    """Codes for missing values, ranks, totals of other columns, and heavy skew."""
    codes: dict[float, list[str]] = {}
    skewed, ranks = [], []
    for position, name in enumerate(data.names):
        filled = ~np.isnan(data.values[:, position])
        values, inverse = np.unique(data.values[filled, position], return_inverse=True)
        if len(values) < _MIN_DISTINCT_VALUES:
            continue
        counts = np.bincount(inverse, data.copies[filled]).astype(np.float64)
        if (code := _missing_code(values, counts)) is not None:
            codes.setdefault(code, []).append(name)
        elif _is_rank(name, values, counts, data.complete):
            ranks.append(name)
        elif not data.logged[position] and _is_heavily_skewed(values, counts):
            skewed.append(position)

    notices = [
        f"{code:.0f} stands apart from the other values of {_some(names)}, like a code for missing values. "
        f"If it is one, use {option('--na', int(code))}."
        for code, names in codes.items()
    ]
    notices += [
        f"{name} looks like a rank or a row number, which is no measurement. To leave it out, pass "
        f"{option('--exclude', [name])}."
        for name in ranks
    ]
    notices += _total_notices(data)
    if data.variance_shares[skewed].sum() >= 0.1:
        names = [data.names[position] for position in skewed]
        notices.append(
            f"{_some(names)} {'is' if len(names) == 1 else 'are'} heavily skewed, so a few large values "
            f"shape the clusters. To even them out, pass {option('--log', names[:30])}."
        )
    return notices


def outlier_notices(clustering: Clustering) -> list[str]:
    """Clusters far smaller than an even share of the rows, and far from every other."""
    sizes, centroids = clustering.sizes, clustering.centroids
    rows = int(sizes.sum())
    tiny = (sizes <= max(1, rows / 200)) & (10 * sizes < rows / len(sizes)) & (sizes > 0)
    min_squared_gap = _OUTLIER_RADII**2 * clustering.cost / clustering.weights.sum()
    far, others = np.flatnonzero(tiny), np.flatnonzero(~tiny)
    # The first few of the others nearly always clear all but a handful, so the work seldom grows as k².
    while len(far) and len(others):
        assigner, candidates = Assigner(centroids[others[:_CENTROIDS_AT_ONCE]]), centroids[far]
        far = far[assigner.squared_distances(candidates, assigner.labels(candidates)) > min_squared_gap]
        others = others[_CENTROIDS_AT_ONCE:]
    if not len(far):
        return []
    subject = f"Cluster {far[0]} holds" if len(far) == 1 else f"Clusters {_some(list(map(str, far)))} hold"
    # Enough to hold those rows twice over, and any that are trimmed already.
    needed = (2 * clustering.weights[far].sum() + clustering.outlier_weights.sum()) / clustering.weights.sum()
    share = next((share for share in _OUTLIER_SHARES if share >= needed), _OUTLIER_SHARES[-1])
    return [
        f"{subject} only {sizes[far].sum():,} of {rows:,} rows, far from the rest: probably outliers. "
        f"To flag such rows and spend no cluster on them, pass {option('--outliers', share)}."
    ]


def imputation_notices(sizes: Ints, imputed_rows: Ints) -> list[str]:
    """Filling with the mean makes rows alike, so they can form a cluster that is not in the data."""
    rates = imputed_rows / np.maximum(sizes, 1)
    elsewhere = (imputed_rows.sum() - imputed_rows) / np.maximum(sizes.sum() - sizes, 1)
    piled = (imputed_rows >= 5) & (rates >= 0.25) & (rates >= 3 * elsewhere) & (sizes < sizes.sum())
    clusters = np.flatnonzero(piled)
    notices = [
        f"{rates[cluster]:.0%} of the rows in cluster {cluster} had missing cells filled with the mean, "
        f"against {elsewhere[cluster]:.0%} elsewhere, so the filling may have made this cluster. "
        f"Compare with {option('--missing', 'drop')}, or leave out the emptiest columns."
        for cluster in clusters[:_MAX_FILLED_CLUSTERS]
    ]
    if rest := list(map(str, clusters[_MAX_FILLED_CLUSTERS:])):
        notices.append(f"Filled rows also pile up in cluster{'s' * (len(rest) > 1)} {_some(rest)}.")
    return notices


def _missing_code(values: Floats, counts: Floats) -> float | None:
    """A whole number at either end that is negative or all nines, with a gap between it and the rest."""
    for code, neighbour, count, rest in (
        (values[0], values[1], counts[0], slice(1, None)),
        (values[-1], values[-2], counts[-1], slice(-1)),
    ):
        nines = re.fullmatch("-?(9{2,})", f"{code:.0f}")
        repeated = count >= max(3, 0.002 * counts.sum())
        if code != round(code) or not (nines or code == values[0] < 0):
            continue
        if not repeated and not (nines and (len(nines[1]) > 2 or count > 1)):
            continue
        cumulative = np.cumsum(counts[rest])
        lower, upper = values[rest][np.searchsorted(cumulative, [0.1 * cumulative[-1], 0.9 * cumulative[-1]])]
        gap, step = abs(neighbour - code), np.median(np.diff(values[rest]))
        if gap > 5 * step and (gap > upper - lower or code < 0 <= neighbour):
            return float(code)
    return None


def _is_rank(name: str, values: Floats, counts: Floats, complete: bool) -> bool:
    """Whole numbers that match their own rank in the sorted order, allowing for ties and for sampling."""
    rows = counts.sum()
    if values[0] < 0 or (values != np.rint(values)).any():
        return False
    if rows < 30 and "rank" not in name.lower():
        return False  # a short run of measurements can count up by chance
    last_rank = np.cumsum(counts)
    astray = np.maximum(last_rank - counts - values, values - last_rank)
    slack = 0 if complete else 2 * rows / np.sqrt(len(values))
    return bool(len(values) > min(rows, 1000) / 2 and astray.max() <= slack)


def _is_heavily_skewed(values: Floats, counts: Floats) -> bool:
    """Also: spread wider than the mean, and large enough that log(1 + x) changes its shape."""
    if values[0] < 0 or values[-1] < 10 or counts.sum() < 30:
        return False
    scaled = values / values[-1]
    mean = np.average(scaled, weights=counts)
    spread = np.sqrt(np.average((scaled - mean) ** 2, weights=counts))
    return bool(spread > mean and np.average((scaled - mean) ** 3, weights=counts) > _HEAVY_SKEW * spread**3)


def _total_notices(data: Measurements) -> list[str]:
    """Regress each column on all the others, and look for equal coefficients of 1 or 1/m."""
    if len(data.names) > _MAX_REGRESSED_COLUMNS:
        return []
    complete = data.values[~np.isnan(data.values).any(axis=1)]
    if len(complete) < 2 * len(data.names) + 5:
        return []
    varied = np.flatnonzero(complete.std(axis=0) > 0)
    if len(varied) < 3:
        return []
    spreads = complete[:, varied].std(axis=0)
    precision = np.linalg.inv(np.corrcoef(complete[:, varied], rowvar=False) + 1e-9 * np.eye(len(varied)))
    notices = []
    for total in np.flatnonzero(np.diag(precision) > _TOTAL_TOLERANCE**-2):
        standardized = -precision[total] / precision[total, total]
        standardized[total] = 0
        parts = np.flatnonzero(np.abs(standardized) > _TOTAL_TOLERANCE)
        coefficients = standardized[parts] * spreads[total] / spreads[parts]
        for word, expected in (("total", 1), ("mean", 1 / max(len(parts), 1))):
            if len(parts) > 1 and np.allclose(coefficients, expected, rtol=0.05):
                name = data.names[varied[total]]
                notices.append(
                    f"{name} is the {word} of {_some([data.names[part] for part in varied[parts]])}, so they "
                    f"count twice. To leave it out, pass {option('--exclude', [name])}."
                )
    return notices


def _some(names: Sequence[str], limit: int = 4) -> str:
    if len(names) > limit:
        return f"{', '.join(names[: limit - 1])} and {len(names) - limit + 1} others"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
