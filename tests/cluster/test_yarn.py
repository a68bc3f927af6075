"""The bundle on YARN, with its input and output on HDFS."""

import json
import sys

import numpy as np
import pytest

from tests import reference
from tests.cluster.customers import FIT, NEW, OLD, best_centroids, check_fit, check_labels
from tests.cluster.hadoop import HDFS
from tests.cluster.processes import KERNEL_CACHE, PARTS, SCRIPTS, SPARK_HOME, Submitter


@pytest.fixture(scope="module")
def node_manager(hadoop):
    with hadoop.yarn() as started:
        yield started


@pytest.fixture(scope="module")
def bundle(hadoop):
    """The options of docs/cluster.md. YARN unpacks an archive that all may read once, and not again for each job."""
    hadoop.shell("-put", PARTS / "bundle/environment.tar.gz", "/")
    return ["--py-files", PARTS / "bundle/kmeans_spark.zip", "--archives", f"{HDFS}/environment.tar.gz#environment"]


@pytest.fixture
def on_yarn(hadoop, node_manager, tmp_path):
    def submitter(*options, **variables):
        conf = {"spark.yarn.jars": f"local:{SPARK_HOME}/jars/*", "spark.yarn.appMasterEnv.XDG_CACHE_HOME": KERNEL_CACHE}
        return Submitter(tmp_path, ["--master", "yarn", *options], conf, HADOOP_CONF_DIR=hadoop.conf, **variables)

    return submitter


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_fit_and_predict(hadoop, on_yarn, bundle, mode):
    pythons = {  # the containers' has only what the bundle brings
        "PYSPARK_PYTHON": "./environment/bin/python",
        "PYSPARK_DRIVER_PYTHON": sys.executable if mode == "client" else None,
    }
    yarn = on_yarn("--deploy-mode", mode, *bundle, PYTHONPATH=None, **pythons)
    yarn.run("fit", "/in/old", *FIT, "--output", f"/{mode}/fitted")
    yarn.run("predict", "/in/new.csv", "--model", f"/{mode}/fitted", "--output", f"/{mode}/predicted")
    fitted, predicted = hadoop.fetch(f"/{mode}/fitted", f"/{mode}/predicted")
    check_fit(fitted, OLD)
    check_labels(predicted, NEW, best_centroids(OLD))
    assert (fitted / "report.html").stat().st_size > 100_000


def test_one_executor_fits_five_times_the_memory_of_its_container(hadoop, node_manager, on_yarn, tmp_path):
    heap_mib, overhead_mib = 512, 768
    # Whole numbers make a small file. Each task holds every distinct row, and passes a sample of them through its heap.
    points = np.tile(reference.blobs(1 << 13, 256, clusters=3).round(), (4, 1))  # 64 MiB
    copies = 5 * (heap_mib + overhead_mib) * 2**20 // points.nbytes
    reference.write_parquet(points, tmp_path / "large", row_group_size=1 << 13)
    for copy in range(1, copies):
        (tmp_path / f"large/part-{copy}.parquet").hardlink_to(tmp_path / "large/part-0.parquet")
    hadoop.shell("-put", tmp_path / "large", "/large")
    conf = {
        "spark.executor.instances": "1",
        "spark.executor.memory": f"{heap_mib}m",
        "spark.executor.memoryOverhead": f"{overhead_mib}m",
        "spark.executor.extraJavaOptions": "",  # this job is long enough to gain from Java's best compiler
        "spark.executor.maxNumFailures": "1",
    }
    on_yarn().run("/large", 3, tmp_path / "result.json", script=SCRIPTS / "fit_vectors.py", conf=conf)

    assert "Physical memory check enabled: true" in node_manager.output
    assert "beyond the 'PHYSICAL' memory limit" not in node_manager.output
    result = json.loads((tmp_path / "result.json").read_text())
    np.testing.assert_allclose(result["centroids"], reference.lloyd(points, result["centroids"])[0], atol=1e-9)
    assert result["sizes"] == (copies * np.bincount(reference.labels(points, result["centroids"]))).tolist()
