"""The cluster of docker-compose.yml, with its own commands run as processes on loopback."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml

PROJECT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((PROJECT / "docker-compose.yml").read_text())["services"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def wait_for(condition, process, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, f"{process.args} ended first"
        assert time.monotonic() < deadline, f"{process.args} took too long"
        time.sleep(0.1)


@contextmanager
def running(command, **settings):
    """A process whose whole group is killed when the block ends."""
    process = subprocess.Popen(command, start_new_session=True, text=True, **settings)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@dataclass
class Cluster:
    folder: Path
    ports: dict = field(default_factory=lambda: {"7077": free_port(), "8080": free_port()})

    @property
    def master(self):
        return f"spark://127.0.0.1:{self.ports['7077']}"

    @property
    def environment(self):
        """No checkout on the path, and a home that not even root can write to."""
        kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        scripts = Path(sys.executable).parent
        return kept | {"PATH": f"{scripts}:{kept['PATH']}", "HOME": os.devnull, "SPARK_LOCAL_IP": "127.0.0.1"}

    def command(self, words, more=()):
        """A command of the compose file, with this machine's addresses and folders for the containers'."""
        swaps = self.ports | dict(more)
        swaps |= {"spark-master": "127.0.0.1", "localhost": "127.0.0.1", "/opt/kmeans-spark": str(PROJECT)}
        swaps |= {"/data": str(self.folder)}
        words = shlex.split(re.sub(r"\$\{\w+:-(.*?)\}", r"\1", words)) if isinstance(words, str) else words
        return [re.sub("|".join(swaps), lambda found: swaps[found[0]], word) for word in words]

    @contextmanager
    def service(self, name, replica=0):
        service, home = SERVICES[name], self.folder / f"{name}-{replica}"
        home.mkdir()
        own = {"8081": free_port(), "/home/spark": str(home)}
        environment = self.environment | service["environment"] | {"SPARK_LOCAL_DIRS": str(home)}
        check = self.command(service["healthcheck"]["test"][1:], own)
        with (
            (home / "log").open("w") as log,
            running(
                self.command(service["command"], own), env=environment, cwd=home, stdout=log, stderr=log
            ) as process,
        ):
            wait_for(lambda: not subprocess.run(check, env=environment, capture_output=True).returncode, process)
            yield

    def submit(self, *arguments, spark=(), environment=(), compiled=True):
        """The command and settings of the `submit` service, less its init process."""
        *launcher, job = self.command(SERVICES["submit"]["entrypoint"].removeprefix("tini -- "))
        cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        if compiled:  # lend the executors the kernels that other tests compiled
            launcher += ["--conf", f"spark.executorEnv.XDG_CACHE_HOME={cache}"]
        command = [*launcher, "--conf", "spark.ui.enabled=false", *spark, job, *arguments]
        settings = self.environment | {"XDG_CACHE_HOME": cache} | dict(environment)
        return {"args": list(map(str, command)), "env": settings, "cwd": self.folder}

    def run(self, *arguments, **settings):
        job = self.submit(*arguments, **settings)
        return subprocess.run(**job, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)

    @contextmanager
    def start(self, *arguments):
        job = self.submit(*arguments)
        with running(job.pop("args"), **job, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            yield lambda condition: wait_for(condition, process)


@pytest.fixture(scope="session")
def services():
    return SERVICES


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    with ExitStack() as stack:
        stack.enter_context(started.service("spark-master"))
        for replica in range(2):
            stack.enter_context(started.service("spark-worker", replica))
        yield started
