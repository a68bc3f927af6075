"""pandas and scikit-learn, from file to labelled file. The arguments are those of mllib_job.py."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

source, output, saved, *k = sys.argv[1:]
if source.endswith("csv"):
    rows = pd.concat(map(pd.read_csv, sorted(Path(source).glob("*.csv")) or [source]), ignore_index=True)
else:
    rows = pd.read_parquet(source)
points = np.stack(rows["features"]) if list(rows) == ["features"] else rows
model = KMeans(int(k[0]), random_state=1).fit(points) if k else pickle.loads(Path(saved).read_bytes())
rows["cluster"] = model.labels_ if k else model.predict(points)
rows.to_parquet(output)

if k:
    del model.labels_
    Path(saved).write_bytes(pickle.dumps(model))
