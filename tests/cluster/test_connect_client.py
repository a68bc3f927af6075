"""The library on a machine with only `pyspark-client`."""

import sys

import pandas as pd

from tests import reference
from tests.cluster.customers import FEATURES, OLD, best_centroids
from tests.cluster.processes import PARTS, PROJECT, SCRIPTS, Process, Submitter, is_listening


def test_the_library_needs_no_more_of_spark_than_its_client(inputs, tmp_path):
    options = ["--master", "local[2]", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    conf = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.sql.shuffle.partitions": "2"}
    with Submitter(tmp_path, options, conf).start(script="spark-internal") as server:
        server.wait_until(lambda: is_listening("127.0.0.1", 15002))
        command = [sys.executable, SCRIPTS / "connect_client.py", "sc://127.0.0.1:15002", inputs / "old", tmp_path]
        with Process(command, tmp_path / "client.log", PYTHONPATH=f"{PARTS}/client:{PROJECT}") as client:
            assert "refused: Column 'a' has the value Infinity" in client.finish()
    labelled = pd.read_parquet(tmp_path / "labelled").sort_values("id")
    assert labelled.prediction.tolist() == reference.labels(OLD[FEATURES], best_centroids(OLD)).tolist()
    assert "20,000" in (tmp_path / "report.html").read_text()
