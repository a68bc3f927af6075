import os

import pytest

from kmeans_spark.kernels.machine_code import MachineCode


@pytest.fixture
def new_store(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SPARK_LOCAL_DIRS", raising=False)
    MachineCode("key", str(tmp_path / "shared")).write("kernel", b"code")
    return lambda: MachineCode("key", str(tmp_path / "shared"))


def test_code_is_read_from_a_folder_that_is_ours_alone(new_store):
    assert new_store().read("kernel") == b"code"
    assert new_store().folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_is_passed_over(mode, new_store, tmp_path):
    new_store().folder.chmod(mode)
    assert new_store().read("kernel") is None
    assert new_store().folder.is_relative_to(tmp_path / "home")


def test_a_file_that_others_can_write_is_not_read(new_store):
    (new_store().folder / "kernel").chmod(0o666)
    assert new_store().read("kernel") is None


def test_the_code_of_another_user_is_not_read(new_store, monkeypatch):
    store, other = new_store(), os.getuid() + 1
    assert store.folder is not None
    monkeypatch.setattr(os, "getuid", lambda: other)
    assert store.read("kernel") is None
    assert new_store().folder is None
