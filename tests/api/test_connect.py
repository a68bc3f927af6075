import os
import shutil
import socket
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyspark
import pytest

from kmeans_spark import InputError, KMeans, KMeansModel
from kmeans_spark.api.model_format import TrainingTotals
from kmeans_spark.spark import frame_rows
from tests import elsewhere, reference
from tests.kmeans.fits import cluster, fingerprint
from tests.spark.queries import with_other_last_bits

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(pyspark.__version__ < "4", reason="pyspark 3.5 does not include the Connect server"),
]

POINTS = reference.blobs(3000, 4, 5, spread=3)


@pytest.fixture(scope="module")
def over_connect():
    assert find_spec("grpc"), "install the dev extra"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[2]),
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    with elsewhere.session(server) as on_server:
        on_server(version)
        with elsewhere.session({"spark.remote": f"sc://127.0.0.1:{port}"}) as run:
            yield run


def version(spark):
    return spark.version


def program(spark, path, saved):
    from pyspark.ml.functions import array_to_vector

    frame = spark.read.parquet(path).select(array_to_vector("features").alias("features"))
    model = KMeans(k=7, scale="standard", overlap=0.5, nearest=3, distanceCol="d").fit(frame)
    model.save(saved)
    model.write().overwrite().save(saved)
    rows = KMeansModel.load(saved).transform(frame).drop("features").collect()
    return (model.centroids.tobytes(), model.summary.trainingCost, sorted(map(tuple, rows)), type(spark).__module__)


def test_connect_gives_the_model_of_a_classic_session(spark, over_connect, tmp_path):
    path = reference.write_parquet(POINTS, tmp_path / "in", files=3)
    *remote, kind = over_connect(program, path, f"{tmp_path}/remote")
    assert "connect" in kind
    assert remote == list(program(spark, path, f"{tmp_path}/classic")[:3])
    assert KMeansModel.load(f"{tmp_path}/remote").centroids.tobytes() == remote[0]


def save_large_model(spark, saved):
    small = KMeans(k=1).fit(spark.sql("SELECT array_repeat(1D, 768) AS features")).contents
    centroids = np.random.default_rng(0).normal(size=(6000, 768))
    model = KMeansModel(replace(small, centroids=centroids, training=TrainingTotals(1, (0,) * 6000, 0.0, 1.0)))
    model.save(saved)
    return np.array_equal(KMeansModel.load(saved).centroids, centroids)


def test_a_model_of_several_files_is_saved_and_loaded_over_connect(over_connect, tmp_path):
    assert over_connect(save_large_model, f"{tmp_path}/model")
    assert len(list(tmp_path.glob("model/data/part-*"))) == 3


def report_on_fit(spark, path):
    return KMeans(k=3).fit(spark.read.parquet(path)).report().html()


def test_the_report_is_made_over_connect(over_connect, tmp_path):
    assert "3,000" in over_connect(report_on_fit, reference.write_parquet(POINTS, tmp_path))


def fit_infinity(spark):
    KMeans(inputCols=["x"]).fit(spark.sql("SELECT double('inf') AS x"))


def test_bad_input_over_connect_is_one_line(over_connect):
    with pytest.raises(InputError, match=r"^Column 'x' has the value Infinity[^\n]*$"):
        over_connect(fit_infinity)


def pipeline_on_documents(spark, saved):
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.feature import HashingTF

    texts = spark.createDataFrame([(text.split(),) for text in ("a b", "a b b", "a", "x y", "y")], ["words"])
    stages = [HashingTF(inputCol="words", outputCol="features"), KMeans(distanceMeasure="cosine")]
    Pipeline(stages=stages).fit(texts).save(saved)
    return [row.prediction for row in PipelineModel.load(saved).transform(texts).collect()]


def test_a_pipeline_of_sparse_vectors_is_saved_and_loaded_over_connect(over_connect, tmp_path):
    assert over_connect(pipeline_on_documents, f"{tmp_path}/pipeline") == [0, 0, 0, 1, 1]


def scratch_folders(spark):
    """The block folders of both executors: each task lingers, so that both get one."""

    def name_folder(batches):
        import pyarrow as pa

        time.sleep(0.3)
        return [pa.record_batch({"root": [os.environ["SPARK_LOCAL_DIRS"]]}) for _ in batches]

    roots = spark.range(4, numPartitions=4).mapInArrow(name_folder, "root string").collect()
    return {Path(row.root, "kmeans-spark") for row in roots}


def fit_counting_reads(spark, path, loses_blocks=False, is_noisy=False):
    """The result, how often the input's rows were read, and the files that are left."""
    folders, log, lost = scratch_folders(spark), Path(path).with_name("reads"), []
    log.write_text("")

    def counted(batches):
        for batch in batches:
            with log.open("a") as file:
                file.write("." * len(batch))
            yield batch

    def progress(step):
        if step.iteration == 2 and loses_blocks and not lost:
            lost.append(max(folders, key=lambda folder: len(list(folder.glob("*-*/*")))))
            shutil.rmtree(lost[0])

    frame = spark.read.parquet(path)
    frame = (with_other_last_bits(frame) if is_noisy else frame).mapInArrow(counted, frame.schema)
    estimator = KMeans(initialCentroids=POINTS[:6].tolist(), maxIter=5)
    clustering = estimator.fit_with(frame, progress=progress).summary.clustering
    return clustering, len(log.read_text()) / len(POINTS), [file for folder in folders for file in folder.glob("*-*")]


@pytest.fixture
def parquet(tmp_path):
    return reference.write_parquet(POINTS, tmp_path / "in", files=4)


@pytest.fixture(scope="module")
def expected():
    return cluster(POINTS, start=POINTS[:6], max_iterations=5)


@pytest.mark.parametrize(("loses_blocks", "max_reads"), [(False, 1.5), (True, 2.5)])
def test_passes_read_again_only_the_rows_that_were_lost(over_connect, parquet, expected, loses_blocks, max_reads):
    clustering, reads, left = over_connect(fit_counting_reads, parquet, loses_blocks)
    assert (fingerprint(clustering), left) == (fingerprint(expected), [])
    assert max_reads - 1 <= reads <= max_reads  # finding the width reads up to a partition


def test_a_query_whose_last_bits_differ_fits_and_survives_lost_blocks(over_connect, parquet, expected):
    clustering, _, left = over_connect(fit_counting_reads, parquet, True, True)
    np.testing.assert_allclose(clustering.centroids, expected.centroids, rtol=1e-12)
    assert left == []


def fit_with_no_disk(spark, path):
    for folder in (folders := scratch_folders(spark)):
        folder.rename(folder.with_name("aside"))
        folder.touch()  # no folder can be made in it
    few, frame_rows.FEW_TASKS = frame_rows.FEW_TASKS, 0
    try:
        return KMeans(initialCentroids=POINTS[:6].tolist(), maxIter=5).fit(spark.read.parquet(path)).summary.clustering
    finally:
        frame_rows.FEW_TASKS = few
        for folder in folders:
            folder.unlink()
            folder.with_name("aside").rename(folder)


def test_workers_with_no_disk_give_the_same_bits_through_a_shuffle(over_connect, parquet, expected):
    over_connect(fit_counting_reads, parquet)  # which makes the folders
    assert fingerprint(over_connect(fit_with_no_disk, parquet)) == fingerprint(expected)


def fit_and_label(spark, path, start):
    frame = spark.read.parquet(path)
    model = KMeans(initialCentroids=start, maxIter=2).fit(frame)
    labels = [row.prediction for row in model.transform(frame).select("prediction").collect()]
    return fingerprint(model.summary.clustering), np.bincount(labels).tolist()


def test_centroids_of_tens_of_megabytes_pass_in_fit_and_transform(over_connect, tmp_path):
    points = np.random.default_rng(0).normal(size=(1200, 4096)).astype(np.float32)
    start = points[:1000].astype(np.float64)  # 33 MB
    found, sizes = over_connect(fit_and_label, reference.write_parquet(points, tmp_path, files=2), start)
    assert (found, sizes) == (fingerprint(cluster(points, start=start, max_iterations=2)), found[1])
