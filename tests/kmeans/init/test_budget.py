"""The search's work follows the problem. It is counted in cycles, so these tests time nothing."""

import numpy as np
import pytest

from kmeans_spark.kmeans.init.search import Search
from kmeans_spark.local import KMeans

RNG = np.random.default_rng(0)


@pytest.fixture
def work_of(monkeypatch):
    spent, run = [], Search.run

    def counted(search, start, budget):
        found = run(search, start, budget)
        spent.append(budget - search._budget)
        return found

    def work_of(points, k):
        spent.clear()
        return KMeans(k).fit(points), sum(spent)

    monkeypatch.setattr(Search, "run", counted)
    return work_of


def test_work_grows_with_the_rows_and_has_no_floor(work_of):
    small, large = (work_of(RNG.random((rows, 8)), 8)[1] for rows in (1000, 10_000))
    assert small < 1e8 and 2 * small < large < 20 * small  # a second is 2e9


def test_clusters_that_lie_well_apart_end_the_search_and_a_cut_through_the_data_does_not(work_of):
    corners = 12 * np.eye(8)[np.arange(2000) % 8]
    model, work = work_of(corners + RNG.normal(size=corners.shape), 8)
    assert np.bincount(model.labels_).tolist() == [250] * 8
    assert work < work_of(RNG.random((2000, 8)), 8)[1] / 4
    # Merging the halves of a line costs much, but many rows lie at their border.
    line = RNG.random((2000, 1))
    assert work_of(line, 2)[1] > 2 * work_of(line + 9 * (line > 0.5), 2)[1]
