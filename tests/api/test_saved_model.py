import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from kmeans_spark import InputError
from kmeans_spark.api.saved_model import open_model

VERSION_1 = Path(__file__).with_name("model-version-1")


def with_metadata(folder, **changes):
    file = Path(shutil.copytree(VERSION_1, folder)) / "metadata/part-00000"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return folder


def test_a_saved_model_and_an_output_folder_open(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "model")
    for path in (VERSION_1, tmp_path):
        contents, params = open_model(path)
        assert_allclose(contents.preparation.to_input_units(contents.centroids), [[0, 1, 3, 0, 1], [99, 5, 7, 1, 0]])
        assert params["predictionCol"] == "cluster"


def test_columns_that_were_renamed_before_saving_are_read_by_their_new_names(tmp_path):
    folder = with_metadata(tmp_path / "m", paramMap={"inputCols": ["cost", "v"], "categoricalCols": ["hue"]})
    assert open_model(folder)[0].preparation.columns == ("cost", "v", "hue")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"formatVersion": 99}, "Upgrade"),
        ({"model": {}}, "damaged"),
        ({"class": "org.apache.spark.ml.clustering.KMeansModel"}, "MLlib's model"),
    ],
)
def test_what_cannot_be_opened_is_refused_with_the_cause(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        open_model(with_metadata(tmp_path / "m", **changes))


def test_a_path_with_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="no saved model"):
        open_model(tmp_path)
    with pytest.raises(InputError, match="copy the folder here"):
        open_model("s3://bucket/segments")


def test_opening_imports_neither_spark_nor_scikit_learn():
    program = f"""
import sys
sys.modules.update(pyspark=None, py4j=None, sklearn=None)
from kmeans_spark.api.saved_model import open_model
print(open_model({str(VERSION_1)!r})[0].centroids.shape)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(2, 5)\n"
