import os
import stat
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark import RDD

from kmeans_spark import InputError, KMeans
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.lloyd import lloyd
from kmeans_spark.spark import opening, rdd_dataset, rdd_rows
from kmeans_spark.spark.parquet_scan import plain_parquet_scan
from kmeans_spark.spark.rdd_dataset import RddDataset
from tests import reference
from tests.kmeans.fits import cluster, fingerprint

POINTS = reference.blobs(6000, 3, 4, spread=3)
START = POINTS[:6].tolist()


def fit(frame, progress=None):
    return KMeans(initialCentroids=START, maxIter=4).fit_with(frame, progress=progress).summary.clustering


@pytest.fixture(scope="module")
def expected():
    return fingerprint(cluster(POINTS, start=START, max_iterations=4))


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    return reference.write_parquet(POINTS, tmp_path_factory.mktemp("in") / "a b%20c", files=3, row_group_size=700)


def block_files(spark):
    (roots,) = spark.sparkContext.parallelize([0], 1).map(lambda _: os.environ["SPARK_LOCAL_DIRS"]).collect()
    return [file for root in roots.split(",") for file in Path(root).glob("kmeans-spark/*-*/**/*") if file.is_file()]


def test_each_iteration_broadcasts_the_centroids_and_reduces_sums_and_counts_by_key(spark, monkeypatch):
    context, broadcasts, reduced = spark.sparkContext, [], []
    broadcast, reduce_by_key = context.broadcast, RDD.reduceByKey

    def watched_reduce(pairs, *arguments):
        totals = reduce_by_key(pairs, *arguments)
        reduced.append((pairs.values().collect(), totals.values().collect()))
        return totals

    monkeypatch.setattr(rdd_dataset, "FEW_TASKS", 0)
    monkeypatch.setattr(context, "broadcast", lambda work: broadcasts.append(work[1]) or broadcast(work))
    monkeypatch.setattr(RDD, "reduceByKey", watched_reduce)
    blocks = context.parallelize([as_block(np.array(rows)) for rows in ([[0.0], [1], [10]], [[2.0], [12]])], 2)
    result = lloyd(RddDataset(blocks), Assigner(np.array([[0.0], [1]])), lambda *_: 0.01, 10, lambda *_: None)

    assert [assigner.centroids.ravel().tolist() for assigner in broadcasts] == [[0, 1], [0, 6.25], [1, 11]]
    assert [[part.sizes.tolist() for part in parts] for parts, _ in reduced[:2]] == [[[1, 2], [0, 2]], [[2, 1], [1, 1]]]
    totals = [(total.sizes.tolist(), total.means.ravel().tolist()) for _, (total,) in reduced]
    assert totals == [([1, 4], [0, 6.25]), ([3, 2], [1, 11]), ([3, 2], [1, 11])]
    assert result.centroids.ravel().tolist() == [1, 11]


def test_a_whole_fit_takes_that_pass_for_each_iteration(spark, parquet, monkeypatch, expected):
    events, reduce_by_key = [], RDD.reduceByKey
    monkeypatch.setattr(rdd_dataset, "FEW_TASKS", 0)
    monkeypatch.setattr(RDD, "reduceByKey", lambda *given: events.append("reduce") or reduce_by_key(*given))
    found = fit(spark.read.parquet(parquet), lambda step: events.append(step.phase))
    assert events[events.index("iterating") :][:6] == ["iterating", "reduce"] * 3
    assert fingerprint(found) == expected


@pytest.mark.parametrize("partitions", [1, 7])
def test_any_partitioning_gives_the_same_bits(spark, parquet, partitions, expected):
    assert fingerprint(fit(spark.read.parquet(parquet).repartition(partitions))) == expected


def test_only_a_plain_choice_of_columns_is_read_by_arrow(spark, parquet):
    frame = spark.read.parquet(parquet)
    assert plain_parquet_scan(frame.selectExpr("features AS renamed")).schema.names == ["features"]
    for other in (
        frame.limit(5),
        frame.where("features[0] > 0"),
        frame.selectExpr("reverse(features)"),
        spark.range(3),
    ):
        assert plain_parquet_scan(other) is None


def test_files_that_lack_a_column_are_left_to_spark(spark, tmp_path):
    pq.write_table(pa.table({"a": [0.0, 2.0], "b": [1.0, 3.0]}), tmp_path / "new.parquet")
    pq.write_table(pa.table({"a": [4.0]}), tmp_path / "old.parquet")
    model = KMeans(k=1, inputCols=["a", "b"]).fit(spark.read.option("mergeSchema", True).parquet(str(tmp_path)))
    assert model.clusterCenters()[0].tolist() == [2, 2]


def test_a_partition_column_is_a_feature_like_any_other(spark, tmp_path):
    spark.createDataFrame([(1.0, 10), (3.0, 20)], "a double, b int").write.partitionBy("b").parquet(f"{tmp_path}/t")
    model = KMeans(k=1, inputCols=["a", "b"]).fit(spark.read.parquet(f"{tmp_path}/t"))
    assert model.clusterCenters()[0].tolist() == [2, 15]


def test_block_files_are_private_and_may_be_deleted_at_any_time(spark, parquet, expected):
    modes = set()

    def delete(step):
        for file in block_files(spark)[:: step.iteration] if step.iteration in (1, 2) else ():
            modes.add((stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)))
            file.unlink()

    assert fingerprint(fit(spark.read.parquet(parquet), delete)) == expected
    assert modes == {(0o600, 0o700)}


def test_input_that_changes_under_a_fit_is_an_error(spark, tmp_path):
    def change(step):
        if step.iteration == 1:
            reference.write_parquet(POINTS + 1, tmp_path)
            for file in block_files(spark):
                file.unlink()

    with pytest.raises(InputError, match="input changed"):
        fit(spark.read.parquet(reference.write_parquet(POINTS, tmp_path)), change)


def leftovers(spark):
    context = spark.sparkContext
    broadcasts = [file for file in Path(context._temp_dir).iterdir() if file.is_file()]
    return block_files(spark), broadcasts, context._jsc.getPersistentRDDs().size()


def test_an_interrupted_fit_leaves_nothing_behind(spark, parquet):
    def interrupt(step):
        if step.iteration == 2:
            assert block_files(spark)
            raise KeyboardInterrupt

    before = leftovers(spark)
    with pytest.raises(KeyboardInterrupt):
        fit(spark.read.parquet(parquet), interrupt)
    assert leftovers(spark) == before


@pytest.mark.parametrize("fits", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_fits_leave_the_session_as_they_found_it(spark, parquet, fits):
    frame = spark.read.parquet(parquet).where("features[0] < 99").cache()
    frame.count()
    before = leftovers(spark), spark.sql("SET").collect()
    for seed in range(fits):
        KMeans(k=2, seed=seed, maxIter=1, initMode="random").fit(frame)
    assert (leftovers(spark), spark.sql("SET").collect(), frame.is_cached) == (*before, True)
    frame.unpersist()


@pytest.mark.parametrize("sizes", [[31_000, 0, 5000], [36_000], [12_000] * 3])
def test_rows_are_dealt_evenly_whatever_the_partitions(sizes):
    rows = np.split(np.arange(36_000), np.cumsum(sizes))
    dealt = [np.concatenate([rows[part][run] for part, run in share]) for share in rdd_rows.even_shares(sizes, 3)]
    assert np.array_equal(dealt, np.arange(36_000).reshape(3, -1))


def test_a_file_that_is_read_twice_counts_twice(spark, parquet):
    frame = spark.read.parquet(parquet, parquet)
    assert KMeans(k=1).fit(frame).summary.rows == frame.count()


@pytest.mark.parametrize("few_tasks", [16, 0])
def test_wide_rows_give_the_bits_of_a_fit_in_memory_through_files_or_a_shuffle(spark, tmp_path, monkeypatch, few_tasks):
    monkeypatch.setattr(rdd_dataset, "FEW_TASKS", few_tasks)
    points, before = reference.blobs(5000, 200, 100, spread=6).astype(np.float32), leftovers(spark)
    found = KMeans(k=300).fit(spark.read.parquet(reference.write_parquet(points, tmp_path, files=3))).summary.clustering
    assert (fingerprint(found), leftovers(spark)) == (fingerprint(cluster(points, 300)), before)


def test_a_local_fit_on_windows_is_refused_before_it_loads(spark, parquet, monkeypatch):
    monkeypatch.setattr(opening, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(InputError, match="WSL"):
        fit(spark.read.parquet(parquet))
