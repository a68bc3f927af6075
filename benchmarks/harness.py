"""What every benchmark shares: a session, a stopwatch, one cost function, and tables."""

import os
import platform
import sys
import time
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession

CORES = os.cpu_count()


def start_spark(master=None, tuned=True, **settings):
    """Both sides of a comparison share this session. `tuned` sets what the command line does."""
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    # Spark's advice for MLlib's native BLAS: one thread a task. This process has its own threads already.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    builder = SparkSession.builder.master(master or f"local[{CORES}]")
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", **settings}
    if tuned:
        settings = {"spark.driver.memory": "10g", "spark.python.unix.domain.socket.enabled": "true", **settings}
    spark = builder.config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    del os.environ["OPENBLAS_NUM_THREADS"]
    return spark


def timed(action, repeats=1):
    """The median of the seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)), result


def await_archive(folder):
    """A machine's second fit leaves a process behind, which makes the archive of Spark's classes."""
    deadline = time.monotonic() + 600
    while folder and any(folder.glob("*.classes")) and time.monotonic() < deadline:
        time.sleep(0.5)


def cost_of(points, centroids, search_type=np.float64):
    """Every side's centroids are costed by this one function, in float64, with none of our code.

    `search_type` is for finding the nearest centroid. float32 halves the time, and is enough for embeddings.
    """
    centre = points[:10_000].mean(axis=0, dtype=np.float64)
    centroids = np.asarray(centroids, np.float64) - centre
    factors, norms = (-2 * centroids.T).astype(search_type), (centroids**2).sum(axis=1).astype(search_type)
    total, size = 0.0, min(8192, (1 << 25) // len(centroids))
    for start in range(0, len(points), size):
        chunk = points[start : start + size] - centre
        scores = chunk.astype(search_type) @ factors
        scores += norms
        total += ((chunk - centroids[scores.argmin(axis=1)]) ** 2).sum()
    return float(total)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def print_machine(spark=None):
    info = Path("/proc/cpuinfo")
    models = (
        [line.partition(":")[2].strip() for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    versions = f", Spark {spark.version}" if spark else ""
    print(f"{models[0] if models else platform.machine()}, {CORES} cores, Python {platform.python_version()}{versions}")


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    shown = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(shown) + " |", flush=True)
