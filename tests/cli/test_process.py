"""The program as a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

PROJECT = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent


def bare_environment():
    return {name: value for name, value in os.environ.items() if not re.match("PYSPARK|SPARK_LOCAL_IP", name)}


def listening_addresses(pid):
    """Of the process and its children, as Linux writes them."""
    family = [pid, *" ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()]
    links = {
        os.path.realpath(fd).rpartition("/")[2] for member in family for fd in Path(f"/proc/{member}/fd").iterdir()
    }
    sockets = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    return {row[1].partition(":")[0] for row in sockets if row[3] == "0A" and f"socket:[{row[9]}]" in links}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_demo_listens_on_loopback_only_keeps_spark_quiet_and_leaves_no_files(tmp_path):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    with subprocess.Popen([SCRIPTS / "kmeans-spark", "demo"], env=bare_environment(), **settings) as process:
        first = process.stderr.readline()
        addresses = listening_addresses(process.pid)
        out, rest = process.stdout.read(), process.stderr.read()
    assert process.returncode == 0, first + rest
    assert {address[-8:] for address in addresses} == {"0100007F"}
    assert out.startswith("9 rows in 3 clusters: cost 11.1667")
    assert [line for line in (first + rest).splitlines() if not re.match(r"\[\d+:\d\d\] ", line)] == []
    assert list(tmp_path.iterdir()) == []


def test_spark_submit_takes_the_same_arguments_and_keeps_its_own_master(tmp_path):
    job = [PROJECT / "jobs/kmeans.py", "fit", PROJECT / "data/sports.csv", "-k", "3", "--output", "out"]
    done = subprocess.run(
        [
            SCRIPTS / "spark-submit",
            "--master",
            "local[2]",
            *job,
            "--master",
            "nowhere",
            "--conf",
            "spark.driver.memory=2g",
        ],
        env=bare_environment() | {"PATH": f"{SCRIPTS}:{os.environ['PATH']}"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Soccer, Water polo" in done.stdout
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["cost"] == pytest.approx(67 / 6)
    assert "--master was ignored" in summary["notices"][0]
    assert "--conf spark.driver.memory was ignored" in summary["notices"][1]


def ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


@pytest.mark.parametrize("stop", [ctrl_c, pytest.param(subprocess.Popen.terminate, marks=pytest.mark.slow)])
def test_an_interrupted_fit_ends_with_one_line_and_leaves_no_output(tmp_path, stop):
    np.save(tmp_path / "in.npy", np.random.default_rng(0).random((50_000, 3)))
    command = [SCRIPTS / "kmeans-spark", "fit", "in.npy", "-k", "50", "--threshold", "0", "--output", "out"]
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=bare_environment(), cwd=tmp_path, **settings) as process:
        next(line for line in process.stdout if re.match(r"\[\d+:\d\d\] loading", line))
        time.sleep(0.2)  # by now it waits for the JVM
        stop(process)
        rest = [line for line in process.stdout.read().splitlines() if not re.match(r"\[\d+:\d\d\] ", line)]
    assert (process.returncode, rest) == (1, ["kmeans-spark: error: interrupted"])
    assert not (tmp_path / "out").exists()


def test_sparks_own_log_cannot_control_the_terminal(tmp_path):
    (tmp_path / "\x1b[2J.csv").write_text("x\n1\n")
    command = [SCRIPTS / "kmeans-spark", "fit", "\x1b[2J.csv", "-k", "1", "--features", "absent", "--verbose"]
    command += ["--conf", "\x1b[2J=1"]  # every version of Spark warns of this name
    log = subprocess.run(command, env=bare_environment(), cwd=tmp_path, capture_output=True, text=True).stderr
    assert re.search(r"Ignoring non-Spark config property: \\x1b", log)
    assert "\x1b" not in log


def test_without_java_one_line_says_what_to_install(tmp_path):
    environment = bare_environment() | {"JAVA_HOME": str(tmp_path)}
    done = subprocess.run([SCRIPTS / "kmeans-spark", "demo"], env=environment, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "install Java 17" in line) == (1, True)


def test_a_slip_in_the_arguments_is_refused_before_any_library_loads():
    script = "import sys; from kmeans_spark.cli import main; print(main(['fit', 'a', '-k', '0']), *sys.modules)"
    status, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (status, {"numpy", "pyspark"} & set(modules)) == ("2", set())
