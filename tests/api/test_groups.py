import json
import pickle

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel

from kmeans_spark import InputError, KMeans, KMeansModel, local
from kmeans_spark.api.model_format import to_lines

RNG = np.random.default_rng(0)
SIZES = {10: 300, 9: 40, 2: 2, 3: 2, None: 1}
ROWS = pd.DataFrame({"shop": pd.array([shop for shop, size in SIZES.items() for _ in range(size)], "Int64")})
ROWS = ROWS.assign(x=RNG.normal(size=len(ROWS)), kind=RNG.choice(["a", "b"], len(ROWS)), w=1.0)
ROWS.loc[ROWS.shop == 9, ["kind", "w"]] = "c", 2.0
ROWS.loc[ROWS.shop == 3, "w"] = 0.0
SETTINGS = {"k": 3, "inputCols": ["x"], "categoricalCols": ["kind"], "weightCol": "w", "scale": "standard"}
LOCAL = {"n_clusters": 3, "input_cols": ["x"], "categorical_cols": ["kind"], "weight_col": "w", "scale": "standard"}


def as_frame(spark, rows):
    records = rows.astype(object).where(rows.notna(), None).itertuples(index=False)
    return spark.createDataFrame(list(records), "shop long, x double, kind string, w double")


@pytest.fixture(scope="module")
def frame(spark):
    return as_frame(spark, ROWS.sample(frac=1, random_state=0))


@pytest.fixture(scope="module")
def model(frame):
    with pytest.MonkeyPatch.context() as patch:  # so that shop 10 is too large for a task
        patch.setattr("kmeans_spark.api.group_training.MAX_VALUES_IN_A_TASK", 1000)
        return KMeans(groupCol="shop", **SETTINGS).fit(frame)


def labels_of(labelled):
    return [-1 if row.prediction is None else row.prediction for row in labelled.collect()]


@pytest.mark.filterwarnings("ignore:There are only")
def test_each_group_has_the_model_that_it_would_get_alone(model):
    in_memory = local.KMeans(group_col="shop", **LOCAL).fit(ROWS)
    assert model.groups == in_memory.groups == ["2", "9", "10"]
    for shop in (2, 9, 10):
        alone = local.KMeans(**LOCAL).fit(rows := ROWS[ROWS.shop == shop])
        assert to_lines(model.group(shop).contents) == to_lines(alone._scorer.contents)
        assert in_memory.cluster_centers_[str(shop)].tobytes() == alone.cluster_centers_.tobytes()
        for labels in (in_memory.labels_[rows.index], model.predict(rows), model.group(str(shop)).predict(rows)):
            assert labels.tolist() == alone.labels_.tolist()


def test_the_summary_is_by_group_and_tells_of_rows_without_a_cluster(model):
    summary = model.summary
    assert (summary.k, summary.rows, summary.unplaced_rows) == ({"2": 2, "9": 3, "10": 3}, 345, 3)
    assert [sum(sizes) for sizes in summary.clusterSizes.values()] == [2, 40, 300]
    assert summary.notices == (
        "Groups with fewer distinct rows than k have fewer clusters: '2'.",
        "Groups with no usable row, or with an empty categorical column, have no model: '3'.",
        "3 of the rows got no cluster, for lack of a group or of usable features.",
    )


def test_transform_uses_each_rows_group_and_gives_null_for_any_other(model, frame, spark):
    assert labels_of(model.transform(frame)) == model.predict(frame.collect()).tolist()
    unseen = as_frame(spark, ROWS[:2].assign(shop=pd.array([77, None])))
    found = model.copy().setOverlap(0.5).setDistanceCol("d").transform(unseen).drop(*ROWS.columns)
    assert [set(row) for row in found.collect()] == [{None}, {None}]
    assert model.predict({"shop": 77, "x": 0, "kind": "a"}) == -1


def test_it_is_saved_in_a_pipeline_as_version_2_and_opens_everywhere(model, frame, tmp_path):
    Pipeline(stages=[model]).fit(frame).save(str(tmp_path / "pipeline"))
    (folder,) = (tmp_path / "pipeline/stages").glob("0_*")
    assert json.loads((folder / "metadata/part-00000").read_text())["formatVersion"] == 2
    expected = model.predict(ROWS).tolist()
    local.load(folder).save(tmp_path / "again")
    stage, again = PipelineModel.load(str(tmp_path / "pipeline")).stages[0], KMeansModel.load(str(tmp_path / "again"))
    for loaded in (stage, again, local.load(folder), pickle.loads(pickle.dumps(model))):
        assert (loaded.groups, loaded.predict(ROWS).tolist()) == (model.groups, expected)
    assert again.setGroupCol("store").predict(ROWS.rename(columns={"shop": "store"})).tolist() == expected

    data = tmp_path / "again/data/part-00000"
    data.write_text(data.read_text().partition("\n")[2])
    with pytest.raises(InputError, match="damaged"):
        local.load(tmp_path / "again")


def test_what_has_no_meaning_for_groups_is_refused_by_name(model, frame):
    for call in (model.clusterCenters, model.toMLlib, lambda: KMeans().fit_with(frame, match=model)):
        with pytest.raises(InputError, match=r"each group of column 'shop'.*model\.group"):
            call()
    with pytest.raises(InputError, match=r"groupCol.* cannot be used with an earlier model"):
        KMeans(groupCol="shop").fit_with(frame, start=model.group(9))
    with pytest.raises(InputError, match=r"'x' is the `groupCol`, so it cannot also be a feature"):
        KMeans(groupCol="x", inputCols=["x"]).fit(frame)
    with pytest.raises(InputError, match="Only a new fit"):
        model.group(9).setGroupCol("shop").transform(frame)
    with pytest.raises(InputError, match="no model for the group 77"):
        model.group(77)


def test_bad_input_names_its_group(spark):
    rows = as_frame(spark, ROWS.assign(x=np.where(ROWS.shop.fillna(0) == 9, np.inf, 0)))
    with pytest.raises(InputError, match=r"^In the group '9': Column 'x' has the value Infinity"):
        KMeans(groupCol="shop", inputCols=["x"]).fit(rows)


def test_too_many_groups_and_no_groups_are_refused(monkeypatch):
    with pytest.raises(InputError, match="no group of column 'shop' has a usable row"):
        local.KMeans(group_col="shop", **LOCAL).fit(ROWS.assign(shop=None))
    monkeypatch.setattr("kmeans_spark.api.group_fits.MAX_GROUPS", 3)
    with pytest.raises(InputError, match=r"over 3 groups.*group_col"):
        local.KMeans(group_col="shop", **LOCAL).fit(ROWS)
