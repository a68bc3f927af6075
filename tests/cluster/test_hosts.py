"""Executors on several hosts, which share nothing but HDFS and the installed package."""

import re

import pytest

from tests import reference
from tests.cluster.customers import FEATURES, FIT, NEW, OLD, best_centroids, check_fit, check_labels
from tests.cluster.hosts import MASTER, Hosts
from tests.cluster.processes import Submitter


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("hosts")) as started:
        started.start("worker1", "worker2")
        yield started


@pytest.fixture
def spark_submit(hadoop, hosts, tmp_path):
    return Submitter(tmp_path, ["--master", MASTER], HADOOP_CONF_DIR=hadoop.conf)


def test_fit_and_predict(hadoop, spark_submit):
    spark_submit.run("fit", "/in/new.csv", *FIT, "--output", "/hosts/fitted")
    spark_submit.run("predict", "/in/old", "--model", "/hosts/fitted", "--output", "/hosts/predicted")
    fitted, predicted = hadoop.fetch("/hosts/fitted", "/hosts/predicted")
    check_fit(fitted, NEW)
    check_labels(predicted, OLD, best_centroids(NEW))


def test_an_output_that_the_hosts_do_not_share_is_not_published(hosts, spark_submit):
    output = hosts.private / "out"
    said = spark_submit.run("fit", "/in/old", *FIT, "--output", output.as_uri(), status=1)
    assert "a file system that the driver and every executor share" in said
    assert not (output / "_SUCCESS").exists()


def iteration_of(job):
    return max(map(int, re.findall(r"iterating: iteration (\d+)", job.output)), default=0)


def test_a_fit_outlives_each_of_its_hosts_and_ends_on_one_that_came_late(hadoop, hosts, spark_submit, tmp_path):
    """This is last, as it takes the hosts away."""
    start, iterations = OLD[FEATURES][:12], 120  # it has not converged by then
    start.to_csv(tmp_path / "start.csv", index=False)
    fit = ["fit", "/in/old", *FIT[2:], "--init", (tmp_path / "start.csv").as_uri(), "--max-iter", iterations]
    with spark_submit.start(*fit, "--output", "/hosts/disturbed") as job:
        job.wait_until(lambda: iteration_of(job) > 0)
        hosts.kill("worker1")
        at_first_loss = iteration_of(job)
        job.wait_until(lambda: iteration_of(job) > at_first_loss + 1)
        hosts.kill("worker2")
        assert "Wrote" not in job.output
        hosts.start("worker3")
        job.finish()
    [disturbed] = hadoop.fetch("/hosts/disturbed")
    check_fit(disturbed, OLD, reference.lloyd(OLD[FEATURES], start, iterations=iterations)[0])
