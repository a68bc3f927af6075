"""Spark 3.5: with Iceberg, which has no runtime for our Spark 4, and on Java 8."""

import pandas as pd
import pytest

from tests.cluster.customers import FIT, NEW, OLD, best_centroids, check_fit, check_labels
from tests.cluster.processes import PARTS, SCRIPTS, Submitter, spark35


def test_the_deleted_rows_of_an_iceberg_table_are_neither_fitted_nor_labelled(inputs, tmp_path):
    catalog = {
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": f"{tmp_path}/lake",
    }
    options = ["--master", "local[2]", "--driver-class-path", f"{PARTS}/iceberg/*"]
    spark, table, kept = Submitter(tmp_path, options, catalog, **spark35()), "lake.shop.customers", OLD[OLD.id % 3 > 0]
    spark.run(inputs / "old", table, "id % 3 = 0", script=SCRIPTS / "iceberg_table.py")
    data_files = [file for file in tmp_path.glob("lake/shop/customers/data/*.parquet") if "deletes" not in file.name]
    assert len(pd.read_parquet(data_files)) == len(OLD)

    spark.run("fit", f"table:{table}", *FIT, "--output", "fitted")
    spark.run("predict", f"table:{table}", "--model", "fitted", "--output", "predicted")
    check_fit(tmp_path / "fitted", kept)
    check_labels(tmp_path / "predicted", kept, best_centroids(kept))


@pytest.mark.skipif(not (PARTS / "java8").exists(), reason="Java 8 comes from micromamba, which is not installed")
def test_java_8_reads_text_and_a_model_from_hdfs(hadoop, tmp_path):
    variables = spark35() | {"JAVA_HOME": PARTS / "java8", "HADOOP_CONF_DIR": hadoop.conf}
    spark = Submitter(tmp_path, ["--master", "local[2]"], **variables)
    assert "Java version 1.8" in spark.run("fit", "/in/new.csv", *FIT, "--output", "/java8/fitted")
    spark.run("predict", "/in/old", "--model", "/java8/fitted", "--output", "/java8/predicted")
    fitted, predicted = hadoop.fetch("/java8/fitted", "/java8/predicted")
    check_fit(fitted, NEW)
    check_labels(predicted, OLD, best_centroids(NEW))
