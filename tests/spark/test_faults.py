"""Faults on real executor processes. Each fit must give the bits of one that ran in memory."""

import logging
import os
import shutil
import signal
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from kmeans_spark import InputError, KMeans
from kmeans_spark.spark import cluster as spark_cluster
from kmeans_spark.spark import internals, rdd_dataset, worker
from kmeans_spark.spark.rdd_rows import ClusterRows
from tests import elsewhere, reference
from tests.kmeans.fits import cluster, fingerprint
from tests.spark.queries import with_other_last_bits

pytestmark = pytest.mark.slow

POINTS = reference.blobs(20_000, 3, 4, spread=3)
OPTIONS = {"k": 6, "initMode": "random", "maxIter": 5}
ROOT = str(Path(__file__).parents[2])
CLUSTER = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.executorEnv.PYTHONPATH": ROOT,
    "spark.executor.instances": "2",
}


@pytest.fixture(scope="module")
def expected():
    return fingerprint(cluster(POINTS, 6, init="random", max_iterations=5))


@pytest.fixture(scope="module")
def on_cluster():
    with elsewhere.session(CLUSTER) as run:
        yield run


@pytest.fixture
def parquet(tmp_path):
    return reference.write_parquet(POINTS, tmp_path / "in", files=4)


def scratch_folders(spark):
    """The block folders of all executors: each task names its own, and lingers so that all get one."""
    found = spark.sparkContext.parallelize(range(4), 4).map(lambda _: time.sleep(0.3) or os.environ["SPARK_LOCAL_DIRS"])
    return {Path(root, "kmeans-spark") for roots in found.collect() for root in roots.split(",")}


def fit(spark, path, disturb=None, shuffled=False):
    def progress(step):
        if disturb and step.iteration == 2:
            disturb(spark)

    frame = spark.read.parquet(path)
    model = KMeans(**OPTIONS).fit_with(frame.repartition(5) if shuffled else frame, progress=progress)
    left = [file for folder in scratch_folders(spark) for file in folder.glob("*/*")]
    assert (left, spark.sparkContext._jsc.getPersistentRDDs().size()) == ([], 0)
    return fingerprint(model.summary.clustering)


def first_to_claim(marker):
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def executor_process():
    """This worker's JVM: the parent of the daemon that forked it."""
    return int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])


def faulty_pass(fault, marker, work, blocks):
    """The fault strikes once, after a task has used up its hints and before it has reported."""
    results = list(worker.run_task(work, blocks))
    if first_to_claim(marker):
        if fault == "slow":
            time.sleep(15)
        elif fault == "error":
            raise RuntimeError("a passing fault")
        else:
            os.kill(executor_process() if fault == "executor" else os.getpid(), signal.SIGKILL)
    return results


def fit_with_fault(spark, path, fault, shuffled=False):
    original, marker = rdd_dataset.run_task, Path(path).with_name("struck")
    try:
        found = fit(
            spark, path, lambda _: setattr(rdd_dataset, "run_task", partial(faulty_pass, fault, marker)), shuffled
        )
    finally:
        rdd_dataset.run_task = original
    assert marker.exists()
    return found


@pytest.mark.parametrize(
    ("fault", "shuffled"), [("error", False), ("worker", False), ("executor", False), ("executor", True)]
)
def test_a_task_that_dies_in_mid_pass_changes_nothing(on_cluster, parquet, expected, fault, shuffled):
    assert on_cluster(fit_with_fault, parquet, fault, shuffled) == expected


def delete_blocks(spark):
    folders = [folder for folder in scratch_folders(spark) if any(folder.glob("*/*"))]
    assert folders
    for folder in folders:
        shutil.rmtree(folder)


def test_deleted_blocks_of_a_shuffle_are_loaded_again(on_cluster, parquet, expected):
    assert on_cluster(fit, parquet, delete_blocks, True) == expected


def fit_through_a_shuffle(spark, path):
    few, rdd_dataset.FEW_TASKS = rdd_dataset.FEW_TASKS, 0
    try:
        return fit_with_fault(spark, path, "executor"), fit(spark, path, delete_blocks)
    finally:
        rdd_dataset.FEW_TASKS = few


def test_the_shuffled_sums_of_a_large_cluster_survive_faults_too(on_cluster, parquet, expected):
    assert on_cluster(fit_through_a_shuffle, parquet) == (expected, expected)


def folders_used_by_one_partition(spark):
    used = []

    def look(step):
        if step.iteration == 1:
            used.extend(folder for folder in scratch_folders(spark) if any(folder.glob("*/*")))

    model = KMeans(k=1, inputCols=["id"]).fit_with(spark.range(200_001, numPartitions=1), progress=look)
    return len(used), model.clusterCenters()[0].tolist()


def test_a_single_partition_is_spread_over_the_executors(on_cluster):
    assert on_cluster(folders_used_by_one_partition) == (2, [100_000])


def fit_nothing(spark):
    KMeans(inputCols=["id"]).fit(spark.range(5).where("false"))


def test_empty_input_is_the_same_error_on_a_cluster(on_cluster):
    with pytest.raises(InputError, match="no rows"):
        on_cluster(fit_nothing)


def change_input(path, spark):
    reference.write_parquet(POINTS + 1, Path(path), files=4)
    delete_blocks(spark)


def test_input_that_changed_before_it_was_loaded_again_is_an_error(on_cluster, parquet):
    with pytest.raises(InputError, match="input changed"):
        on_cluster(fit, parquet, partial(change_input, parquet))


@contextmanager
def watching_attempts():
    """Gives a list of each attempt at a pass: whether it was for only some shares, and whether it read them again."""
    original, attempts = ClusterRows.attempt, []

    def watched(rows, function, shared, shares, reread):
        attempts.append((set(shares) != rows.shares(), reread))
        return original(rows, function, shared, shares, reread)

    ClusterRows.attempt = watched
    try:
        yield attempts
    finally:
        ClusterRows.attempt = original


def rereads_after_deletion(spark, path):
    with watching_attempts() as attempts:
        return fit(spark, path, delete_blocks), sum(reread for _, reread in attempts)


def test_deleted_blocks_are_read_again_once_and_then_found(on_cluster, parquet, expected):
    assert on_cluster(rereads_after_deletion, parquet) == (expected, 1)


def fit_noisy_query(spark, path):
    """An executor dies in the second iteration, and the rows that replace its own differ in their last bits."""
    executors = (
        spark.sparkContext.parallelize(range(4), 4).map(lambda _: time.sleep(0.3) or executor_process()).collect()
    )
    starts = []

    def progress(step):
        starts.append(step.phase == "sampling")
        if step.iteration == 2 and sum(starts) == 1:
            os.kill(executors[0], signal.SIGKILL)

    frame = with_other_last_bits(spark.read.parquet(path))
    model = KMeans(initialCentroids=POINTS[:6].tolist(), maxIter=5).fit_with(frame, progress=progress)
    return model.centroids, sum(starts)


def test_a_query_whose_last_bits_differ_survives_a_lost_executor(on_cluster, parquet):
    centroids, starts = on_cluster(fit_noisy_query, parquet)
    assert starts > 1
    np.testing.assert_allclose(centroids, cluster(POINTS, start=POINTS[:6], max_iterations=5).centroids, rtol=1e-12)


def fit_counting_misses(spark, path):
    def occupy_an_executor(spark):
        from pyspark import InheritableThread

        InheritableThread(lambda: spark.sparkContext.parallelize([8], 1).foreach(time.sleep)).start()
        time.sleep(1)

    with watching_attempts() as attempts:
        return fit(spark, path, occupy_an_executor), sum(is_partial for is_partial, _ in attempts)


def test_tasks_that_run_away_from_their_blocks_or_twice_change_nothing(parquet, expected):
    eager = {
        "spark.locality.wait": "0",
        "spark.speculation": "true",
        "spark.speculation.multiplier": "1",
        "spark.speculation.quantile": "0.1",
        "spark.speculation.minTaskRuntime": "0",
        "spark.speculation.interval": "10ms",
    }
    with elsewhere.session(CLUSTER | eager) as run:
        found, misses = run(fit_counting_misses, parquet)
        assert (found, misses > 0) == (expected, True)
        assert run(fit_with_fault, parquet, "slow") == expected


def only_ciphertext(spark):
    files = [file for folder in scratch_folders(spark) for file in folder.glob("*-*/**/*") if file.is_file()]
    assert files
    assert not any(b"numpy" in (text := file.read_bytes()) or POINTS[0].tobytes() in text for file in files)


def test_under_io_encryption_blocks_are_encrypted_and_a_noisy_query_fits(parquet, expected):
    with elsewhere.session(CLUSTER | {"spark.io.encryption.enabled": "true"}) as run:
        assert run(fit, parquet, only_ciphertext) == expected
        assert run(fit_noisy_query, parquet)[1] > 1


def fit_as_executors_arrive(spark):
    """The cluster starts with no executor, and gets a second only after the first iteration."""
    context, holders, warnings = spark.sparkContext, [], []
    logging.getLogger("kmeans_spark").addFilter(lambda record: warnings.append(record.getMessage()))
    with spark_cluster.reporting_waits(context, seconds=1):
        context.parallelize([], 1).count()
    started = time.monotonic()

    def progress(step):
        if step.iteration == 1:
            time.sleep(time.monotonic() - started)  # so long a fit is worth another load
            context._jsc.sc().executorAllocationManager().get().stop()
            context._jsc.sc().requestExecutors(2)
            while internals.executor_count(context) < 2 and time.monotonic() < started + 240:
                time.sleep(0.1)
        if step.iteration in (1, 4):
            holders.append(sum(any(folder.glob("*-*/*")) for folder in scratch_folders(spark)))

    estimator = KMeans(initialCentroids=[[0], [1]], inputCols=["id"], scale="none", maxIter=5)
    model = estimator.fit_with(spark.range(200_000, numPartitions=2), progress=progress)
    return holders, fingerprint(model.summary.clustering), warnings


def test_a_job_says_that_it_waits_for_executors_and_uses_those_that_arrive():
    dynamic = {
        "spark.executor.instances": "0",
        "spark.executor.cores": "1",
        "spark.dynamicAllocation.enabled": "true",
        "spark.dynamicAllocation.maxExecutors": "1",
    }
    with elsewhere.session(CLUSTER | dynamic) as run:
        holders, found, warnings = run(fit_as_executors_arrive)
    assert holders == [1, 2]
    assert found == fingerprint(cluster(np.arange(200_000.0)[:, None], start=[[0], [1]], max_iterations=5))
    assert [warning.partition(":")[0] for warning in warnings] == ["Waiting for an executor"]


def test_a_library_that_the_executors_lack_is_one_line(parquet, tmp_path):
    (tmp_path / "numba.py").write_text("raise ModuleNotFoundError(\"No module named 'numba'\")")
    with (
        elsewhere.session({"spark.master": "local[2]", "spark.executorEnv.PYTHONPATH": f"{tmp_path}:{ROOT}"}) as run,
        pytest.raises(InputError, match=r"^The executors' Python has no module 'numba'\.[^\n]*$"),
    ):
        run(fit, parquet)
