import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest

from kmeans_spark.kernels import compiler


def test_numba_still_has_the_private_names_that_the_cache_builds_on():
    assert compiler.missing_private_names() == [], f"kernels/compiler.py must follow Numba {numba.__version__}"


def cache_hits(folder, then="", **environment):
    """Whether a new process loads a kernel, in place of compiling it."""
    program = (
        "import numpy; from kmeans_spark.kernels import hashing, machine_code\n"
        f"machine_code._IN_PACKAGE = 'for-tests'\n"  # the installed package may have been compiled
        f"hashing.mix(numpy.uint64(1)); print(sum(hashing.mix.stats.cache_hits.values())){then}"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | environment
    return int(subprocess.check_output([sys.executable, "-P", "-c", program], env=environment))


def test_of_two_processes_that_need_a_kernel_at_once_only_one_compiles_it(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(cache_hits, [tmp_path] * 2)) == [0, 1]


def test_the_cache_is_keyed_on_files_in_subfolders_too(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/kernel.py").write_text("inner")
    (tmp_path / "outer.py").write_text("outer")
    assert list(compiler._sources(tmp_path)) == [b"inner", b"outer"]


def test_a_kernel_outside_the_package_is_refused_since_its_changes_would_be_missed():
    with pytest.raises(AssertionError, match="move <lambda> into"):
        compiler.kernel(lambda: 1)


def test_damaged_code_and_code_of_other_settings_are_compiled_again(tmp_path):
    assert cache_hits(tmp_path) == 0
    assert cache_hits(tmp_path, NUMBA_BOUNDSCHECK="1") == 0
    for file in tmp_path.rglob("hashing.mix*"):
        file.write_bytes(file.read_bytes()[:-1])
    assert cache_hits(tmp_path) == 0


def test_a_zipped_package_brings_its_code_to_a_machine_with_no_home(tmp_path):
    source = Path(compiler.__file__).parents[1]
    shutil.copytree(source, tmp_path / "code/kmeans_spark", ignore=shutil.ignore_patterns("__pycache__", "compiled"))
    copying = "\nfrom kmeans_spark.kernels.compiler import machine_code; machine_code().copy_into_package()"
    assert cache_hits(tmp_path / "cache", copying, PYTHONPATH=str(tmp_path / "code")) == 0
    archive = shutil.make_archive(tmp_path / "bundle", "zip", tmp_path / "code")
    assert cache_hits("", PYTHONPATH=archive, XDG_CACHE_HOME="/dev/null", SPARK_LOCAL_DIRS="") == 1
