"""Rows that are read again: with the same bits, with other last bits, or changed."""

import itertools
import shutil

import numpy as np
import pytest
from scipy.sparse import csr_array

from kmeans_spark import InputError
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.spark.fingerprint import Fingerprint, fingerprint_of
from tests import reference
from tests.spark.one_executor import batches_of, fit_in_memory, fit_stored

ROWS = np.abs(reference.blobs(3000, 3, 4, spread=3))
PARAMS = {"k": 5, "initMode": "random", "maxIter": 4, "scale": "standard"}


def jittered(rows, seed):
    return np.nextafter(rows, rows + np.random.default_rng(seed).integers(-1, 2, rows.shape))


def fit_losing_blocks(scratch, readings, times=1, params=PARAMS):
    losses = iter(range(times))

    def lose(step):
        if step.iteration == 2 and next(losses, None) is not None:
            shutil.rmtree(scratch / "kmeans-spark")

    return fit_stored(lambda: batches_of(next(readings)), 3, params, progress=lose)


def test_other_last_bits_give_the_model_of_the_rows_that_were_read_last(scratch):
    assert fit_in_memory(jittered(ROWS, 2), PARAMS) != fit_in_memory(ROWS, PARAMS)
    readings = iter([ROWS, jittered(ROWS, 1), jittered(ROWS, 2)])
    assert fit_losing_blocks(scratch, readings, times=2) == fit_in_memory(jittered(ROWS, 2), PARAMS)


def test_a_cpu_whose_logarithm_differs_in_its_last_bit_does_not_stop_a_fit(scratch, monkeypatch):
    params, log1p = PARAMS | {"logCols": ["features"]}, np.log1p

    def readings():
        yield ROWS
        monkeypatch.setattr(np, "log1p", lambda values: np.nextafter(log1p(values), np.inf))
        yield ROWS

    assert fit_losing_blocks(scratch, readings(), params=params) == fit_in_memory(ROWS, params)


def test_one_changed_cell_is_a_changed_input(scratch):
    changed = ROWS.copy()
    changed[7, 1] += 1e-4
    with pytest.raises(InputError, match="input changed"):
        fit_losing_blocks(scratch, iter([ROWS, changed]))


def test_endless_losses_name_their_cause(scratch):
    with pytest.raises(InputError, match="began 10 times"):
        fit_losing_blocks(scratch, (jittered(ROWS, seed) for seed in itertools.count()), times=99)
    with pytest.raises(InputError, match="keep losing the rows"):
        fit_stored(lambda: batches_of(ROWS), 3, PARAMS, after_block=lambda: shutil.rmtree(scratch / "kmeans-spark"))


def in_parts(rows, weights, parts, layout):
    order = np.random.default_rng(parts).permutation(len(rows))
    blocks = [as_block(layout(rows[at]), weights[at]) for at in np.array_split(order, parts)]
    return sum((fingerprint_of(block, with_sums=True) for block in blocks), Fingerprint())


@pytest.mark.parametrize(("width", "layout"), [(3, np.asarray), (150, np.asarray), (150, csr_array)])
def test_fingerprints_are_near_across_any_rounding_boundary_and_far_after_an_edit(width, layout):
    rng = np.random.default_rng(0)
    # Powers of two lie on every boundary that rounding could have.
    rows, weights = 2.0 ** rng.integers(-3, 3, (2000, width)) * rng.choice([-1, 1], (2000, width)), rng.random(2000)
    rows[3, 0] = np.nan
    first = in_parts(rows, weights, 1, layout)
    assert in_parts(rows, weights, 5, layout).digest == first.digest
    for near in (jittered(rows, 1), np.nextafter(rows, 0)):
        assert first.is_near(in_parts(near, jittered(weights, 1), 7, layout), 1e-8)
    shuffled, gap = rows.copy(), rows.copy()
    shuffled[:, 1], gap[9, 2] = rng.permutation(rows[:, 1]), np.nan
    for far in ((shuffled, weights), (gap, weights), (rows[1:], weights[1:]), (rows, weights[::-1])):
        assert not first.is_near(in_parts(*far, 1, layout), 1e-8)
