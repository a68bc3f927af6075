"""The package as users get it, run away from the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    if not (PROJECT / ".git").exists():
        pytest.skip("not a git checkout")
    subprocess.run(["git", "clone", "--quiet", PROJECT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def install(requirement, folder):
    venv.create(folder, symlinks=True)
    subprocess.run([*PIP, "--python", folder / "bin/python", "install", "--no-deps", requirement], check=True)
    return folder / "bin/kmeans-spark"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_outside_the_checkout(clone, tmp_path, source):
    requirement = f"git+{clone.as_uri()}"
    if source == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone], check=True)
        [requirement] = tmp_path.glob("*.whl")
    program = install(requirement, tmp_path / "venv")

    bare = subprocess.run([program, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert (bare.returncode, len(bare.stderr.splitlines())) == (1, 1)
    assert "pip install 'pyspark" in bare.stderr

    # The libraries are borrowed to save a download. Their folder's own .pth files, and so the checkout, are not.
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    done = subprocess.run([program, "demo", "--output", "out"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "out/summary.json").read_text())["cost"] == pytest.approx(67 / 6)
    assert (tmp_path / "out/report.html").stat().st_size > 100_000


def test_the_bundle_runs_on_bare_executors_and_another_file_system(cluster, clone, tmp_path):
    subprocess.run(["make", "bundle", f"PYTHON={os.path.realpath(sys.executable)}"], cwd=clone, check=True)
    mount = f"spark.hadoop.fs.viewfs.mounttable.test.link./shared={tmp_path.as_uri()}"
    done = cluster.run(
        *("fit", "viewfs://test/shared/clone/data/sports.csv", "-k", "3", "--output", "viewfs://test/shared/out"),
        spark=[
            *("--py-files", clone / "dist/kmeans_spark.zip"),
            *("--archives", f"{clone}/dist/environment.tar.gz#environment"),
            *("--conf", mount),
        ],
        environment={"PYSPARK_DRIVER_PYTHON": sys.executable, "PYSPARK_PYTHON": "./environment/bin/python"},
        compiled=False,
    )
    assert done.returncode == 0, done.stdout
    assert json.loads((tmp_path / "out/summary.json").read_text())["cost"] == pytest.approx(67 / 6)
    assert len((tmp_path / "out/assignments.csv").read_text().splitlines()) == 10
