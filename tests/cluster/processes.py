"""Starting servers and submitting jobs, within the network that `isolated` makes."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pyspark

PROJECT = Path(__file__).parents[2]
PARTS = Path(os.environ.get("PARTS", PROJECT / "build/parts")).absolute()  # what the Makefile fetched and built
SPARK_HOME = Path(pyspark.__file__).parent
JOB = PROJECT / "jobs/kmeans.py"
SCRIPTS = Path(__file__).with_name("scripts")
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
KERNEL_CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
PATIENCE = 900  # seconds: only a hang takes so long, however busy the machine


def environment(**changes):
    """This process's, for a process that may listen beyond loopback. None removes a variable."""
    found = os.environ | {"SPARK_HOME": SPARK_HOME, "SPARK_LOCAL_IP": None} | changes
    return {name: str(value) for name, value in found.items() if value is not None}


class Process:
    """A command whose output goes to a log file."""

    def __init__(self, command, log, **variables):
        self.log = log
        with log.open("w") as file:
            settings = {"stdout": file, "stderr": file, "cwd": log.parent, "start_new_session": True}
            self._process = subprocess.Popen(list(map(str, command)), env=environment(**variables), **settings)
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.kill()

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def _last_lines(self):
        return "\n".join([line[:300] for line in self.output.splitlines() if not line.startswith("\tat ")][-25:])

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while True:
            ended = self._process.poll() is not None
            if condition():
                return
            assert not ended, f"{self.log.name} ended too soon:\n{self._last_lines}"
            assert time.monotonic() < deadline, f"{self.log.name} hangs:\n{self._last_lines}"
            time.sleep(0.05)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.output)

    def finish(self, status=0):
        """Wait for it to end with this status, and return its output."""
        self.wait_until(lambda: self._process.poll() is not None)
        assert self._process.returncode == status, self._last_lines
        return self.output

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()


def is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class Submitter:
    """`spark-submit` with some options. `conf` has Spark's settings, and `variables` the environment's."""

    def __init__(self, folder, options, conf=(), **variables):
        self.folder, self.options, self.variables = folder, options, variables
        quick = " ".join(QUICK_JVM)
        self.conf = {
            "spark.ui.enabled": "false",
            "spark.driver.extraJavaOptions": quick,
            "spark.executor.extraJavaOptions": quick,
            "spark.executorEnv.XDG_CACHE_HOME": KERNEL_CACHE,  # compiling the kernels again would take minutes
            **dict(conf),
        }

    def start(self, *arguments, script=JOB, conf=()):
        settings = [word for pair in (self.conf | dict(conf)).items() for word in ("--conf", "=".join(pair))]
        launcher = Path(self.variables.get("SPARK_HOME", SPARK_HOME), "bin/spark-submit")
        log = self.folder / f"submit-{len(list(self.folder.glob('submit-*')))}.log"
        return Process([launcher, *self.options, *settings, script, *arguments], log, **self.variables)

    def run(self, *arguments, status=0, **how):
        with self.start(*arguments, **how) as job:
            return job.finish(status)


def spark35():
    """The variables that make `spark-submit` that of Spark 3.5."""
    venv = Path(os.environ.get("VENV_SPARK35", PROJECT / ".venv-spark35")).absolute()
    [home] = venv.glob("lib/*/site-packages/pyspark")
    return {"SPARK_HOME": home, "PYSPARK_PYTHON": venv / "bin/python"}
