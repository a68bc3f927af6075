"""Fits, saves, loads and labels over Spark Connect, where Spark's client is all there is of Spark."""

import sys

sys.modules["py4j"] = None  # the client does not bring it


def main(server, source, folder):
    from pyspark.sql import SparkSession
    from pyspark.util import is_remote_only

    from kmeans_spark import InputError, KMeans, KMeansModel

    assert is_remote_only()
    spark = SparkSession.builder.remote(server).getOrCreate()
    rows = spark.read.parquet(source)
    fitted = KMeans(k=4, inputCols=["a", "b", "c", "d"], tol=0).fit(rows)
    fitted.save(f"{folder}/model")
    fitted.report().save(f"{folder}/report.html")
    model = KMeansModel.load(f"{folder}/model")
    model.transform(rows).write.parquet(f"{folder}/labelled")
    try:
        model.transform(rows.selectExpr("double('inf') AS a", "b", "c", "d")).collect()
    except InputError as error:
        print("refused:", error)


main(*sys.argv[1:])
