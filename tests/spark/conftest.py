import pytest


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The local disk of an executor that is this process."""
    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path))
    return tmp_path
