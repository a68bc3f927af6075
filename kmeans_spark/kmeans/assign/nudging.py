"""Where identical or tied rows sit on a boundary, no prices give the exact sizes. Nearby centroids have some."""

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assign.pricing import Pricing
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.sampling.row_lookup import fetch_rows

_TIE_SHARE = 1e-5  # of the distance to the next centroid
_GROWTH, _MAX_PULL = 1.3, 0.25


def nudged(data: Dataset, assigner: Assigner, pricing: Pricing, misses: Floats, attempt: int) -> Floats:
    """The centroids, with those of the clusters that miss their limits moved a little, and further at each attempt.

    A step at random parts distinct rows that tie. A step towards a group of identical rows, about as long as if the
    group counted twice, puts it well inside the cluster, so that single rows are on the boundary. In few dimensions
    that step only shifts the boundary, so one as long, at random, turns it.
    """
    centroids, rng, missing = assigner.centroids.copy(), np.random.default_rng(attempt), np.flatnonzero(misses)
    used = centroids.any(axis=0) | (not centroids.any())  # sparse centroids stay sparse

    def at_random(length: float) -> Floats:
        direction = rng.normal(size=assigner.shape[1]) * used
        return direction * (length / float(np.linalg.norm(direction)))

    gaps = np.sqrt(Assigner(centroids).nearest_several(centroids[missing], 2)[1][:, 1])
    spread = np.sqrt(np.abs(pricing.boundary.choices.priced[:, 0]).mean())  # for centroids that coincide
    centroids[missing] += [at_random(_TIE_SHARE * _GROWTH**attempt * (gap or spread)) for gap in gaps]
    if pricing.split_rows is not None and len(pricing.split_rows):
        rows = fetch_rows(
            data, pricing.split_rows, by_value=True, values=len(pricing.split_rows) * assigner.shape[1]
        ).rows
        pairs = assigner.nearest_several(rows, 2)[0]
        for row in np.flatnonzero(misses[pairs].any(axis=1)):
            cluster = pairs[row, rng.integers(2) if attempt else 0]
            pull = _GROWTH**attempt * np.abs(misses[pairs[row]]).max() / max(pricing.loads[cluster], 1)
            step = min(pull, _MAX_PULL) * (to_dense(rows[[row]])[0] - centroids[cluster])
            centroids[cluster] += step + at_random(float(np.linalg.norm(step)))
    changed = (centroids != assigner.centroids).any(axis=1)
    centroids[changed] = assigner.geometry.normalize(centroids[changed])[0]
    return centroids
