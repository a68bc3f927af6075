"""Cluster every night from Airflow 3. Needs apache-airflow-providers-apache-spark and `make bundle`."""

from datetime import UTC, datetime, timedelta

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

PROJECT = "/opt/kmeans-spark"

with DAG(
    dag_id="kmeans_nightly",
    schedule="0 2 * * *",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
):
    SparkSubmitOperator(
        task_id="fit",
        conn_id="spark_default",
        application=f"{PROJECT}/jobs/kmeans.py",
        application_args=["fit", "--config", f"{PROJECT}/jobs/nightly.toml"],
        name="kmeans-nightly",
        py_files=f"{PROJECT}/dist/kmeans_spark.zip",
        archives=f"{PROJECT}/dist/environment.tar.gz#environment",
        conf={
            "spark.pyspark.driver.python": f"{PROJECT}/.venv/bin/python",
            "spark.pyspark.python": "./environment/bin/python",
        },
        # A retry is the same command, so it resumes from the last checkpoint.
        retries=2,
        retry_delay=timedelta(minutes=5),
    )
