"""A pipeline with our model goes through MLflow, as docs/library.md shows."""

from pathlib import Path

from pyspark.ml import Pipeline

from kmeans_spark import KMeans


def test_a_pipeline_is_logged_with_the_wheel_and_loaded_again(spark, tmp_path, monkeypatch):
    settings = {"DISABLE_TELEMETRY": "true", "ALLOW_FILE_STORE": "true", "DFS_TMP": str(tmp_path / "dfs")}
    for name, value in (settings | {"TRACKING_URI": (tmp_path / "runs").as_uri()}).items():
        monkeypatch.setenv(f"MLFLOW_{name}", value)
    import mlflow

    frame = spark.createDataFrame([(0.0, "a"), (1.0, "a"), (9.0, "b")], ["x", "kind"])
    pipeline = Pipeline(stages=[KMeans(k=2, inputCols=["x"], categoricalCols=["kind"])]).fit(frame)
    (wheel := tmp_path / "kmeans_spark-1.0.0-py3-none-any.whl").touch()
    with mlflow.start_run():
        logged = mlflow.spark.log_model(
            pipeline, "model", code_paths=[str(wheel)], pip_requirements=["pyspark", f"code/{wheel.name}"]
        )

    folder = Path(mlflow.artifacts.download_artifacts(logged.model_uri, dst_path=str(tmp_path / "copy")))
    assert (folder / (folder / "requirements.txt").read_text().splitlines()[-1]).is_file()
    loaded = mlflow.spark.load_model(logged.model_uri)
    assert [row.prediction for row in loaded.transform(frame).collect()] == [0, 0, 1]
