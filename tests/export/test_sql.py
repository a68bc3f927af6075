import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from kmeans_spark import InputError
from kmeans_spark.export import to_sql
from kmeans_spark.export.sql_query import MAX_CLUSTERS, MAX_FEATURES, MAX_TERMS
from kmeans_spark.kmeans.geometry import COSINE
from tests.export.cases import CASES, HOSTILE, LOCATION, Case, array, category, centred_on_rows, model_of, number
from tests.export.engines import in_duckdb, in_spark, in_sqlite

in_both = pytest.mark.parametrize("run", [in_duckdb, in_sqlite])
LINE = Case(model_of([number("x")], [[0], [1], [10]]), pa.table({"x": [9, 0]}))


def one_cluster_each(*categories):
    """A missing or unseen category gets no cluster."""
    return model_of([category("c", *categories)], np.eye(len(categories)))


@pytest.mark.parametrize("name", ["an array", "hostile names", "hostile categories"])
@pytest.mark.parametrize(("run", "dialect"), [(in_duckdb, "duckdb"), (in_sqlite, "sqlite")])
def test_an_engine_runs_its_own_dialect(run, dialect, name):
    case = CASES[name]()
    assert run(case, dialect=dialect) == case.expected()


def test_spark_runs_its_own_dialect_and_reads_numbers_from_text(spark):
    model = model_of([array("no\u00a0break", 2), number("${env:HOME}")], [[0, 5, 0], [5, 0, 0], [5, 0, 9]])
    rows = pa.table(
        [[[0, 4], [4, 0], [4, 0], [4, 0, 0], None], ["1", " NA", "8.5e0", "1", "1"]], model.preparation.columns
    )
    labels = in_spark(spark, Case(model, rows), table="it's `a`; \\", dialect="spark")
    assert labels == {"cluster": [0, 1, 2, None, None]}


@in_both
def test_a_table_or_an_output_may_have_any_name(run):
    for name in HOSTILE:
        if name != "a.b":
            assert run(replace(LINE, params={"predictionCol": name}), table=name) == {name: [2, 0]}


@in_both
@pytest.mark.parametrize("name", ["no\u00a0break", "wide\u3000space", "${env:HOME}"])
def test_a_name_that_backticks_would_not_protect_is_kept_whole(run, name):
    rows = pa.table({"it's": [0, 0], name: [9, 0]})
    case = Case(model_of(map(number, rows.column_names), [[0, 0], [0, 9]]), rows)
    assert run(case, table=name) == {"cluster": [1, 0]}


def test_a_table_may_be_qualified_and_the_query_may_be_a_view():
    with duckdb.connect() as database:
        database.execute('CREATE SCHEMA shop; CREATE TABLE shop."order" AS SELECT unnest([9, 0, 9]) AS X')
        database.execute(f"CREATE VIEW labelled AS {to_sql(LINE.model, {}, 'shop.order')}")
        assert database.execute("FROM labelled WHERE cluster = 2").fetchall() == [(9, 2), (9, 2)]


@pytest.mark.parametrize("dialect", [None, "sqlite"])
def test_sqlite_does_not_take_an_absent_column_for_a_string(dialect):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE input (y)")
        with pytest.raises(sqlite3.OperationalError, match=r"no such column: t\.x"):
            database.execute(to_sql(LINE.model, {}, dialect=dialect))


@in_both
def test_numbers_that_were_loaded_as_text_are_read_as_the_command_line_reads_them(run):
    cells = {"9": 2, " 1e1 ": 2, "-.5": 0, "Yes": 1, "f": 0, "": None, "NA": None, "\\N": None, "n'a": None, None: None}
    case = Case(LINE.model, pa.table({"x": list(cells)}), {"naValues": ["n'a"]})
    assert run(case) == {"cluster": list(cells.values())}


def test_a_word_among_numbers_is_never_taken_for_one():
    case = Case(model_of([number("x"), number("y")], [[0, 0]]), pa.table({"x": ["1,5", "12abc", "-"], "y": [0] * 3}))
    assert in_sqlite(case) == {"cluster": [None] * 3}
    with pytest.raises(duckdb.ConversionException):
        in_duckdb(case)


@in_both
def test_an_array_of_the_wrong_length_gets_no_cluster(run):
    case = Case(model_of([array("v", 2)], [[0, 0]], "mean"), pa.table({"v": [[1, 2], [1], [1, 2, 3], []]}))
    assert run(case) == {"cluster": [0, None, None, None]}


@in_both
@pytest.mark.parametrize(
    ("categories", "cells", "labels"),
    [
        (("1.50", "2007", "NA"), [2007.0, 1.5, 3.0], [1, 0, None]),
        (("1.50", "2007"), ["2007.0", "1.5", "1.50"], [None, None, 0]),
        (("007", "07", "8"), [7.0, 8.0], [None, 2]),
        (("No", "Yes"), [True, False], [1, 0]),
        (("false", "true"), [True, False], [1, 0]),
        ((str(2**53), "7"), [2**53, 2**53 + 1, 7], [0, None, 1]),
    ],
)
def test_a_category_that_was_loaded_as_a_number_or_a_boolean_is_known_by_its_value(run, categories, cells, labels):
    assert run(Case(one_cluster_each(*categories), pa.table({"c": cells}))) == {"cluster": labels}


@in_both
def test_categories_are_trimmed_only_on_request(run):
    case = Case(one_cluster_each("Zürich", "a"), pa.table({"c": [" a ", "Zu\u0308rich", "A"]}))
    assert run(case) == {"cluster": [None, None, None]}
    assert run(case, trim=True) == {"cluster": [1, 0, None]}
    padded = Case(one_cluster_each(" a", "a"), pa.table({"c": [" a", "a", "a "]}))
    assert run(padded, trim=True) == {"cluster": [0, 1, 1]}


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("x", {"dialect": "oracle"}, "one of duckdb, sqlite, spark, not 'oracle'"),
        ("x", {"table": ""}, "name is empty"),
        ("a\0b", {"dialect": "sqlite"}, "null character"),
    ],
)
def test_what_no_query_could_say_is_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        to_sql(model_of([number(name)], [[0]]), {}, **settings)


@pytest.mark.parametrize(("k", "width"), [(MAX_CLUSTERS + 1, 1), (1, MAX_FEATURES + 1), (500, 500)])
def test_a_model_too_large_for_a_query_is_refused_with_its_size(k, width):
    with pytest.raises(InputError, match=f"{k:,} clusters × {width:,} features = {k * width:,} terms"):
        to_sql(model_of([array("v", width)], np.zeros((k, width))), {})


def test_the_widest_model_keeps_within_the_columns_and_the_depth_that_sqlite_allows():
    rng, words = np.random.default_rng(0), [f"w{at}" for at in range(300)]
    columns = [*(number(f"x{at}", logged=at % 4 > 0) for at in range(MAX_FEATURES - 303)), category("c", *words)]
    rows = {column.name: rng.random(8) * 80 for column in (*columns, *LOCATION)} | {"c": words[:8]}
    case = centred_on_rows([*columns, *LOCATION], rows, 3, missing="error", geometry=COSINE)
    assert in_sqlite(replace(case, params={"naValues": ["-1"]})) == case.expected()


@pytest.mark.slow
@in_both
@pytest.mark.parametrize(
    ("k", "width"), [(MAX_CLUSTERS, MAX_TERMS // MAX_CLUSTERS), (MAX_TERMS // MAX_FEATURES, MAX_FEATURES)]
)
def test_a_model_at_the_limits_runs(run, k, width):
    rows = {"v": np.random.default_rng(0).normal(size=(k + 20, width)).tolist()}
    settings = {"geometry": COSINE, "missing": "mean", "prices": np.linspace(0, 0.1, k), "cutoff": 1.0}
    case = centred_on_rows([array("v", width)], rows, k, **settings)
    case = replace(case, rows=case.rows[-40:])
    assert run(case) == case.expected()
