"""HDFS and YARN: Hadoop's own four daemons, on the host `main`."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from tests.cluster.processes import PARTS, QUICK_JVM, SPARK_HOME, Process

HDFS = "hdfs://main:8020"
_SERVERS = "org.apache.hadoop.{}.server.{}"
_PROPERTY = "<property><name>{}</name><value>{}</value></property>"
_LOG_SETTINGS = """\
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
"""


class Hadoop:
    """One configuration, in `conf`, for the daemons and their clients."""

    def __init__(self, folder):
        self.folder, self.conf = folder, folder / "conf"
        self.conf.mkdir()
        (folder / "log4j2.properties").write_text(_LOG_SETTINGS)
        core = {"fs.defaultFS": HDFS, "hadoop.tmp.dir": folder / "data"}
        hdfs = {"dfs.replication": 1, "dfs.blocksize": 1 << 20}  # so that small files have several blocks
        yarn = {
            "yarn.resourcemanager.hostname": "main",
            "yarn.nodemanager.hostname": "main",
            "yarn.nodemanager.log-dirs": folder / "containers",
            "yarn.nodemanager.resource.memory-mb": 8192,
            "yarn.nodemanager.pmem-check-enabled": "true",
            "yarn.nodemanager.vmem-check-enabled": "false",  # as distributions have it: a JVM alone fails this
            "yarn.nodemanager.container-monitor.interval-ms": 250,
            "yarn.nodemanager.disk-health-checker.enable": "false",  # it shuns a disk that is nine tenths full
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
            "yarn.resourcemanager.am.max-attempts": 1,
            "yarn.scheduler.minimum-allocation-mb": 128,
        }
        queues = {
            "yarn.scheduler.capacity.root.queues": "default",
            "yarn.scheduler.capacity.root.default.capacity": 100,
            "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
        }
        files = {"core-site": core, "hdfs-site": hdfs, "yarn-site": yarn, "capacity-scheduler": queues}
        for name, settings in files.items():
            entries = (_PROPERTY.format(*setting) for setting in settings.items())
            (self.conf / f"{name}.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")

    @contextmanager
    def hdfs(self):
        name_node = _SERVERS.format("hdfs", "namenode.NameNode")
        self._java(name_node, "-format").finish()
        with self._java(name_node) as names, self._java(_SERVERS.format("hdfs", "datanode.DataNode")) as data:
            names.wait_for("NameNode RPC up")
            data.wait_for("Successfully sent block report")
            yield

    @contextmanager
    def yarn(self):
        """Gives the node manager, whose log tells of containers that it killed."""
        with (
            self._java(_SERVERS.format("yarn", "resourcemanager.ResourceManager")) as resources,
            self._java(_SERVERS.format("yarn", "nodemanager.NodeManager")) as node,
        ):
            resources.wait_for("Transitioned to active state")
            node.wait_for("Registered with ResourceManager")
            yield node

    def shell(self, *words):
        """As `hadoop fs`."""
        return self._java("org.apache.hadoop.fs.FsShell", *words).finish()

    def fetch(self, *paths):
        """Local copies of files or folders of HDFS."""
        copies = Path(mkdtemp(dir=self.folder))
        self.shell("-get", *paths, copies)
        return [copies / Path(path).name for path in paths]

    def _java(self, main_class, *arguments):
        # Spark's jars bring Hadoop's client, and a logger.
        jars = [*PARTS.glob("hadoop/*.jar"), *SPARK_HOME.glob("jars/*")]
        options = [*QUICK_JVM, "-Xmx512m", "--add-opens=java.base/java.lang=ALL-UNNAMED"]
        options.append("-Djdk.lang.Process.launchMechanism=VFORK")  # YARN runs chmod for each file of an archive
        command = ["java", *options, "-cp", ":".join(map(str, [self.conf, self.folder, *jars])), main_class, *arguments]
        return Process(command, self.folder / f"{main_class.rpartition('.')[2]}.log")
