"""What a cluster has to offer: how many tasks to give it, and waiting for its executors."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyspark import SparkContext

from kmeans_spark.spark import internals

_PATIENCE = 30.0  # seconds after the application starts
_QUIET = 1.0  # seconds with no new executor
_SILENT_SECONDS = 15
_BYTES_PER_TASK = 1 << 27  # of Parquet, as Spark's own reader has it
_FIRST_EXECUTORS = ("executor.instances", "dynamicAllocation.initialExecutors", "dynamicAllocation.minExecutors")

_reporting = threading.Lock()


def can_grow(context: SparkContext) -> bool:
    """Whether Spark asks for more executors when tasks are waiting."""
    is_dynamic = context.getConf().get("spark.dynamicAllocation.enabled", "false").lower() == "true"
    return is_dynamic and not internals.is_local(context)


def task_count(context: SparkContext, size: int) -> int:
    """For `size` bytes of input. Each task has a fixed price, so one per core, or more where they bring cores."""
    cores = context.defaultParallelism
    return cores * (size // (cores * _BYTES_PER_TASK) + 1 if can_grow(context) else 1)


def await_executors(context: SparkContext) -> None:
    """Blocks stay where they are loaded, so an executor that comes a moment late would have nothing to do."""
    names = _FIRST_EXECUTORS if can_grow(context) else _FIRST_EXECUTORS[:1]
    promised = max(int(context.getConf().get(f"spark.{name}") or 0) for name in names)
    known, since = 0, time.time()
    while time.time() < context.startTime / 1000 + _PATIENCE and (promised or not can_grow(context)):
        if (present := internals.executor_count(context)) != known:
            known, since = present, time.time()
        if known and (known >= promised if promised else time.time() > since + _QUIET):
            return
        time.sleep(0.05)


@contextmanager
def reporting_waits(context: SparkContext, seconds: int = _SILENT_SECONDS) -> Iterator[None]:
    """Log a warning each time that the job has been without executors for `seconds`."""
    if internals.is_local(context) or not _reporting.acquire(blocking=False):
        yield
        return
    done = threading.Event()
    threading.Thread(target=_report_waits, args=(context, seconds, done), daemon=True).start()
    try:
        yield
    finally:
        done.set()
        _reporting.release()


def _report_waits(context: SparkContext, seconds: int, done: threading.Event) -> None:
    waited = 0
    with suppress(Exception):  # Spark may stop at any moment
        settings = context.getConf()
        cores, memory = settings.get("spark.executor.cores", "1"), settings.get("spark.executor.memory", "1g")
        while not done.wait(1):
            needs_some = not can_grow(context) or context.statusTracker().getActiveJobsIds()
            waited = waited + 1 if needs_some and not internals.executor_count(context) else 0
            if waited == seconds:
                logging.getLogger("kmeans_spark").warning(
                    f"Waiting for an executor: the cluster has started none in {seconds} seconds. Check that a worker "
                    f"or the queue has room for spark.executor.memory={memory} and spark.executor.cores={cores}."
                )
