"""`transform` is lazy, so a bad row is met in the caller's own action."""

import pytest
from pyspark.errors import AnalysisException

from kmeans_spark import InputError, KMeans

ACTIONS = {
    "collect": lambda frame, _: frame.select("prediction").collect(),
    "toPandas": lambda frame, _: frame.toPandas(),
    "write": lambda frame, folder: frame.write.parquet(f"{folder}/out"),
}


@pytest.fixture(scope="module")
def with_nan(spark):
    model = KMeans(k=1).fit(spark.sql("SELECT array(1D, 2D) AS features"))
    return model.transform(spark.sql("SELECT array(1D, double('nan')) AS features"))


@pytest.mark.parametrize("action", ACTIONS)
def test_a_bad_row_is_an_input_error_of_one_line(with_nan, action, tmp_path):
    with pytest.raises(InputError, match=r"^Column 'features' has a missing value[^\n]*$"):
        ACTIONS[action](with_nan, tmp_path)


def test_other_failures_stay_sparks(with_nan):
    with pytest.raises(AnalysisException):
        with_nan.select("absent")
