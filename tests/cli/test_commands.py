import csv
import itertools
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kmeans_spark import KMeansModel
from kmeans_spark.cli import main
from kmeans_spark.io import assignments
from kmeans_spark.io.filesystem import Files

SPORTS = Path(__file__).parents[2] / "data/sports.csv"
BEST = [["Archery", "Golf", "Triathlon", "Swimming"], ["Cheerleading", "Chess", "Taekwondo"], ["Soccer", "Water polo"]]
# Clusters of 3 and 2 rows round (1, 0) and (11, 10), at a cost of 2 each, and a row with no features.
SHOPS = "name,x,y,zip\na,0,0,007\nb,10,10,008\nc,1,0,009\nd,12,10,010\ne,2,0,011\nf,,,012\n"
QUICK = "--no-report --no-assignments"


@pytest.fixture(scope="module")
def fitted(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    (folder / "shops.csv").write_text(SHOPS)
    assert main(["fit", f"{folder}/shops.csv", "-k", "2", "--output", f"{folder}/out", "--quiet"]) == 0
    return folder


@pytest.fixture
def shops(fitted, tmp_path):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    return tmp_path


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_demo_finds_the_best_of_all_groupings_and_lists_who_straddles(cli, summary_of, tmp_path):
    points = pd.read_csv(SPORTS, index_col=0).to_numpy(float)
    groupings = (np.array((0, *rest)) for rest in itertools.product(range(3), repeat=8))
    least = min(
        sum(points[labels == c].var(axis=0).sum() * (labels == c).sum() for c in range(3))
        for labels in groupings
        if len(set(labels)) == 3
    )
    listing = cli("demo --output @out").out
    assert summary_of("out")["cost"] == pytest.approx(least) == 67 / 6
    blocks = [block.splitlines()[1:] for block in listing.split("\n\n") if block.startswith("Cluster")]
    assert [[line.split("  ")[1] for line in block] for block in blocks] == BEST
    assert listing.count("also in") == 4
    assert "Triathlon   61%  also in cluster 2 (22%)" in listing
    assigned = pd.read_parquet(tmp_path / "out/assignments")
    np.testing.assert_allclose(np.stack(assigned.cluster_memberships).sum(axis=1), 1)


@pytest.mark.slow
def test_the_demo_finds_the_best_grouping_for_twenty_seeds(cli):
    assert {cli(f"demo --seed {seed}").out.splitlines()[0].split("cost ")[1][:7] for seed in range(20)} == {"11.1667"}


def test_the_classic_exercise_reports_every_run_and_needs_no_output_folder(cli):
    listing = cli(f"fit {SPORTS} -k 3 --init random --runs 10 --threshold 0.01").out
    runs = listing.partition("of each run:")[2].partition("Silhouette")[0].split(",")
    assert len(runs) == 10
    assert f"cost {min(float(run.split()[0]) for run in runs):.6g}," in listing
    assert all(sport in listing for group in BEST for sport in group)


def test_a_fit_writes_the_whole_output_folder(shops, summary_of):
    assert sorted(path.name for path in (shops / "out").iterdir()) == [
        *("_SUCCESS", "assignments", "assignments.csv", "centroids.csv"),
        *("model", "profiles.csv", "report.html", "summary.json"),
    ]
    summary = summary_of("out")
    expected = {"k": 2, "rows": 6, "features": ["x", "y"], "distance": "euclidean", "converged": True}
    expected |= {"sizes": [3, 2], "centroids": [[1, 0], [11, 10]], "cost": 4, "unplaced_rows": 1}
    assert {key: summary[key] for key in expected} == expected
    assert summary["columns"]["left_out"] == {"name": "text", "zip": "identifier"}
    assert len(summary["history"]) == summary["iterations"] == summary["runs"][0]["iterations"]
    assert {"reading", "loading", "writing the assignments"} <= summary["seconds"].keys()
    assert (shops / "out/centroids.csv").read_text() == "cluster,size,x,y\n0,3,1.0,0.0\n1,2,11.0,10.0\n"
    np.testing.assert_array_equal(KMeansModel.load(f"{shops}/out/model").clusterCenters(), summary["centroids"])


def test_assignments_keep_every_row_in_order_and_its_text_as_written(shops):
    written = rows_of(shops / "out/assignments.csv")
    assert [(row["zip"], row["cluster"], row["cluster_distance"]) for row in written] == [
        *(("007", "0", "1.0"), ("008", "1", "1.0"), ("009", "0", "0.0")),
        *(("010", "1", "1.0"), ("011", "0", "1.0"), ("012", "", "")),
    ]
    assert list(pd.read_parquet(shops / "out/assignments")) == list(written[0])
    assert list(written[0])[4:] == ["cluster", "cluster_distance", "cluster_imputed"]


def test_predict_on_the_training_data_repeats_the_fit(cli, shops, summary_of):
    listing = cli("predict @shops.csv --model @out --output @again").out
    assert (shops / "again/assignments.csv").read_text() == (shops / "out/assignments.csv").read_text()
    assert summary_of("again")["current"] == summary_of("again")["training"]
    assert "a, c, e" in listing
    assert "No cluster: 1 row\n  f" in listing
    assert f"Cluster 1: 2 rows (40%). {summary_of('out')['descriptions'][1]}\n" in listing


def test_predict_names_the_row_and_the_feature_behind_a_rise_in_cost(cli, shops):
    (shops / "new.csv").write_text("x,y\n" + "0,0\n2,0\n1,0\n10,10\n12,10\n" * 8 + "1,900\n")
    done = cli("predict @new.csv --model @out/model --output @new")
    assert "only because of 1 row, which lies far out in y." in done.err
    assert "Cluster 0: 24 rows (59%). low" in done.out


def test_predict_finds_columns_by_name_and_fills_one_that_is_empty(cli, shops, summary_of):
    (shops / "new.csv").write_text("y,X,shop\n,12,p\n,0,q\n")
    cli("predict @new.csv --model @out --output @new --cluster-column segment")
    written = rows_of(shops / "new/assignments.csv")
    assert [(row["segment"], row["segment_imputed"]) for row in written] == [("1", "1"), ("0", "1")]
    assert summary_of("new")["current"]["missing_rates"] == {"x": 0, "y": 1}


def test_matching_its_own_output_keeps_the_numbers_when_sizes_swap(cli, shops, summary_of):
    (shops / "shops.csv").write_text("x,y\n0,0\n2,0\n13,14\n14,14\n15,14\n")
    cli(f"fit @shops.csv -k 2 --match @out --output @out --overwrite {QUICK}")
    summary = summary_of("out")
    assert (summary["sizes"], summary["centroids"]) == ([2, 3], [[1, 0], [14, 14]])
    assert (summary["match"]["moved"], summary["match"]["unmatched"]) == ([0, 5], [])
    assert not (shops / "out/report.html").exists()
    assert not (shops / "out/assignments").exists()


def test_the_first_night_of_a_matching_job_needs_no_earlier_result(cli, shops, summary_of):
    done = cli(f"fit @shops.csv -k 1..3 --match @night --output @night --overwrite {QUICK}")
    assert "no earlier result to match" in done.err
    summary = summary_of("night")
    assert [(scores["k"], scores["cost"]) for scores in summary["k_scores"]] == [(1, 244), (2, 4), (3, 2)]
    assert summary["k_reason"].split()[0] in done.out


def test_a_centroids_file_is_read_by_column_name_and_keeps_its_numbers(cli, shops, summary_of):
    (shops / "start.csv").write_text("y,x\n9,20\n0,-5\n")
    cli(f"fit @shops.csv --init @start.csv --max-iter 0 --output @given {QUICK}")
    assert summary_of("given")["centroids"] == [[20, 9], [-5, 0]]
    cli(f"fit @shops.csv --init @given --output @chained {QUICK}")
    assert summary_of("chained")["centroids"] == [[11, 10], [1, 0]]


def test_parquet_with_vectors_and_weights_goes_through_another_file_system(cli, spark, tmp_path, summary_of):
    from pyspark.ml.linalg import Vectors

    rows = [(Vectors.dense(x, y), w) for x, y, w in [(3, 0, 1.0), (8, 0, 3.0), (0, 2, 1.0), (0, 0, 1.0)]]
    spark.createDataFrame(rows, ["v", "w"]).coalesce(1).write.parquet(f"{tmp_path}/in")
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.cli.link./m", tmp_path.as_uri())
    done = cli("fit viewfs://cli/m/in -k 2 --distance cosine --weight-column w --output viewfs://cli/m/out")
    assert summary_of("out")["centroids"] == [[1, 0], [0, 1]]
    assert "row 1, row 2" in done.out
    assigned = pd.read_parquet(tmp_path / "out/assignments")
    assert (list(assigned), assigned.cluster.isna().sum()) == (["v", "w", "cluster", "cluster_distance"], 1)
    assert not (tmp_path / "out/_work").exists()


def test_the_markers_of_missing_values_are_part_of_the_model(cli, tmp_path):
    (tmp_path / "in.csv").write_text("x,y\n0,0\n1,1\n-200,9\n10,10\n11,gone\n")
    cli("fit @in.csv -k 2 --na=-200 --na gone --output @10:30 --no-report")
    cli("predict @in.csv --model @10:30 --output @placed")
    fitted, placed = (pd.read_csv(tmp_path / f"{name}/assignments.csv") for name in ("10:30", "placed"))
    assert fitted.cluster_imputed.tolist() == [0, 0, 1, 0, 1]
    pd.testing.assert_frame_equal(placed, fitted)


def test_times_that_pandas_wrote_pass_through_and_are_no_features(cli, tmp_path, summary_of):
    times = pd.to_datetime(["2024-07-01 10:30:00.123456", "1969-12-31 23:59:59.5"]).astype("datetime64[ns]")
    columns = {"seen": times, "sent at": times.tz_localize("UTC"), "pipe_ID": [0.5, 1.5], "user_id": [1.0, 2.0]}
    pd.DataFrame(columns).to_parquet(tmp_path / "in.parquet")
    cli("fit @in.parquet -k 2 --output @out --no-report")
    assert summary_of("out")["features"] == ["pipe_ID"]
    written = pd.read_parquet(tmp_path / "out/assignments")
    assert (
        list(written["seen"]) == list(pd.to_datetime(written["sent at"], utc=True).dt.tz_localize(None)) == list(times)
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit @absent.csv -k 2 --output @new", "no such file"),
        ("fit @shops.csv -k 2 --output @out", "already holds a result"),
        ("fit @shops.csv -k 2 --output @ --overwrite", "contains the input"),
        ("fit @out/assignments -k 2 --output @out/assignments/x", "lies within the input"),
        ("fit @shops.csv -k 2 --output nosuch://host/out", "nosuch"),
        ("fit @shops.csv -k 2 --output @new --features z", "'z'"),
        ("fit @shops.csv -k 2 --output @new --missing error", "Column 'x' has a missing value"),
        ("fit @shops.csv -k 2 --output @new --init kmeans++", "is neither auto, random, k-means++"),
        ("fit @shops.csv -k 3 --output @new --init @out", "there are 2 centroids"),
        ("fit @shops.csv -k 2 --output @new --init @out/centroids.csv --features x", "'y' differs"),
        ("fit @shops.csv -k 2 --output @new --match @absent", "does not exist"),
        ("fit @shops.csv -k 2 --output @new --match @out --features x", "--features differs from the earlier"),
        ("fit @shops.csv -k 2 --output @new --match @out --exclude nmae", "did you mean 'name'"),
        ("fit @out/assignments.csv -k 2 --output @new", "--cluster-column"),
        ("predict @shops.csv --model @out --output @out --overwrite", "is the model"),
        ("predict @shops.csv --model @out/assignments --output @new", "holds no model"),
        (f"predict {SPORTS} --model @out --output @new", "lacks the columns 'x', 'y'"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_and_changes_nothing(cli, shops, line, message):
    before = sorted(shops.rglob("*"))
    [said] = cli(f"{line} --quiet", status=2).err.splitlines()
    assert message in said
    assert sorted(shops.rglob("*")) == before


def test_assignments_that_the_driver_cannot_see_are_never_published(cli, shops, monkeypatch):
    children = Files.children
    monkeypatch.setattr(Files, "children", lambda *args: [e for e in children(*args) if ".parquet" not in e.name])
    assert "hold 0 rows, not the 6" in cli("predict @shops.csv --model @out --output @new", status=1).err
    assert not (shops / "new/_SUCCESS").exists()


def test_an_input_that_changes_during_the_run_fails_it(cli, shops, monkeypatch):
    monkeypatch.setattr(
        "kmeans_spark.io.direct_assignments._join_csv", lambda *_: (shops / "shops.csv").write_text(SHOPS + "g,1,1,0\n")
    )
    assert "changed during the run" in cli("predict @shops.csv --model @out --output @new", status=1).err
    assert not (shops / "new").exists()


def test_large_text_gets_no_single_csv_and_keeps_its_report(cli, shops, monkeypatch):
    monkeypatch.setattr(assignments, "CSV_ROW_LIMIT", 5)
    monkeypatch.setattr("kmeans_spark.cli.labelled_rows._MAX_LISTED_ROWS", 5)
    listing = cli("fit @shops.csv -k 2 --id-column zip --output '@[large]'").out
    assert "007" not in listing
    assert '"007"' in (shops / "[large]/report.html").read_text()
    written = json.loads((shops / "[large]/_SUCCESS").read_text())["files"]
    assert ("report.html" in written, "assignments.csv" in written) == (True, False)


def test_an_unexpected_failure_cannot_control_the_terminal(cli, monkeypatch):
    def fail(*_):
        raise OSError("cannot open \x1b[2J\u202e.csv")

    monkeypatch.setattr("kmeans_spark.cli.fit.run", fail)
    assert cli("demo --verbose", status=1).err.count(r"rror: cannot open \x1b[2J\u202e.csv") == 2


PEOPLE = "email,pay,x\nsecret-a,7001,0\nsecret-b,7001,1\nsecret-c,7001,9\n"


def shown_by(done, folder):
    """All that a run prints and writes, less the assignments and the library that draws the report."""
    files = [path for path in folder.rglob("*") if path.is_file() and "assignments" not in str(path)]
    texts = [path.read_text().partition("<script>")[0] for path in files if not path.name.startswith(".")]
    return "\n".join([done.out, done.err, *texts])


def test_an_excluded_column_shows_only_in_the_assignments_of_a_fit_and_of_all_that_build_on_it(cli, tmp_path):
    (tmp_path / "in.csv").write_text(PEOPLE)
    for folder, line in {
        "a": "fit @in.csv -k 2 --exclude EMAIL,pay",
        "b": "fit @in.csv -k 2 --match @a --no-report",
        "c": "fit @in.csv --init @b --no-report",
        "d": "predict @in.csv --model @c/model",
    }.items():
        shown = shown_by(cli(f"{line} --output @{folder}"), tmp_path / folder)
        assert "row 1, row 2" in shown
        assert not re.search(r"secret-|\b7001\b(?<![.]7001)", shown)
        assert [row["email"] for row in rows_of(tmp_path / folder / "assignments.csv")][2] == "secret-c"
    assert list(rows_of(tmp_path / "a/profiles.csv")[0])[3:] == ["x"]
    assert "secret-a, secret-b" in cli("predict @in.csv --model @a --id-column email --output @e").out


def test_an_error_quotes_no_row_that_may_hold_an_excluded_column(cli, shops):
    (shops / "short.csv").write_text(SHOPS + "secret,1\n")
    (shops / "bad.json").write_text('{"name": "a", "x": 1, "y": 2}\n{"name": secret, "x": 1, "y": 2}\n')
    KMeansModel.load(f"{shops}/out/model").update(excludedCols=["name"]).save(f"{shops}/private")
    for source, cause in {"short.csv": "line 8: the row has 2 cells", "bad.json": "JsonParseException"}.items():
        assert "secret" in cli(f"fit @{source} -k 2", status=2).err
        for line in (f"fit @{source} -k 2 --exclude name", f"predict @{source} --model @private --output @new"):
            message = cli(line, status=2).err
            assert cause in message
            assert "secret" not in message


def test_another_programs_summary_beside_a_model_is_passed_over(cli, shops):
    KMeansModel.load(f"{shops}/out/model").update(excludedCols=None).save(f"{shops}/mine/model")
    (shops / "mine/summary.json").write_text('{"accuracy": 1}')
    assert "a, c, e" in cli("predict @shops.csv --model @mine --output @new --no-assignments").out


def test_an_output_folder_of_the_first_release_keeps_its_exclusions_too(cli, shops):
    KMeansModel.load(f"{shops}/out/model").update(excludedCols=None).save(f"{shops}/old/model")
    (shops / "old/summary.json").write_text(json.dumps({"options": {"exclude": ["NAME", "zip"]}}))
    assert "row 1, row 3, row 5" in cli("predict @shops.csv --model @old --output @new --no-assignments").out
