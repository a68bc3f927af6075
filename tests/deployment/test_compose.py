import json
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

PROJECT = Path(__file__).parents[2]


def test_compose_accepts_the_file_and_publishes_ports_on_loopback_only(services):
    assert [port for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1:8080:8080"]
    for compose in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(compose[0]) and not subprocess.run([*compose, "version"], capture_output=True).returncode:
            done = subprocess.run([*compose, "config"], cwd=PROJECT, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert yaml.safe_load(done.stdout)["services"].keys() == services.keys()
            return
    pytest.skip("Docker Compose is not installed")


def test_the_image_and_the_kubernetes_example_use_the_pinned_spark():
    pinned = (PROJECT / "constraints/spark4.txt").read_text().partition("pyspark==")[2].strip()
    assert f"ARG SPARK_VERSION={pinned}\n" in (PROJECT / "Dockerfile").read_text()
    assert f"sparkVersion: {pinned}\n" in (PROJECT / "jobs/scheduled-spark-application.yaml").read_text()


@pytest.mark.slow
def test_the_commands_of_the_compose_file_cluster_the_sports(cluster, services):
    shutil.copy(PROJECT / "data/sports.csv", cluster.folder)
    done = cluster.run(*cluster.command(services["submit"]["command"]))
    assert done.returncode == 0, done.stdout
    assert "Soccer, Water polo" in done.stdout
    summary = json.loads((cluster.folder / "sports-clusters/summary.json").read_text())
    assert summary["cost"] == pytest.approx(67 / 6)
    with urllib.request.urlopen(f"http://127.0.0.1:{cluster.ports['8080']}/json/") as page:
        assert json.load(page)["aliveworkers"] == 2
    log = (cluster.folder / "spark-master-0/log").read_text()
    assert "Starting Spark master" in log
    assert "REST server" not in log
