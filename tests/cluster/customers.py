"""The data that every part is given, and the checks of a result against plain NumPy."""

import json

import numpy as np
import pandas as pd
import pytest

from tests import reference

FEATURES = ["a", "b", "c", "d"]
CENTRES = np.array([[0, 0, 0, 0], [6, 0, 0, 0], [0, 6, 0, 0], [0, 0, 6, 6]])
FIT = ["-k", "4", "--features", ",".join(FEATURES), "--scale", "none", "--threshold", "0"]


def customers(count, seed):
    """Four groups that touch, so that a wrong centroid gives some wrong labels."""
    rng = np.random.default_rng(seed)
    points = CENTRES[rng.choice(4, count, p=[0.4, 0.3, 0.2, 0.1])] + rng.normal(size=(count, 4))
    return pd.DataFrame(points, columns=FEATURES).assign(id=np.arange(count))


OLD, NEW = customers(20_000, seed=0), customers(30_000, seed=1)


def write_inputs(folder):
    """OLD as Parquet files in `old/`, and NEW as `new.csv`."""
    (folder / "old").mkdir(parents=True)
    for part in range(4):
        OLD[part::4].to_parquet(folder / f"old/{part}.parquet", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    return folder


def best_centroids(rows):
    """By falling size, as the groups were drawn."""
    return reference.lloyd(rows[FEATURES], CENTRES)[0]


def summary_of(output):
    return json.loads((output / "summary.json").read_text())


def check_fit(output, rows, centroids=None):
    centroids, summary = best_centroids(rows) if centroids is None else centroids, summary_of(output)
    np.testing.assert_allclose(summary["centroids"], centroids, rtol=0, atol=1e-9)
    assert summary["cost"] == pytest.approx(reference.squared_distances(rows[FEATURES], centroids).min(axis=1).sum())
    check_labels(output, rows, centroids)


def check_labels(output, rows, centroids):
    """Every row once, with its nearest centroid, in a folder that holds what its _SUCCESS lists and no more."""
    assigned = pd.read_parquet(output / "assignments").astype({"id": int}).sort_values("id")
    assert assigned.id.tolist() == rows.id.tolist()
    assert assigned.cluster.tolist() == reference.labels(rows[FEATURES], centroids).tolist()
    present = {str(path.relative_to(output)) for path in output.rglob("*") if path.is_file()}
    assert present == {"_SUCCESS", *json.loads((output / "_SUCCESS").read_text())["files"]}
