"""The SparkSession of one command: the caller's, the submitter's, or one that we start."""

from __future__ import annotations

import gc
import os
import re
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kmeans_spark.cli import warming
from kmeans_spark.cli.arguments import Arguments, is_secret
from kmeans_spark.cli.class_archive import ClassArchive
from kmeans_spark.cli.java import java_problem
from kmeans_spark.cli.tuning import local_settings
from kmeans_spark.machine import memory_bytes

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

_LOOPBACK = "127.0.0.1"
_MIB = 1 << 20
_INSTALL_SPARK = (
    "Spark is not installed: run pip install 'pyspark>=3.5' (or install this package with its [spark] "
    "extra), or start the job with your cluster's spark-submit"
)


class SetupError(Exception):
    """Spark cannot start on this machine. The message is one line."""


def is_submitted() -> bool:
    """Whether spark-submit started this process, and so its JVM too."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


@contextmanager
def spark_session(arguments: Arguments, meanwhile: Callable[[], object]) -> Iterator[SparkSession]:
    """The active session, or a new one that ends with the block. `meanwhile` is called while the JVM starts."""
    try:
        from pyspark.sql import SparkSession
    except ModuleNotFoundError as failure:
        if failure.name not in ("pyspark", "py4j"):
            raise
        raise SetupError(_INSTALL_SPARK) from None
    from kmeans_spark.spark.cluster import reporting_waits

    active = SparkSession.getActiveSession()
    if active is not None:
        yield active
        return
    if not arguments.verbose:
        warnings.filterwarnings("ignore", module="pyspark")
    archive = ClassArchive(arguments)
    with ExitStack() as cleanup:
        with ThreadPoolExecutor(1) as background:
            launched = background.submit(_gateway, arguments, archive)
            meanwhile()
            if arguments.command != "predict":
                from kmeans_spark.precompile import compiling_beside

                cleanup.enter_context(compiling_beside())
            warming.load_libraries()
            gc.freeze()  # collecting among the libraries' objects would add half a second to the exit
        gateway = launched.result()
        java_property = gateway.jvm.java.lang.System.getProperty
        cleanup.enter_context(archive.made_afterwards(java_property("java.home"), java_property("java.class.path")))
        context = cleanup.enter_context(_spark_context(gateway, arguments))
        if str(context.master).startswith("local"):
            threading.Thread(target=_start_workers, args=(context,), daemon=True).start()
        cleanup.enter_context(reporting_waits(context))
        yield SparkSession(context)


@contextmanager
def _spark_context(gateway: Any, arguments: Arguments) -> Iterator[SparkContext]:
    from pyspark import SparkContext

    from kmeans_spark.spark.internals import launched_conf, stop_at_once

    conf = launched_conf(gateway).setAll(list(arguments.spark_settings.items()))
    for name, value in _defaults(conf.get("spark.master") or "local[*]", arguments, gateway.jvm).items():
        conf.setIfMissing(name, value)
    try:
        context = SparkContext(conf=conf, gateway=gateway)
    except Exception as failure:
        raise SetupError(f"Spark did not start: {root_cause(failure)}") from failure
    try:
        yield context
    finally:
        with suppress(Exception):  # the JVM may be what failed
            stop_at_once(context)


def root_cause(failure: BaseException) -> str:
    """One line of a failure. Spark wraps a task's error in several others, and the innermost says most."""
    text = str(failure).strip()
    causes = re.findall(r"^(?:Caused by: |: |)((?:\w+\.)*\w*(?:Error|Exception): .+)", text, re.MULTILINE)
    return str(causes[-1]) if causes else text.partition("\n")[0] or type(failure).__name__


def _defaults(master: str, arguments: Arguments, jvm: Any) -> dict[str, str]:
    settings = {
        "spark.app.name": f"kmeans-spark {arguments.command}",
        "spark.driver.maxResultSize": "0",  # a fit checks for itself that its sums fit the driver
        # Without these two, DataFrames and RDDs each start Python workers of their own.
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.executorEnv.SPARK_SIMPLIFIED_TRACEBACK": "1",
        "spark.log.level": "INFO" if arguments.verbose else "OFF",
    }
    if sys.platform != "win32" and master != "yarn":  # YARN's folder names are too long for a socket
        settings["spark.python.unix.domain.socket.enabled"] = "true"
    if arguments.input.startswith("table:") and _has_metastore(jvm):
        settings["spark.sql.catalogImplementation"] = "hive"
    if master.startswith("local"):
        settings |= {"spark.driver.host": _LOOPBACK, "spark.driver.bindAddress": _LOOPBACK, "spark.ui.enabled": "false"}
    return settings


def _start_workers(context: Any) -> None:
    """On a second core, while the first loads Spark SQL."""
    with suppress(Exception):  # the first real job reports what is wrong
        context.parallelize([], 1).count()


def _has_metastore(jvm: Any) -> bool:
    """Turning Hive on where there is none would leave an empty metastore in the working folder."""
    loader = jvm.java.lang.Thread.currentThread().getContextClassLoader()
    return loader.getResource("hive-site.xml") is not None or Path("metastore_db").is_dir()


def _gateway(arguments: Arguments, archive: ClassArchive) -> Any:
    from pyspark import SparkConf

    from kmeans_spark.spark.internals import launch_jvm

    if is_submitted():
        return launch_jvm()
    master = arguments.master or "local[*]"
    if master.startswith("local"):
        os.environ["SPARK_LOCAL_IP"] = _LOOPBACK
        os.environ["PYSPARK_PYTHON"] = sys.executable
    # Spark's scripts look for their home with this interpreter, and executors need the driver's version.
    os.environ["PYSPARK_DRIVER_PYTHON"] = sys.executable
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    conf = SparkConf(loadDefaults=False).setMaster(master)
    conf.set("spark.ui.showConsoleProgress", "false")  # the launcher would turn it on, as for a shell
    conf.set("spark.driver.memory", os.environ.get("SPARK_DRIVER_MEMORY") or f"{_driver_heap_mib()}m")
    if re.fullmatch(r"local(\[.*\])?", master):
        if sys.platform == "linux":  # macOS cannot safely fork once such libraries are loaded
            conf.set("spark.python.daemon.module", warming.__name__)
        conf.setAll(list(local_settings(arguments, archive.java_option()).items()))
    # These go on the JVM's command line, which every user can read. The rest follow once it runs.
    conf.setAll([(name, value) for name, value in arguments.spark_settings.items() if not is_secret(name)])
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        chatter = _log_pipe(arguments) if arguments.verbose else log
        try:
            return launch_jvm(conf, popen_kwargs={"stdout": chatter, "stderr": chatter})
        except Exception as failure:
            log.seek(0)
            said = [line.strip() for line in log if line.strip() and not line.startswith(("\t", "WARNING"))]
            reason = java_problem() or f"Spark did not start: {' '.join(said[:2]) or root_cause(failure)}"
            raise SetupError(reason) from failure


def _log_pipe(arguments: Arguments) -> int:
    """A file descriptor whose lines go on to standard error. Spark's log quotes names, paths and settings."""
    read_end, write_end = os.pipe()

    def relay() -> None:
        with os.fdopen(read_end, encoding="utf-8", errors="replace", newline="\n") as lines:
            for line in lines:
                # A daemon thread that holds the lock of sys.stderr would make Python's exit fail.
                os.write(2, f"{arguments.log_line(line)}\n".encode())

    threading.Thread(target=relay, daemon=True).start()
    return write_end


def _driver_heap_mib() -> int:
    """A quarter of the memory: the points live outside the JVM, in files that Python workers map."""
    return min(max((memory_bytes() or 0) // 4 // _MIB, 1024), 31 * 1024)
