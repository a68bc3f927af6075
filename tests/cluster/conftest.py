"""Real parts of a cluster. `make test-cluster` fetches them, and runs these tests through `isolated`."""

import os

import pytest

from tests.cluster.customers import write_inputs
from tests.cluster.hadoop import Hadoop

if "ISOLATED_NETWORK" not in os.environ:
    collect_ignore_glob = ["test_*"]


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs") / "in")


@pytest.fixture(scope="session")
def hadoop(tmp_path_factory, inputs):
    """A running HDFS, with the inputs in /in."""
    started = Hadoop(tmp_path_factory.mktemp("hadoop"))
    with started.hdfs():
        started.shell("-put", inputs, "/in")
        yield started
