import pandas as pd
import pytest

from kmeans_spark.local import load

ROWS = "shop,spend,kind\n007,1,a\n007,3,a\n007,30,b\n<b>=x,50,a\n,5,a\n"


@pytest.fixture(autouse=True)
def rows(tmp_path):
    (tmp_path / "in.csv").write_text(ROWS)


def test_a_fit_and_a_prediction_by_group(cli, summary_of, tmp_path):
    done = cli("fit @in.csv -k 2 --group-column SHOP --categorical kind --scale none -o @fit")
    assert "5 rows in 2 groups of shop\n\n007: 3 rows in 2 clusters (2, 1), cost 2\n" in done.out
    assert (tmp_path / "fit/centroids.csv").read_text().splitlines() == [
        "group,cluster,size,spend,kind=a,kind=b",
        "007,0,2,2.0,1.0,0.0",
        "007,1,1,30.0,0.0,1.0",
        "<b>=x,0,1,50.0,1.0,0.0",
    ]
    assert pd.read_csv(tmp_path / "fit/assignments.csv").cluster.fillna(-1).tolist() == [0, 0, 1, 0, -1]
    assert load(tmp_path / "fit").predict(pd.read_csv(tmp_path / "in.csv")).tolist() == [0, 0, 1, 0, -1]
    summary, page = summary_of("fit"), (tmp_path / "fit/report.html").read_text()
    assert (summary["unplaced_rows"], [group["sizes"] for group in summary["groups"]]) == (1, [[2, 1], [1]])
    assert "2 groups of shop" in page and "&lt;b&gt;=x" in page and "<b>=x" not in page

    (tmp_path / "new.csv").write_text("Shop,spend,kind\n007,27,b\n7,27,b\n")
    done = cli("predict @new.csv --model @fit -o @new")
    assert pd.read_csv(tmp_path / "new/assignments.csv").cluster.fillna(-1).tolist() == [1, -1]
    assert [(group["sizes"], group["cost"]) for group in summary_of("new")["groups"]] == [([0, 1], 9), ([0], 0)]
    assert "1 of the rows got no cluster" in done.err
    assert "one for each group" in cli("fit @in.csv -k 2 --match @fit", status=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--group-column shop --match @fit", "--group-column cannot be used with --match"),
        ("--group-column shop --categorical shop", "named by both --group-column and --categorical"),
        ("--group-column spend --weight-column spend", "named by both --group-column and --weight-column"),
        ("--group-column shops", "did you mean 'shop'"),
    ],
)
def test_a_combination_with_no_meaning_is_refused_by_name(cli, options, message):
    assert message in cli(f"fit @in.csv -k 2 {options}", status=2).err
