import numpy as np
import pytest

from kmeans_spark.kmeans.size_limits import SizeLimits
from tests import reference
from tests.kmeans.fits import cluster, fingerprint

POINTS = reference.blobs(3000, 2, 1)


class Store(dict):
    load, save = dict.get, dict.__setitem__


@pytest.fixture(autouse=True)
def _save_after_every_pass(monkeypatch):
    monkeypatch.setattr("kmeans_spark.kmeans.runs.checkpoint._TIME_SHARE", float("inf"))


def interrupted(iteration, **options):
    def stop(progress):
        if progress.iteration == iteration:
            raise KeyboardInterrupt

    store = Store()
    with pytest.raises(KeyboardInterrupt):
        cluster(POINTS, extras={"checkpoints": store, "progress": stop}, **options)
    return store


@pytest.mark.parametrize("rule", [{}, {"outliers": 0.02}, {"limits": SizeLimits(balanced=True), "outliers": 0.02}])
@pytest.mark.parametrize("iteration", [1, 6])
def test_a_resumed_fit_ends_as_an_undisturbed_one(iteration, rule):
    options = {"k": 9, "init": "random", "runs": 3} | rule
    resumed = cluster(POINTS, extras={"checkpoints": interrupted(iteration, **options)}, blocks=3, **options)
    undisturbed = cluster(POINTS, **options)
    assert resumed.resumed_after == iteration
    assert (fingerprint(resumed), resumed.runs) == (fingerprint(undisturbed), undisturbed.runs)
    assert [shot.cost for shot in resumed.trail] == [shot.cost for shot in undisturbed.trail]


@pytest.mark.parametrize(
    "change", [{"rows": np.vstack([POINTS[1:], [[0, 0]]])}, {"start": POINTS[1:6]}, {"threshold": 1e-4}]
)
def test_a_checkpoint_of_other_data_options_or_start_is_not_used(change):
    fit = {"rows": POINTS, "start": POINTS[:5]} | change
    assert cluster(extras={"checkpoints": interrupted(2, start=POINTS[:5])}, **fit).resumed_after is None


def test_a_checkpoint_that_was_cut_short_is_not_used():
    store = Store({key: state[:-40] for key, state in interrupted(2, start=POINTS[:5]).items()})
    assert cluster(POINTS, start=POINTS[:5], extras={"checkpoints": store}).resumed_after is None
