"""Every call to a private part of Spark. `tests/spark/test_internals.py` fails where one has changed."""

import importlib
import inspect
import os
import pickle
import re
import sys
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import unquote, urlsplit

from kmeans_spark.errors import input_error_in
from kmeans_spark.kernels.arrays import Floats

if TYPE_CHECKING:
    from pyspark.ml.clustering import KMeansModel

_KNOWN_PLANS = ("3.", "4.")  # versions whose query plans we can read; others go without the short cut
_UNCACHE_SECONDS = 10.0
_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_ERROR_CONVERTERS = ("pyspark.errors.exceptions.captured", "pyspark.sql.connect.client.core")
_RANGE = re.compile(r"path: (\S+), range: (\d+)-(\d+), partition values: ")


def jvm_of(spark: Any) -> Any:
    """The py4j view of the driver's JVM."""
    return spark.sparkContext._jvm


def launch_jvm(conf: Any = None, popen_kwargs: dict[str, Any] | None = None) -> Any:
    """Start the driver's JVM, or join the one that `spark-submit` started. Returns its gateway."""
    from pyspark import java_gateway

    launch: Callable[..., Any] = java_gateway.launch_gateway
    return launch(conf, popen_kwargs)


def launched_conf(gateway: Any) -> Any:
    """A `SparkConf` with the settings that the JVM was started with."""
    from pyspark import SparkConf

    return SparkConf(_jvm=gateway.jvm)


def stop_at_once(context: Any) -> None:
    """Stop Spark, without waiting up to a second for its server of accumulators to notice."""
    server, context._accumulatorServer = context._accumulatorServer, None
    try:
        context.stop()
    finally:
        if server is not None:
            if isinstance(server.server_address, str):  # a Unix socket
                Path(server.server_address).unlink(missing_ok=True)
            threading.Thread(target=server.shutdown, daemon=True).start()


def import_worker() -> None:
    """Import what each of Spark's Python workers would."""
    importlib.import_module("pyspark.worker")


@cache
def end_worker_quietly() -> None:
    """Have this worker just exit when Spark closes its socket between two tasks.

    It would take that for an error, fail to report it over the closed socket, and print a BrokenPipeError.
    """
    worker: Any = sys.modules.get("pyspark.worker")
    if serve_task := getattr(worker, "main", None):

        def main(requests: BufferedReader, replies: BinaryIO) -> None:
            if not requests.peek(1):
                os._exit(0)
            serve_task(requests, replies)

        worker.main = main  # Spark looks it up for every task


def serve_workers() -> None:
    """Be the parent that Spark forks its Python workers from."""
    importlib.import_module("pyspark.daemon").manager()


def hadoop_configuration(spark: Any) -> Any:
    """The JVM's `org.apache.hadoop.conf.Configuration`, with what `spark.conf.set` has added, such as credentials."""
    return spark._jsparkSession.sessionState().newHadoopConf()


def min_split_bytes(spark: Any) -> int:
    """A file shorter than this is never split between tasks."""
    settings = spark._jsparkSession.sessionState().conf()
    return int(min(settings.filesMaxPartitionBytes(), settings.filesOpenCostInBytes()))


def max_split_bytes(spark: Any) -> int:
    """The most that one task reads of files that can be split."""
    return int(spark._jsparkSession.sessionState().conf().filesMaxPartitionBytes())


def arrow_type(data_type: Any) -> Any:
    """The Arrow type of a Spark type. Later versions ask for the zone of timestamps."""
    from pyspark.sql.pandas.types import to_arrow_type

    convert: Callable[..., Any] = to_arrow_type
    return convert(data_type, **{"timezone": "UTC"} if "timezone" in inspect.signature(convert).parameters else {})


def is_local(context: Any) -> bool:
    """Whether all tasks run in one executor, and so see one disk."""
    return bool(context._jsc.sc().isLocal())


def executor_count(context: Any) -> int:
    """The executors that have registered so far."""
    return int(context._jsc.sc().getExecutorIds().size())


def uncache_partitions(rdd: Any, partitions: Collection[int]) -> None:
    """Drop these partitions of a cached RDD, so that the next task to need one computes and caches it."""
    package = rdd.context._jvm.org.apache.spark
    # The usual way is through SparkEnv, which py4j cannot inspect: a class that it names is not shipped.
    field = package.scheduler.DAGScheduler._java_lang_class.getDeclaredField("blockManagerMaster")
    field.setAccessible(True)
    master = field.get(rdd.context._jsc.sc().dagScheduler())
    blocks = [package.storage.RDDBlockId(rdd.id(), partition) for partition in partitions]
    for block in blocks:
        master.removeBlock(block)
    deadline = time.monotonic() + _UNCACHE_SECONDS
    for block in blocks:  # executors drop them in their own time
        while master.contains(block) and time.monotonic() < deadline:
            time.sleep(0.01)


def fit_to_broadcast(context: Any, value: Any) -> Any:
    """Under I/O encryption Spark cannot broadcast a large NumPy array, so the value goes as bytes."""
    return _Pickled(pickle.dumps(value, 5)) if context._encryption_enabled else value


@dataclass(frozen=True)
class _Pickled:
    """Unpickles to the value itself."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def broadcast_bytes(variable: Any) -> int:
    """The size of a broadcast variable, pickled."""
    return Path(variable._path).stat().st_size


def mllib_model(spark: Any, centroids: Floats, distance: str, cost: float) -> "KMeansModel":
    """MLlib's model with these (k, d) centroids. It has no public constructor."""
    from pyspark.ml.clustering import KMeansModel
    from pyspark.mllib.common import _py2java
    from pyspark.mllib.linalg import DenseVector

    context, package = spark.sparkContext, jvm_of(spark).org.apache.spark
    vectors = context._gateway.new_array(package.mllib.linalg.Vector, len(centroids))
    for cluster, centroid in enumerate(centroids):
        vectors[cluster] = _py2java(context, DenseVector(centroid))
    inner = package.mllib.clustering.KMeansModel(vectors, distance, cost, 0)
    return KMeansModel(package.ml.clustering.KMeansModel(KMeansModel._randomUID(), inner))


def with_params_in_jvm(model: "KMeansModel") -> "KMeansModel":
    """The model, once its JVM half has the parameters that were set in Python."""
    model._transfer_params_to_java()
    return model


def local_parquet_scan(frame: Any) -> tuple[list[str], list[tuple[str, int, int]]] | None:
    """If the frame only picks columns from local Parquet files: those columns, and the byte ranges that it reads.

    The ranges are those of the scan's own tasks. `inputFiles()` also lists files that a scan passes over.
    """
    if not frame.sparkSession.version.startswith(_KNOWN_PLANS):
        return None
    plan = frame._jdf.queryExecution().sparkPlan()
    scan = plan.child() if _class_of(plan) == "ProjectExec" else plan
    if _class_of(scan) != "FileSourceScanExec" or scan.partitionFilters().nonEmpty():
        return None
    if scan.relation().fileFormat().getClass().getName() != _PARQUET:
        return None
    columns, outputs = [], plan.output() if scan is plan else plan.projectList()
    for at in range(outputs.size()):
        output = outputs.apply(at)
        column = output.child() if output.nodeName() == "Alias" else output
        if column.nodeName() != "AttributeReference":
            return None
        columns.append(column.name())
    if set(columns) - set(scan.requiredSchema().fieldNames()):
        return None
    ranges = []
    for partition in scan.inputRDD().partitions():
        files = partition.files()
        # One string for the task spares thousands of calls to the JVM.
        found = _RANGE.findall(jvm_of(frame.sparkSession).scala.runtime.ScalaRunTime.stringOf(files))
        if len(found) != len(files) or not all(uri.startswith("file:") for uri, _, _ in found):
            return None
        ranges += [(unquote(urlsplit(uri).path), int(start), int(end)) for uri, start, end in found]
    return columns, ranges


def raise_input_errors_from_actions() -> None:
    """From now on, an action that fails on an InputError in a task raises that error. Other failures stay Spark's.

    A lazy DataFrame fails in the caller's own `collect` or `write`, where no `try` of ours can stand.
    """
    for name in _ERROR_CONVERTERS:
        module: Any = sys.modules.get(name)  # a classic session loads the first, and Connect the second
        if hasattr(module, "convert_exception") and not isinstance(module.convert_exception, _InputErrorsFirst):
            module.convert_exception = _InputErrorsFirst(module.convert_exception)


@dataclass(frozen=True)
class _InputErrorsFirst:
    convert: Callable[..., Exception]

    def __call__(self, *failure: Any, **details: Any) -> Exception:
        converted = self.convert(*failure, **details)
        return input_error_in(converted) or converted


def _class_of(java_object: Any) -> str:
    return str(java_object.getClass().getSimpleName())
