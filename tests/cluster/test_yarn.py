"""The bundle on YARN, with its input and output on HDFS."""

import sys

import pytest

from tests.cluster.customers import FIT, NEW, OLD, best_centroids, check_fit, check_labels
from tests.cluster.hadoop import HDFS
from tests.cluster.processes import KERNEL_CACHE, PARTS, SPARK_HOME, Submitter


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
