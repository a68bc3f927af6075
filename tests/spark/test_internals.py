"""Each private part of Spark that we call. A failure here means that spark/internals.py must follow Spark."""

import gc
import subprocess
import sys
import weakref
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kmeans_spark.spark import internals
from kmeans_spark.spark.rdd_dataset import broadcast
from kmeans_spark.spark.worker import run_task


def test_the_context_tells_where_it_runs(spark):
    assert (internals.is_local(spark.sparkContext), internals.executor_count(spark.sparkContext)) == (True, 0)


def test_the_jvm_and_its_settings_can_be_reached(spark):
    assert internals.jvm_of(spark).java.lang.Integer.parseInt("7") == 7
    assert internals.hadoop_configuration(spark).get("fs.defaultFS") == "file:///"
    assert internals.min_split_bytes(spark) == 4 << 20


def test_a_broadcast_has_a_size(spark):
    with broadcast(spark.sparkContext, bytes(5000)) as variable:
        assert 5000 < internals.broadcast_bytes(variable) < 5100


def test_a_plan_shows_the_bytes_that_it_reads(spark, tmp_path):
    pq.write_table(pa.table({"x": [1.0], "y": [2.0]}), file := tmp_path / "a.parquet")
    scan = internals.local_parquet_scan(spark.read.parquet(str(file)).select("y"))
    assert scan == (["y"], [(str(file), 0, file.stat().st_size)])


def test_an_mllib_model_can_be_built(spark):
    model = internals.mllib_model(spark, np.array([[1.0], [2]]), "euclidean", 0.0)
    model._set(predictionCol="c")
    assert internals.with_params_in_jvm(model)._java_obj.getPredictionCol() == "c"
    assert np.ravel(model.clusterCenters()).tolist() == [1, 2]


def test_a_task_spares_its_worker_one_collection_and_no_more():
    def cycle():
        pass

    cycle.itself, alive = cycle, weakref.ref(cycle)
    run_task((None, None), [])
    del cycle
    gc.collect()
    assert (alive() is not None, gc.get_freeze_count()) == (True, 0)
    gc.collect()
    assert alive() is None


def test_a_partition_can_be_dropped_from_the_cache(spark):
    drawn = spark.sparkContext.parallelize([0, 1], 2).map(lambda _: uuid4().hex).cache()
    before = drawn.collect()
    internals.uncache_partitions(drawn, {1})
    after = drawn.collect()
    assert (after[0] == before[0], after[1] == before[1], drawn.collect()) == (True, False, after)
    drawn.unpersist()


FIT_AND_LET_THE_WORKERS_GO = """
import time
from pyspark.sql import SparkSession
from kmeans_spark import KMeans

settings = {"spark.ui.enabled": "false", "spark.python.unix.domain.socket.enabled": "true"}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
KMeans(k=2, inputCols=["id"], initMode="random", maxIter=1).fit(spark.range(9000))
spark.stop()
time.sleep(1)
"""


@pytest.mark.slow
def test_workers_end_without_a_traceback():
    done = subprocess.run(
        [sys.executable, "-c", FIT_AND_LET_THE_WORKERS_GO], capture_output=True, text=True, check=True
    )
    assert "Traceback" not in done.stderr
