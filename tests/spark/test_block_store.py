"""What a fit keeps on an executor: how much disk and memory, in what form, and for how long."""

import time
from pathlib import Path

import numpy as np
import pytest

from kmeans_spark.spark import janitor
from kmeans_spark.spark.block_files import EncryptedFiles, MappedFiles, pack
from kmeans_spark.spark.memory import WorkerMemory
from tests import reference
from tests.spark.one_executor import batches_of, fit_in_memory, fit_stored

MIB = 1 << 20
QUICK = {"k": 4, "initMode": "random", "maxIter": 3}


def files_in(folder):
    return [file for file in folder.rglob("*") if file.is_file()]


@pytest.mark.parametrize(
    ("count", "width", "dtype", "params"),
    [
        (6000, 384, np.float32, {"distanceMeasure": "cosine", "k": 64}),
        (6000, 384, np.float32, {"scale": "standard"}),
        (6000, 384, np.float32, {"runs": 3}),
        (6000, 200, np.float64, {"scale": "standard", "missing": "mean", "weightCol": "w"}),
        (6000, 100, np.float64, {"k": 64, "runs": 8, "distanceMeasure": "cosine"}),
        (30_000, 2, np.float64, {"k": None, "kRange": [2, 12], "runs": 2, "scale": "minmax"}),
    ],
)
def test_disk_stays_within_twice_the_features_and_96_bytes_a_row(scratch, count, width, dtype, params):
    params = {name: value for name, value in (QUICK | params).items() if value}
    rows, sizes = reference.blobs(count, width, 5, spread=3).astype(dtype), []
    weights = np.arange(count) % 3.0 if "weightCol" in params else None
    if "missing" in params:
        rows[::7, 1] = np.nan

    def measure():
        sizes.append(sum(file.stat().st_size for file in files_in(scratch)))

    found = fit_stored(lambda: batches_of(rows, weights), width, params, after_block=measure)
    assert rows.nbytes < max(sizes) <= 2 * rows.nbytes + 96 * count + 2 * (32 << 10)
    assert (found, files_in(scratch)) == (fit_in_memory(rows, params, weights), [])


def mapped_bytes(folder):
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if str(folder) in line]
    return sum(int(end, 16) - int(start, 16) for start, end in (line.split()[0].split("-") for line in lines))


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
@pytest.mark.parametrize(("limit", "kept"), [(384 * MIB, 0), (576 * MIB, 16 * MIB)])
def test_a_worker_maps_no_more_than_its_allowance_and_the_block_in_hand(scratch, limit, kept):
    rows, sizes = np.random.default_rng(0).random((500_000, 16)), []
    memory = WorkerMemory(limit)
    fit_stored(
        lambda: batches_of(rows), 16, QUICK, None, memory, after_block=lambda: sizes.append(mapped_bytes(scratch))
    )
    assert kept < max(sizes) <= kept + 3 * memory.block_bytes < rows.nbytes
    assert mapped_bytes(scratch) == 0


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"master": "local[4]", "executor.memoryOverhead": "1g"}, None),
        ({"master": "spark://host:7077"}, None),
        ({"master": "yarn"}, 384 * MIB),
        ({"master": "k8s://host", "executor.memory": "40g", "executor.cores": "4"}, 1024 * MIB),
        ({"master": "yarn", "executor.memory": "4096m", "executor.memoryOverheadFactor": "0.5"}, 2048 * MIB),
        ({"master": "yarn", "executor.memoryOverhead": "3000", "executor.cores": "2"}, 1500 * MIB),
        ({"master": "spark://host:7077", "executor.pyspark.memory": "1GB"}, 1024 * MIB),
        ({}, 384 * MIB),
    ],
)
def test_the_allowance_follows_sparks_settings(settings, limit):
    assert WorkerMemory.under(lambda name: settings.get(name.removeprefix("spark."))).limit == limit


@pytest.mark.parametrize("files", [MappedFiles(), EncryptedFiles()])
def test_arrays_come_back_whole_writable_and_aligned(tmp_path, files):
    arrays = [np.arange(size, dtype=np.uint8) for size in (3, 0, 64, 1, 600_001, 0)]
    files.dump(pack(arrays), tmp_path / "file")
    for load in (files.load, files.read):
        assert [array.tolist() for array in load(tmp_path / "file")] == [array.tolist() for array in arrays]
    assert all(array.flags.writeable and array.ctypes.data % 64 == 0 for array in files.load(tmp_path / "file")[::2])


@pytest.mark.parametrize(("files", "is_readable"), [(MappedFiles(), True), (EncryptedFiles(), False)])
def test_encrypted_files_show_nothing_and_give_the_same_model(scratch, files, is_readable):
    rows, params, seen = reference.blobs(3000, 3, 4, spread=3), QUICK | {"scale": "standard"}, set()

    def look():
        seen.update(b"numpy" in (text := file.read_bytes()) or rows[5].tobytes() in text for file in files_in(scratch))

    assert fit_stored(lambda: batches_of(rows), 3, params, files, after_block=look) == fit_in_memory(rows, params)
    assert any(seen) == is_readable


def test_the_blocks_of_a_client_that_went_away_are_deleted(tmp_path):
    (folder := tmp_path / "load").mkdir()
    (folder / "block").touch()
    janitor.watch(folder, lease=2)
    for _ in range(12):
        janitor.renew(folder)
        time.sleep(0.2)
    assert folder.exists()
    deadline = time.monotonic() + 30
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not folder.exists()
