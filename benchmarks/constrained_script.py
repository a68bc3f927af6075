"""k-means-constrained with its defaults, on all cores: python constrained_script.py POINTS.npy K LABELS.npy

It prints the seconds of the fit. It has an environment of its own, as OR-Tools and Spark need different protobufs.
"""

import sys
import time

import numpy as np
from k_means_constrained import KMeansConstrained

points, k = np.load(sys.argv[1]), int(sys.argv[2])
estimator = KMeansConstrained(k, len(points) // k, -(-len(points) // k), random_state=1, n_jobs=-1)
started = time.perf_counter()
estimator.fit(points)
print(time.perf_counter() - started)
np.save(sys.argv[3], estimator.labels_)
