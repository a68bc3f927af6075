"""Whole processes, from file to labelled file: python -m benchmarks.jobs [ROW ...] [--peers mllib,sklearn]

Each side reads, fits with its defaults, and writes every row with its label. Then each labels the same rows with
the model that it saved. Every process is timed once, from its start to its exit.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.dataset

import kmeans_spark
from benchmarks.harness import await_archive, heading, print_machine, row, timed
from benchmarks.workloads import WORKLOADS, Workload
from kmeans_spark.cli.class_archive import archive_folder

PEERS = {"mllib": "MLlib", "sklearn": "scikit-learn"}
# By row: the workload, and how it is stored.
INPUTS = {
    "plain": (Workload("plain", 3_000_000, 20, 30, plain=True), Workload.parquet),
    "tall": (WORKLOADS["tall"], Workload.parquet),
    "mid": (WORKLOADS["mid"], Workload.parquet),
    "csv": (Workload("columns", 50_000, 500, 10, files=1), Workload.csv),
    "files": (Workload("files", 100_000, 8, 10, files=5000), Workload.csv),
}
_SMALL = Workload("small", 200_000, 20, 30, plain=True)
# One thread a task is Spark's advice for MLlib's native BLAS.
_FOR_SPARK = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "OPENBLAS_NUM_THREADS": "1"}


def run(command, environment=None):
    """The seconds that a process takes, and what it prints."""
    os.sync()  # the last one's files are not this one's to write
    words, environment = list(map(str, command)), os.environ | (environment or {})
    seconds, done = timed(lambda: subprocess.run(words, env=environment, capture_output=True, text=True, check=False))
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return seconds, done.stdout


def script(name, *arguments):
    command = [sys.executable, Path(__file__).with_name("scripts") / f"{name}.py", *arguments]
    return run(command, None if name.startswith("sklearn") else _FOR_SPARK)


def check_rows(path, workload):
    assert pyarrow.dataset.dataset(path).count_rows() == workload.rows, f"{path} lacks rows"


def ours(source, workload, folder):
    """The seconds of `fit` and of `predict`."""
    fit, _ = run(["kmeans-spark", "fit", source, "-k", workload.k, "--output", folder / "fit"])
    predict, _ = run(["kmeans-spark", "predict", source, "--model", folder / "fit", "--output", folder / "predict"])
    for command in ("fit", "predict"):
        check_rows(folder / command / "assignments", workload)
    return fit, predict


def theirs(peer, source, workload, folder):
    """The same for a peer's script, less what it prints as the time that saving its model took."""
    seconds = []
    for output, k in ((folder / "fit", [workload.k]), (folder / "predict", [])):
        whole, saving = script(f"{peer}_job", source, output, folder / "model", *k)
        check_rows(output, workload)
        seconds.append(whole - float(saving or 0))
    return seconds


def in_scratch(function, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        return function(*arguments, Path(folder))


def copy(source, folder):
    return timed(lambda: shutil.copytree(source, folder / "copy"))[0]


def compare(names, peers):
    columns = [column for peer in peers for column in (f"{PEERS[peer]}, s", "ratio")]
    heading("Whole processes", "", "", "ours, s", *columns, "a copy of the input, s")
    for name in names:
        workload, stored = INPUTS[name]
        source = stored(workload)
        copying = in_scratch(copy, source)  # which also brings the input into the page cache, for every side
        mine = in_scratch(ours, source, workload)
        others = [in_scratch(theirs, peer, source, workload) for peer in peers]
        for at, command in enumerate(("fit", "predict")):
            cells = [cell for seconds in others for cell in (seconds[at], seconds[at] / mine[at])]
            row(name, command, mine[at], *cells, copying)


def floors():
    heading("Floors", "an empty Spark job, s", "kmeans-spark demo, s")
    row(script("empty_job")[0], run(["kmeans-spark", "demo"])[0])


def first_runs(source, workload, precompiles, folder):
    """The seconds of precompiling and of three fits, with a copy of the package and nothing of ours in the cache."""
    package = Path(kmeans_spark.__file__).parent
    shutil.copytree(package, folder / "code" / package.name, ignore=shutil.ignore_patterns("compiled"))
    fresh = {"PYTHONPATH": str(folder / "code"), "XDG_CACHE_HOME": str(folder / "cache"), "NUMBA_CACHE_DIR": ""}
    precompiling = ""
    if precompiles:
        precompiling = run([sys.executable, "-P", "-m", "kmeans_spark.precompile"], fresh)[0]
        fresh["XDG_CACHE_HOME"] = os.devnull  # as where there is no home
    command = ["kmeans-spark", "fit", source, "-k", workload.k, "--output"]
    first, second = (run([*command, folder / output], fresh)[0] for output in ("first", "second"))
    await_archive(folder / "cache/kmeans-spark/java")
    return precompiling, first, second, run([*command, folder / "third"], fresh)[0]


def fresh_machine():
    heading("A fresh machine, on plain", "", "precompiling, s", "first run, s", "second, s", "third, s")
    workload, stored = INPUTS["plain"]
    for title, precompiles in {"as pip installs it": False, "precompiled, with no home": True}.items():
        row(title, *in_scratch(first_runs, stored(workload), workload, precompiles))


def main():
    others = {"floors": floors, "fresh": fresh_machine}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(INPUTS | others)}; default: all")
    parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s; may be empty")
    arguments = parser.parse_args()
    rows, peers = arguments.rows or [*INPUTS, *others], list(filter(None, arguments.peers.split(",")))
    if unknown := {*rows} - {*INPUTS, *others} | {*peers} - {*PEERS}:
        parser.error(f"no such row or peer: {', '.join(unknown)}")
    print_machine()
    for _ in range(2):  # only the row `fresh` is of a machine's first runs
        in_scratch(ours, _SMALL.parquet(), _SMALL)
    await_archive(archive_folder())
    if inputs := [name for name in rows if name in INPUTS]:
        compare(inputs, peers)
    for name, measure in others.items():
        if name in rows:
            measure()


if __name__ == "__main__":
    main()
