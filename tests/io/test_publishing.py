"""Publishing on a file system in Python, which can be cut at any step and needs no JVM."""

import errno
import itertools
import json
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from kmeans_spark.errors import InputError
from kmeans_spark.io import lock
from kmeans_spark.io.checkpoints import CheckpointFolder
from kmeans_spark.io.filesystem import Entry, Files
from kmeans_spark.io.publishing import publishing, refuse_overlap

OLD = {
    "summary.json": b"old",
    "report.html": b"old",
    "assignments/a.parquet": b"old",
    "assignments/b.parquet": b"old",
    "model/model.json": b"old",
}
NEW = {
    "summary.json": b"new",
    "assignments/c.parquet": b"new",
    "assignments/d.parquet": b"new",
    "model/model.json": b"new",
}


class Killed(BaseException):
    pass


class Disk(Files):
    """After `steps` changes it is dead. With `copies`, it moves file by file as an object store does."""

    def __init__(self, steps=None, failure=Killed, copies=False, locks=True):
        self.steps, self.failure, self.copies, self.locks = steps, failure, copies, locks

    def step(self):
        if self.steps == 0:
            raise self.failure
        if self.steps is not None:
            self.steps -= 1

    def qualify(self, path):
        return path

    def local_path(self, path):
        return Path(path) if self.locks else None

    def exists(self, path):
        return Path(path).exists()

    def entry(self, path):
        return Entry(path, 0, Path(path).is_dir()) if self.exists(path) else None

    def children(self, folder):
        return [self.entry(str(child)) for child in sorted(Path(folder).iterdir())]

    def walk(self, folder):
        return sorted(str(path) for path in Path(folder).rglob("*") if path.is_file())

    def read(self, path):
        return Path(path).read_bytes()

    def write(self, path, content):
        self.step()
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if self.steps is not None and not self.copies:
            Path(path).write_bytes(content[: len(content) // 2])
            self.step()
        Path(path).write_bytes(content)

    def rename(self, source, target):
        assert not self.exists(target)
        if not self.copies:
            self.step()
            Path(source).rename(target)
            return
        for file in self.walk(source) if Path(source).is_dir() else [source]:
            self.write(target + file.removeprefix(source), self.read(file))
        self.delete(source)

    def delete(self, path):
        if Path(path).is_dir():
            for child in self.children(path):
                self.delete(child.path)
            self.delete_if_empty(path)
        elif self.exists(path):
            self.step()
            Path(path).unlink()

    def delete_if_empty(self, folder):
        if self.exists(folder) and not self.children(folder):
            self.step()
            Path(folder).rmdir()


def publish(output, result, disk=None, overwrite=True):
    with publishing(disk or Disk(), str(output), overwrite=overwrite) as stage:
        for name, content in result.items():
            stage.write(name, content)


def contents(output):
    files = (path for path in output.rglob("*") if path.is_file())
    found = {str(path.relative_to(output)): path.read_bytes() for path in files}
    return {name: content for name, content in found.items() if not name.startswith("_")}


def test_a_result_appears_with_a_success_file_that_lists_it_and_nothing_else(tmp_path):
    publish(tmp_path / "out", NEW, overwrite=False)
    assert contents(tmp_path / "out") == NEW
    assert [path.name for path in (tmp_path / "out").glob("_*")] == ["_SUCCESS"]
    assert sorted(json.loads((tmp_path / "out/_SUCCESS").read_text())["files"]) == sorted(NEW)


def test_nothing_is_replaced_without_overwrite(tmp_path):
    publish(tmp_path, OLD)
    with pytest.raises(InputError, match="already holds a result: add --overwrite"):
        publish(tmp_path, NEW, overwrite=False)
    assert contents(tmp_path) == OLD


def test_overwrite_deletes_all_of_the_earlier_result_and_only_that(tmp_path):
    publish(tmp_path, OLD)
    theirs = {"notes.txt": b"theirs", "assignments/.DS_Store": b"theirs", "_work/draft": b"theirs"}
    for name, content in theirs.items():
        Disk().write(f"{tmp_path}/{name}", content)
    publish(tmp_path, NEW)
    assert contents(tmp_path) | {"_work/draft": (tmp_path / "_work/draft").read_bytes()} == NEW | theirs


@pytest.mark.parametrize("name", ["centroids.csv", "model/weights.bin", "assignments/theirs.parquet"])
def test_a_file_of_the_users_where_a_result_goes_is_refused_and_kept(tmp_path, name):
    publish(tmp_path, OLD)
    (tmp_path / name).write_bytes(b"theirs")
    with pytest.raises(InputError, match=f"{name} is in the way"):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == OLD | {name: b"theirs"}


def test_the_output_of_another_spark_job_is_not_taken_for_ours(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    with pytest.raises(InputError, match="_SUCCESS is in the way"):
        publish(tmp_path, NEW)


def test_an_edited_success_file_cannot_aim_the_deletion_elsewhere(tmp_path):
    publish(tmp_path / "out", OLD)
    (tmp_path / "precious").touch()
    listing = json.loads((tmp_path / "out/_SUCCESS").read_text())
    listing["files"] += ["../precious", "model/../../precious"]
    (tmp_path / "out/_SUCCESS").write_text(json.dumps(listing))
    publish(tmp_path / "out", NEW)
    assert (tmp_path / "precious").exists()


@pytest.mark.parametrize("copies", [False, True], ids=["renames", "copies"])
@pytest.mark.parametrize("failure", [Killed, OSError(errno.ENOSPC, "No space left on device")], ids=repr)
def test_cut_at_any_step_and_again_while_recovering_one_whole_result_survives(tmp_path, copies, failure):
    outcomes = set()
    for steps in itertools.count():
        output = tmp_path / "out"
        publish(output, OLD)
        disk = Disk(steps, failure, copies)
        for attempt, result in ((disk, NEW), (Disk(steps % 5, failure, copies), None), (Disk(), None)):
            with pytest.raises((Killed, OSError, InputError)):
                publish(output, result, attempt, overwrite=result is not None)
                raise Killed
            if (output / "_SUCCESS").exists():
                assert contents(output) in (OLD, NEW)
        assert sorted(json.loads((output / "_SUCCESS").read_text())["files"]) == sorted(contents(output))
        assert not (output / "_work").exists()
        outcomes.add(contents(output)["summary.json"])
        if disk.steps:
            break
        shutil.rmtree(output)
    assert outcomes == {b"old", b"new"}


def test_a_run_that_fails_leaves_no_folder_behind(tmp_path):
    with pytest.raises(InputError), publishing(Disk(), f"{tmp_path}/out", overwrite=False) as stage:
        stage.write("summary.json", b"half")
        raise InputError("bad row")
    assert list(tmp_path.iterdir()) == []


def test_an_output_that_cannot_be_written_fails_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        publish(tmp_path / "file", None)
    with pytest.raises(InputError, match=r"cannot write to .*file/out \(Not a directory\)"):
        publish(tmp_path / "file/out", None)
    with pytest.raises(InputError, match="Read-only file system"):
        publish(tmp_path / "out", None, Disk(0, OSError(errno.EROFS, "Read-only file system")))


@pytest.mark.parametrize("locks", [True, False], ids=["kernel lock", "heartbeat"])
def test_a_second_run_is_refused_while_the_first_lives(tmp_path, monkeypatch, locks):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)
    with publishing(Disk(locks=locks), str(tmp_path), overwrite=True) as first:
        first.write("summary.json", b"first")
        with pytest.raises(InputError, match="another run is writing to"):
            publish(tmp_path, NEW, Disk(locks=locks))
    assert contents(tmp_path) == {"summary.json": b"first"}


@pytest.mark.parametrize("locks", [True, False], ids=["kernel lock", "heartbeat"])
def test_the_lock_of_a_dead_run_is_taken_over(tmp_path, monkeypatch, locks):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.01)
    Disk().write(f"{tmp_path}/_work/kmeans-lock", b"a dead run's last beat")
    publish(tmp_path, NEW, Disk(locks=locks))
    assert contents(tmp_path) == NEW


def test_a_run_that_lost_its_lock_publishes_nothing(tmp_path):
    with (
        pytest.raises(OSError, match="another run took over"),
        publishing(Disk(locks=False), str(tmp_path), overwrite=True) as stage,
    ):
        stage.write("summary.json", b"late")
        (tmp_path / "_work/kmeans-lock").write_bytes(b"a rival")
    assert contents(tmp_path) == {}
    assert (tmp_path / "_work/kmeans-lock").read_bytes() == b"a rival"


@pytest.mark.parametrize("rivals_lock", [b"", b"a ri"], ids=["empty", "half written"])
def test_a_lock_that_a_rival_is_still_writing_is_not_ours(tmp_path, monkeypatch, rivals_lock):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.01)
    with ExitStack() as release:
        is_ours = lock.acquire(Disk(locks=False), f"{tmp_path}/lock", release)
        (tmp_path / "lock").write_bytes(rivals_lock)
        time.sleep(0.1)
        assert not is_ours()
    assert (tmp_path / "lock").read_bytes() == rivals_lock


def test_a_result_that_a_rival_cleared_away_midway_is_not_published(tmp_path):
    publish(tmp_path, OLD)
    with pytest.raises(OSError, match="published nothing"), publishing(Disk(), str(tmp_path), overwrite=True) as stage:
        stage.write("assignments/c.parquet", b"new")
        shutil.rmtree(stage.folder)
        stage.write("summary.json", b"new")
    assert contents(tmp_path) == OLD


class LosesAFile(Disk):
    """A file of the result goes just as the result is committed. With `dies`, so does the run."""

    def __init__(self, lost, dies):
        super().__init__()
        self.lost, self.dies = lost, dies

    def write(self, path, content):
        super().write(path, content)
        if path.endswith("/_SUCCESS"):
            (Path(path).parent / self.lost).unlink()
            if self.dies:
                raise Killed


@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize("lost", ["assignments/c.parquet", "summary.json"])
def test_a_committed_result_that_lacks_a_file_never_replaces_the_earlier_one(tmp_path, lost, dies):
    publish(tmp_path, OLD)
    with pytest.raises(Killed if dies else OSError):
        publish(tmp_path, NEW, LosesAFile(lost, dies))
    with pytest.raises(InputError, match="already holds a result"):
        publish(tmp_path, None, overwrite=False)
    assert contents(tmp_path) == OLD
    assert not (tmp_path / "_work").exists()


def test_checkpoints_outlive_a_failed_run_and_go_with_a_finished_one(tmp_path):
    with pytest.raises(Killed), publishing(Disk(), str(tmp_path), overwrite=False) as stage:
        stage.checkpoints.save("ab12", b"state")
        raise Killed
    with publishing(Disk(), str(tmp_path), overwrite=False) as stage:
        assert stage.checkpoints.load("ab12") == b"state"
        assert stage.checkpoints.load("cd34") is None
    assert not (tmp_path / "_work").exists()


def test_a_checkpoint_cut_at_any_step_loads_as_the_earlier_or_the_later_state(tmp_path):
    loaded = []
    for steps in range(5):
        folder = f"{tmp_path}/{steps}"
        CheckpointFolder(Disk(), folder).save("ab", b"earlier" * 20)
        with pytest.raises(Killed):
            CheckpointFolder(Disk(steps), folder).save("ab", b"later" * 20)
            raise Killed
        loaded.append(CheckpointFolder(Disk(), folder).load("ab"))
    assert loaded == [b"earlier" * 20] * 2 + [b"later" * 20] * 3


def test_a_checkpoint_copied_to_another_key_is_not_used(tmp_path):
    checkpoints = CheckpointFolder(Disk(), str(tmp_path))
    checkpoints.save("ab", b"state")
    (tmp_path / "ab").rename(tmp_path / "cd")
    assert checkpoints.load("cd") is None


@pytest.mark.parametrize(
    ("output", "relation"),
    [("in", "is"), (".", "contains"), ("in/out", "lies within"), ("link/out", "lies within"), ("x/../in", "is")],
)
def test_an_output_that_overlaps_the_input_is_refused(tmp_path, output, relation):
    (tmp_path / "in").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "in")
    refuse_overlap(Disk(), f"{tmp_path}/in2", [f"{tmp_path}/in"], "input")
    with pytest.raises(InputError, match=f" {relation} the input "):
        refuse_overlap(Disk(), f"{tmp_path}/{output}", [f"{tmp_path}/in"], "input")
