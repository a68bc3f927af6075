"""What the report adds to a large fit, as a whole process: python -m benchmarks.report"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import heading, print_machine, row, timed
from benchmarks.workloads import WORKLOADS


def with_names(source, folder):
    """Rows that have names are fetched for the page, where the fit's sample would otherwise do."""
    folder.mkdir()
    for number, file in enumerate(sorted(Path(source).glob("*.parquet"))):
        table = pq.read_table(file)
        table = table.append_column("id", [np.arange(len(table)) + number * len(table)])
        pq.write_table(table, folder / file.name, use_dictionary=False)
    return folder


def measure(source, k, output):
    """What is added is taken from the one phase that differs, as whole runs vary by more than that."""

    def run(*options):
        command = ["kmeans-spark", "fit", source, "-k", str(k), "--output", output, "--overwrite", *options]
        whole, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        return whole, json.loads((output / "summary.json").read_text())["seconds"]["describing the clusters"]

    (whole, without), (_, with_report) = run("--no-report"), run()
    return whole, with_report - without, 100 * (with_report - without) / whole


def main():
    print_machine()
    heading("The report", "", "with --no-report, s", "added, s", "added, %", "page, MB")
    mid = WORKLOADS["mid"]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out")
        for name, source in (("mid", mid.parquet()), ("mid, named", with_names(mid.parquet(), Path(scratch, "in")))):
            runs = np.array([measure(source, mid.k, output) for _ in range(3)])
            row(name, *np.median(runs, axis=0).tolist(), (output / "report.html").stat().st_size / 1e6)


if __name__ == "__main__":
    main()
