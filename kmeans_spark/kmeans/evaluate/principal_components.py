"""Weighted principal components of dense or sparse rows, for the tests of structure and stability, and the map."""

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Rows
from kmeans_spark.kmeans.data.blocks import as_block, to_dense

_MAX_FEATURES_FOR_COVARIANCE = 1024
_LEADING_AXES = 32  # of wider rows
_POWER_ITERATIONS = 3


def moments(rows: Rows, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and variance of each feature of (n, d) rows."""
    shifted = as_block(rows).near_origin()
    mean, variances = as_block(shifted).moments(weights / weights.sum())
    return mean + (to_dense(rows[:1]) - to_dense(shifted[:1]))[0], variances


def principal_components(rows: Rows, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """The variances along at least `count` leading axes, falling, and those axes as orthonormal rows."""
    shares, width = weights / weights.sum(), rows.shape[1]
    rows = as_block(rows).near_origin()
    centre = rows.T @ shares
    if width <= _MAX_FEATURES_FOR_COVARIANCE:
        centred = (to_dense(rows) - centre) * np.sqrt(shares)[:, None]
        variances, axes = np.linalg.eigh(centred.T @ centred)
    elif not (total := moments(rows, weights)[1].sum()):
        return np.zeros(count), np.eye(count, width)
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh

        def times_covariance(vector: Floats) -> Floats:
            """Centring within the products leaves sparse rows sparse."""
            along = (rows @ vector - centre @ vector) * (shares / total)
            return np.asarray(rows.T @ along - centre * along.sum())

        covariance = LinearOperator((width, width), times_covariance, dtype=np.float64)
        variances, axes = eigsh(covariance, count, v0=np.random.default_rng(0).standard_normal(width), tol=1e-6)
        variances *= total
    falling = np.argsort(variances)[::-1]
    return np.maximum(variances[falling], 0), axes[:, falling].T


def rough_basis(rows: Rows, weights: Floats, count: int) -> Floats:
    """Orthonormal columns that span the mean and, roughly, the `count` leading axes. It takes only a few products."""
    roots, shifted = np.sqrt(weights / weights.sum())[:, None], as_block(rows).near_origin()

    def axes_for(along: Floats) -> Floats:
        """Weighting and centring within the product leaves sparse rows sparse."""
        return np.asarray(shifted.T @ (roots * (along - roots @ (roots.T @ along))))

    axes = axes_for(np.random.default_rng(0).standard_normal((rows.shape[0], count)))
    for _ in range(_POWER_ITERATIONS):
        along = roots * (shifted @ axes)
        axes = axes_for(np.linalg.qr(along - roots @ (roots.T @ along))[0])
    # QR of a whole vocabulary is slow, so the columns are made orthonormal from their products.
    axes = np.column_stack([rows.T @ roots**2, axes])
    axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-300)
    values, vectors = np.linalg.eigh(axes.T @ axes)
    is_real = values > 1e-10
    return np.asarray(axes @ (vectors[:, is_real] / np.sqrt(values[is_real])))


def principal_spreads(rows: Rows, weights: Floats) -> Floats:
    """The standard deviation along each axis. Of very wide rows, the lesser axes share what the leading ones leave."""
    rank = min(rows.shape)
    variances = principal_components(rows, weights, min(_LEADING_AXES, rank))[0][:rank]
    if lesser := rank - len(variances):
        rest = max(moments(rows, weights)[1].sum() - variances.sum(), 0)
        variances = np.append(variances, np.full(lesser, rest / lesser))
    return np.sqrt(variances[::-1])
