import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from kmeans_spark.cli import main


@dataclass(frozen=True)
class Done:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(spark, tmp_path, capsys):
    """Run a command line on the shared session. In it, @ stands for a scratch folder."""

    def run(line, status=0):
        code = main([word.replace("@", f"{tmp_path}/") for word in shlex.split(line)])
        done = Done(code, *capsys.readouterr())
        assert done.status == status, done.err
        return done

    return run


@pytest.fixture
def summary_of(tmp_path):
    return lambda folder: json.loads(Path(tmp_path, folder, "summary.json").read_text())
