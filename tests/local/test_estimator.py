import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from kmeans_spark import InputError
from kmeans_spark.local import KMeans
from kmeans_spark.options import BY_PARAM, MLLIB_ONLY

POINTS = np.array([[0.0, 0.0], [0.0, 2.0], [0.0, 4.0], [9.0, 9.0]])
PEOPLE = pd.DataFrame(
    {
        "name": ["a", "b", "c", "d", "e"],
        "age": [20, 22, None, 60, 62],
        "spend": [10, 12, 14, 90, 94],
        "town": pd.Categorical(["Rome", "Rome", None, "Oslo", "Oslo"]),
    },
    index=list("vwxyz"),
)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    results = check_estimator(KMeans())
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, np.asfortranarray, sparse.coo_matrix, pd.DataFrame])
def test_a_case_solved_by_hand(form):
    model = KMeans(2).fit(form(POINTS))
    assert model.cluster_centers_.tolist() == [[0, 2], [9, 9]]
    assert (model.labels_.tolist(), model.inertia_, model.n_features_in_) == ([0, 0, 0, 1], 8, 2)
    assert model.score(form(POINTS)) == -8
    assert_allclose(model.transform(form(POINTS))[0], [2, 162**0.5])


def test_a_frame_keeps_its_gaps_and_categories():
    model = KMeans(2, excluded_cols=["name"]).fit(PEOPLE)
    assert model.center_names_ == ["age", "spend", "town=Oslo", "town=Rome"]
    assert_allclose(model.cluster_centers_, [[(20 + 22 + 41) / 3, 12, 1 / 6, 5 / 6], [61, 92, 1, 0]])
    assert model.predict({"town": "Paris", "spend": 80, "age": None}) == 1
    assert_array_equal(model.predict(PEOPLE[["town", "spend", "age"]]), model.labels_)
    assert model.assign(PEOPLE, imputed_col="filled").loc["x"].to_dict() == {"prediction": 0, "filled": 2}


def test_a_row_that_is_not_usable_is_labelled_minus_one():
    model = KMeans(2, input_cols=PEOPLE.columns[1:3], missing="drop").fit(PEOPLE)
    assert model.labels_.tolist() == [0, 0, -1, 1, 1]
    assert np.isnan(model.transform(PEOPLE)).any(axis=1).tolist() == [False, False, True, False, False]
    assert model.notices_[0].startswith("1 row ")


def test_weights_may_be_an_argument_or_a_column():
    weights = [3, 0, 1, 1]
    by_column = KMeans(2, weight_col="w").fit(pd.DataFrame(POINTS).assign(w=weights))
    assert by_column.score(pd.DataFrame(POINTS).assign(w=weights)) == -12
    for model in (by_column, KMeans(2).fit(POINTS, sample_weight=weights)):
        assert (model.cluster_centers_.tolist(), model.inertia_) == ([[0, 1], [9, 9]], 12)


def test_it_has_every_parameter_of_the_library():
    assert len(KMeans().get_params()) == len(BY_PARAM) - len(MLLIB_ONLY) + len(["init", "n_init"])
    model = clone(KMeans(k_range=range(2, 4), distance_measure="cosine", max_iter=np.int64(5)))
    assert repr(model) == "KMeans(distance_measure='cosine', k_range=range(2, 4), max_iter=np.int64(5))"
    assert [scores.k for scores in model.fit(POINTS + 1).k_choice_.k_scores] == [2, 3]


def test_scikit_learns_own_names_for_the_start_are_understood():
    assert KMeans(2, init=POINTS[[3, 0]], n_init="auto").fit(POINTS).labels_.tolist() == [1, 1, 1, 0]
    assert KMeans(initial_centroids=POINTS[[3, 0]]).fit(POINTS).labels_.tolist() == [1, 1, 1, 0]
    assert KMeans(2, init="k-means++", n_init=3, random_state=np.random.RandomState(0)).fit(POINTS).inertia_ == 8


def test_it_works_in_a_pipeline_and_a_grid_search():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)) + 9 * (np.arange(90)[:, None] % 3))
    pipeline = make_pipeline(StandardScaler(), KMeans()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": np.arange(1, 4)}, cv=2).fit(frame.add_prefix("x"))
    assert list(search.transform(frame.add_prefix("x")).columns) == ["kmeans0", "kmeans1", "kmeans2"]


def test_a_pickle_holds_no_row_of_the_data():
    points = np.random.default_rng(0).normal(size=(50, 2))
    model = KMeans(2).fit(points)
    pickled, inner = pickle.dumps(model), points[np.abs(points).max(axis=1) < 1]
    assert not any(row.tobytes() in pickled for row in inner)
    assert_array_equal(pickle.loads(pickled).predict(points), model.labels_)
    assert pickle.loads(pickled).notices_ == model.notices_


def test_the_number_of_cores_changes_nothing(monkeypatch):
    points, found = np.random.default_rng(0).normal(size=(900, 3)), []
    monkeypatch.setattr("kmeans_spark.threads._MIN_VALUES_PER_THREAD", 100)
    for cores in (1, 5):
        for module in ("local.estimator", "api.scoring"):
            monkeypatch.setattr(f"kmeans_spark.{module}.core_count", lambda cores=cores: cores)
        model = KMeans(4).fit(points)
        found.append((model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_))
    assert found[0] == found[1]


def test_too_few_distinct_rows_give_fewer_clusters_and_a_warning():
    with pytest.warns(ConvergenceWarning, match="the number of clusters is 4"):
        assert len(KMeans(6).fit(POINTS).cluster_centers_) == 4


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({}, PEOPLE, r"'name' is of type string.*categorical_cols=\['name'\].*excluded_cols"),
        ({"input_cols": ["agee"]}, PEOPLE, "no column 'agee'. Did you mean 'age'"),
        ({"input_cols": "age"}, PEOPLE, "input_cols must be a list, not 'age'"),
        ({"input_cols": ["age"]}, PEOPLE[:0], "no rows to cluster"),
        ({}, PEOPLE[["age", "age"]], "2 columns named 'age'"),
        ({"categorical_cols": ["a"]}, POINTS, "categorical_cols names columns, and an array has none"),
        ({}, [[0, 1], [np.nan, 2]], "has a missing value.*missing='mean'"),
        ({"n_clusters": 0}, POINTS, "n_clusters must be at least 1"),
        ({"n_clusters": 2.5}, POINTS, "n_clusters must be a whole number"),
        ({"max_iter": -1}, POINTS, "max_iter must be at least 0"),
        ({"k_range": range(2, 9, 2)}, POINTS, "steps of 1"),
        ({"n_init": 2, "runs": 3}, POINTS, "only one of them"),
        ({"n_clusters": 3, "init": POINTS[:2]}, POINTS, "n_clusters is 3, but there are 2 centroids"),
    ],
)
def test_bad_input_is_refused_in_this_packages_words(settings, rows, message):
    with pytest.raises(InputError, match=message):
        KMeans(**settings).fit(rows)


@pytest.mark.parametrize("settings", [{}, {"group_col": "town"}])
def test_a_notebook_can_show_a_fitted_model(settings):
    model = KMeans(2, input_cols=["spend"], **settings).fit(PEOPLE)
    assert "labels_" in dir(model) and "n_clusters" in model._repr_html_()


def test_an_unknown_parameter_and_an_unfitted_model_are_refused():
    with pytest.raises(TypeError, match="no parameter 'clusters'"):
        KMeans(clusters=3)
    with pytest.raises(NotFittedError):
        KMeans().save("unused")
    assert not hasattr(KMeans(), "cluster_centers_")
