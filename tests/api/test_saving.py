import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kmeans_spark import InputError, KMeans, KMeansModel
from kmeans_spark.api.model_format import TrainingTotals

# Written by the first release. It must load, unchanged, in every later one.
VERSION_1 = Path(__file__).with_name("model-version-1")
SCHEMA = "price double, sizes array<double>, colour string"


@pytest.fixture
def saved(tmp_path):
    return Path(shutil.copytree(VERSION_1, tmp_path / "model"))


def test_a_version_1_model_loads_and_predicts(spark):
    model = KMeansModel.load(str(VERSION_1))
    assert_allclose(model.clusterCenters(), [[0, 1, 3, 0, 1], [99, 5, 7, 1, 0]])
    rows = [(0.0, [1.0, 3.0], "red"), (99.0, [5.0, 11.0], "blue"), (None, [5.0, 7.0], "blue")]
    found = model.transform(spark.createDataFrame(rows, SCHEMA)).select("cluster", "distance").collect()
    assert_allclose(found, [(0, 0), (1, 0.8), (1, 2 / 3)], atol=1e-12)
    assert (model.training.sizes, model.training.rows, model.getScale()) == ((2, 1), 3, "minmax")


def test_a_model_comes_back_bit_for_bit_and_is_replaced_only_when_asked(spark, saved):
    frame = spark.createDataFrame([([0.1, 1e-300],), ([1 / 3, 7e80],), ([0.2, 0.0],)], ["v"])
    model = KMeans(k=2, featuresCol="v", tol=0.5).fit(frame)
    with pytest.raises(OSError, match="already exists"):
        model.save(str(saved))
    model.write().overwrite().save(str(saved))
    loaded = KMeansModel.load(str(saved))
    assert (loaded.centroids.tobytes(), loaded.training) == (model.centroids.tobytes(), model.training)
    assert (loaded.uid, loaded.getTol(), loaded.getFeaturesCol()) == (model.uid, 0.5, "v")
    assert [entry.name for entry in saved.parent.iterdir()] == ["model"]


def rewrite(file, change):
    file.write_text(change(file.read_text()))


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("metadata", lambda text: json.dumps(json.loads(text) | {"formatVersion": 3}), "format version 3.*Upgrade"),
        ("metadata", lambda text: text[:99], "damaged"),
        ("metadata", lambda text: text.replace('"red"', '"rod"'), "damaged: its checksum"),
        ("metadata", lambda text: "", "no saved model"),
        ("data", lambda text: text.partition("\n")[2], "damaged: its checksum"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(spark, saved, file, change, message):
    rewrite(saved / file / "part-00000", change)
    with pytest.raises(InputError, match=message):
        KMeansModel.load(str(saved))


def test_a_model_is_not_taken_for_an_estimator(spark):
    with pytest.raises(InputError, match=r"holds a kmeans_spark\.KMeansModel"):
        KMeans.load(str(VERSION_1))


@pytest.mark.parametrize(
    ("settings", "size", "version"),
    [
        ({"inputCols": ["a", "b"], "locationCols": [], "excludedCols": ["email"]}, 1, 1),
        ({"locationCols": ["a", "b"]}, 1, 2),
        ({"inputCols": ["a", "b"]}, 1e-170, 2),
    ],
)
def test_only_a_model_that_the_first_release_would_misread_is_version_2(spark, tmp_path, settings, size, version):
    rows = [[size * 1.0, size * 2.0], [size * 50.0, size * 60.0]]
    model = KMeans(initialCentroids=rows, **settings).fit(spark.createDataFrame(rows, ["a", "b"]))
    model.save(str(tmp_path / "model"))
    metadata = json.loads((tmp_path / "model/metadata/part-00000").read_text())
    assert metadata["formatVersion"] == version
    assert not {"locationCols", "excludedCols"} & metadata["paramMap"].keys()
    loaded = KMeansModel.load(str(tmp_path / "model"))
    assert {name: loaded.value(name) for name in settings} == settings
    assert_allclose(loaded.clusterCenters(), rows)
    assert [loaded.predict(row) for row in rows] == [0, 1]


def test_a_large_model_is_saved_in_several_files_and_needs_them_all(spark, tmp_path):
    centroids = np.random.default_rng(0).normal(size=(500_000, 5))
    small = KMeansModel.load(str(VERSION_1)).contents
    model = KMeansModel(replace(small, centroids=centroids, training=TrainingTotals(3, (0,) * 500_000, 0.0, 3.0)))
    model.setNearest(3).save(str(tmp_path / "model"))
    loaded = KMeansModel.load(str(tmp_path / "model"))
    assert np.array_equal(loaded.centroids, centroids) and loaded.getNearest() == 3
    (tmp_path / "model/data/part-00001").unlink()
    with pytest.raises(InputError, match="damaged"):
        KMeansModel.load(str(tmp_path / "model"))


def test_a_large_array_of_starting_centroids_stays_an_array_and_is_saved(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("kmeans_spark.option_types._MAX_VALUES_AS_LISTS", 3)
    estimator = KMeans(initialCentroids=np.eye(2))
    assert isinstance(estimator.getInitialCentroids(), np.ndarray)
    estimator.save(str(tmp_path / "estimator"))
    assert KMeans.load(str(tmp_path / "estimator")).getInitialCentroids() == [[1, 0], [0, 1]]
