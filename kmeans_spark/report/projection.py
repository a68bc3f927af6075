"""From d features to the two axes of the map."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Rows, is_dense

_MOST_FEATURES_FOR_COVARIANCE = 1024


@dataclass(frozen=True)
class Projection:
    centre: Floats  # (d,)
    axes: Floats  # (2, d): orthonormal, the largest entry of each positive
    explained: Floats  # (2,): each axis's share of the variance

    def __call__(self, rows: Rows) -> Floats:
        """(n, 2)"""
        if is_dense(rows):
            return np.asarray((rows - self.centre) @ self.axes.T)
        return np.asarray(rows @ self.axes.T - self.axes @ self.centre)


def moments(rows: Rows, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and variance of each feature."""
    shares = weights / weights.sum()
    if is_dense(rows):
        offsets = np.asarray(rows, np.float64) - rows[0]
        mean = shares @ offsets
        return rows[0] + mean, shares @ (offsets - mean) ** 2
    mean = rows.T @ shares
    return mean, np.maximum(rows.multiply(rows).T @ shares - mean**2, 0)


def principal_axes(rows: Rows, weights: Floats) -> Projection:
    """Weighted principal component analysis of (n, d) points, for d of 2 or more."""
    centre, variances = moments(rows, weights)
    total, width = variances.sum(), len(centre)
    if total == 0:
        return Projection(centre, np.eye(2, width), np.zeros(2))
    shares = weights / weights.sum() / total  # so that eigenvalues are shares of the variance
    if width <= _MOST_FEATURES_FOR_COVARIANCE:
        centred = ((rows if is_dense(rows) else rows.toarray()) - centre) * np.sqrt(shares)[:, None]
        values, vectors = np.linalg.eigh(centred.T @ centred)
    else:
        values, vectors = _leading_eigenpairs(rows, centre, shares)
    leading = np.argsort(values)[:-3:-1]
    axes = vectors[:, leading].T
    signs = np.sign(axes[[0, 1], np.abs(axes).round(9).argmax(axis=1)])
    return Projection(centre, axes * signs[:, None], np.clip(values[leading], 0, 1))


def _leading_eigenpairs(rows: Rows, centre: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Of a covariance too large to hold. Sparse rows are centred in the products, and stay sparse."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    if is_dense(rows):
        rows, centre = rows - centre, np.zeros_like(centre)

    def times(vector: Floats) -> Floats:
        along = (rows @ vector - centre @ vector) * shares
        return np.asarray(rows.T @ along - centre * along.sum())

    width = len(centre)
    start = np.random.default_rng(0).standard_normal(width)
    values, vectors = eigsh(LinearOperator((width, width), times, dtype=np.float64), 2, v0=start, tol=1e-6)
    return values, vectors
