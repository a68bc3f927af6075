"""A second Spark session, of other settings, in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

_session = None


def _start(settings):
    from pyspark.sql import SparkSession

    global _session
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
    builder = SparkSession.builder
    for key, value in {**quiet, "spark.sql.shuffle.partitions": "2", **settings}.items():
        builder = builder.config(key, value)
    _session = builder.getOrCreate()


def _call(function, arguments):
    return function(_session, *arguments)


def _stop(spark):
    spark.stop()


@contextmanager
def session(settings):
    """Gives `run(function, *arguments)`, which calls `function(spark, *arguments)` there."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, initializer=_start, initargs=(settings,)) as pool:

        def run(function, *arguments):
            return pool.submit(_call, function, arguments).result(timeout=600)

        try:
            yield run
        finally:
            run(_stop)
