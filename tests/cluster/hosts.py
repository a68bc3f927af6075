"""A standalone master on `main`, and workers that each have their own address, disk and processes."""

from contextlib import ExitStack

from tests.cluster.processes import QUICK_JVM, SPARK_HOME, Process

MASTER = "spark://main:7077"

# As process 1 of a new host: wait for the cable, then take a name, an address and a disk.
_BOOT = """
name=$1 disk=$2 mount_point=$3; shift 3
echo booted
until ip link show cable >/dev/null 2>&1; do sleep 0.05; done
hostname "$name"
ip link set lo up
ip address add "$(getent hosts "$name" | cut -d ' ' -f 1)/24" dev cable
ip link set cable up
mount --bind "$disk" "$mount_point"
"$@" || exit
"""
_DAEMON = {"SPARK_DAEMON_JAVA_OPTS": " ".join(QUICK_JVM), "SPARK_DAEMON_MEMORY": "256m"}


class Hosts(ExitStack):
    """`private` is a folder at the same path on every host, behind which each has a disk of its own."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.private, self._workers = folder, folder / "private", {}
        self.private.mkdir()
        command = [SPARK_HOME / "bin/spark-class", "org.apache.spark.deploy.master.Master", "--host", "main"]
        self.master = self.enter_context(Process(command, folder / "master.log", **_DAEMON))

    def disk(self, name):
        """What that host sees at `private`."""
        return self.folder / name

    def start(self, *names):
        self.master.wait_for("I have been elected leader")
        for name in names:
            self.disk(name).mkdir()
            worker = [SPARK_HOME / "bin/spark-class", "org.apache.spark.deploy.worker.Worker", MASTER]
            worker += ["--host", name, "--cores", "1", "--memory", "1g", "--work-dir", self.private / "work"]
            host = ["unshare", "--net", "--uts", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
            command = [*host, "bash", "-ec", _BOOT, "boot", name, self.disk(name), self.private, *worker]
            variables = _DAEMON | {"SPARK_LOCAL_DIRS": self.private / "local"}
            process = self._workers[name] = self.enter_context(
                Process(command, self.folder / f"{name}.log", **variables)
            )
            process.wait_for("booted")
            self._ip("link", "add", name, "type", "veth", "peer", "name", "cable", "netns", process.pid)
            self._ip("link", "set", name, "master", "switch", "up")
        for name in names:
            self._workers[name].wait_for("Successfully registered with master")

    def kill(self, name):
        """Every process of the host ends at once."""
        self._workers[name].kill()

    def _ip(self, *words):
        Process(["ip", *words], self.folder / "ip.log").finish()
