"""Choosing how a DataFrame's rows reach the passes. This is the one place that knows about Spark Connect."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from pyspark.sql import DataFrame, SparkSession

from kmeans_spark.core.points import Points
from kmeans_spark.engine.feed import Feed
from kmeans_spark.engine.streamed import StreamedPoints
from kmeans_spark.engine.tasks import Reader


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


@contextmanager
def open_points(frame: DataFrame, read: Reader, feed: Feed | None) -> Iterator[Points]:
    """Nothing of the points is left behind afterwards."""
    spark = frame.sparkSession
    # Block files would put on disk, in the clear, what Spark has been told to encrypt.
    if is_connect(spark) or spark.sparkContext.getConf().get("spark.io.encryption.enabled", "").lower() == "true":
        yield StreamedPoints(frame, read)
    else:
        from kmeans_spark.engine.stored import StoredPoints

        with closing(StoredPoints(frame, read, feed)) as points:
            yield points
