import subprocess
import time
from pathlib import Path

import pytest

from kmeans_spark.cli import class_archive
from kmeans_spark.cli.class_archive import ClassArchive, archive_folder
from kmeans_spark.cli.parser import parse

SETTINGS = subprocess.run(["java", "-XshowSettings:properties", "-version"], capture_output=True, text=True).stderr
JAVA_HOME = SETTINGS.partition("java.home = ")[2].partition("\n")[0]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    monkeypatch.setattr(class_archive, "_MIN_MEMORY", 0)
    monkeypatch.setattr(class_archive, "_MIN_FREE_DISK", 0)


def run(*options, java_home=JAVA_HOME, fails=False):
    """Start a JVM as a command would, wait for whatever that leaves behind, and return the option that it had."""
    archive = ClassArchive(parse(["fit", "rows.csv", "-k", "2", *options]))
    option = archive.java_option().strip('"')
    with archive.made_afterwards(java_home, "."):
        sharing = ["-Xshare:on", option] if "SharedArchive" in option else [option] * bool(option)
        subprocess.run([Path(JAVA_HOME, "bin/java"), *sharing, "-version"], check=True, capture_output=True)
        if fails:
            raise KeyboardInterrupt
    deadline = time.monotonic() + 300
    while any(archive_folder().glob("*.classes")) and time.monotonic() < deadline:
        time.sleep(0.05)
    return option.partition("=")[0]


def test_the_second_run_makes_an_archive_that_later_ones_use():
    assert [run() for _ in range(3)] == ["", "-XX:DumpLoadedClassList", "-XX:SharedArchiveFile"]
    assert run("--conf", "spark.driver.extraClassPath=mine.jar") == ""


def test_an_archive_that_cannot_be_made_is_not_tried_at_every_run():
    assert [run(java_home="/nowhere") for _ in range(3)] == ["", "-XX:DumpLoadedClassList", ""]
    assert sorted(file.suffix for file in archive_folder().iterdir()) == [".seen", ".tried"]


def test_a_run_that_fails_leaves_the_listing_to_the_next():
    run()
    with pytest.raises(KeyboardInterrupt):
        run(fails=True)
    assert run(java_home="/nowhere") == "-XX:DumpLoadedClassList"
