import pytest

from kmeans_spark.cli.listing import Member, fit_listing, predict_listing
from kmeans_spark.errors import InputError

SUMMARY = {
    "k": 2,
    "sizes": [1, 999],
    "weights": [3000.0, 1000.0],
    "descriptions": None,
    "outlier_distance": None,
    "cost": 1.5,
    "unplaced_rows": 0,
    "distance": "euclidean",
    "scale": "none",
    "read_as": "Parquet",
    "columns": {"used": {f"pixel{at}": 1 / 784 for at in range(784)}, "left_out": {}, "weight": None},
    "options": {"command": "predict", "output": "out"},
}


def test_wide_data_is_listed_briefly():
    lines = predict_listing(SUMMARY, []).splitlines()
    assert lines[2:4] == ["Cluster 0: 1 row (<1%)", "Cluster 1: 999 rows (>99%)"]
    assert any(line.endswith("and 754 more") for line in lines)
    assert len(lines) < 20
    assert max(map(len, lines)) <= 101


def test_a_name_cannot_control_the_terminal():
    listing = predict_listing(SUMMARY, [Member("\x1b[2Jtwo\nlines 水", 0)])
    assert "  \\x1b[2Jtwo\\nlines 水\n" in listing


@pytest.mark.parametrize("escape", [r"\r", r"\x07", r"\x7f", r"\x9b", r"\u2028", r"\u202e", r"\u2066"])
def test_every_kind_of_control_character_is_spelled_out_in_listings_and_errors(escape):
    name = f"a{escape}b".encode().decode("unicode_escape")
    assert f"  a{escape}b\n" in predict_listing(SUMMARY, [Member(name, 0)])
    assert str(InputError(name)) == f"a{escape}b"


def test_the_joiners_that_scripts_and_emoji_need_are_kept():
    name = "می\u200cروم 👩\u200d🔬"
    assert name in predict_listing(SUMMARY, [Member(name, 0)])


def test_thousands_of_clusters_are_summarised():
    sizes = [0, 1, 1, *[5] * 4996, 900]
    lines = predict_listing(SUMMARY | {"k": 5000, "sizes": sizes}, []).splitlines()
    assert lines[2:4] == ["Cluster 4999: 900 rows (3%)", "Cluster 3: 5 rows (<1%)"]
    assert lines[12:15] == [
        "... and 4,990 more clusters.",
        "Rows per cluster: minimum 0, median 5, maximum 900; 90% have from 5 to 5.",
        "Clusters of one row: 2. Empty clusters: 1.",
    ]


def test_a_few_rows_among_thousands_of_clusters_are_all_named():
    listing = predict_listing(SUMMARY | {"k": 5000, "sizes": [0] * 4999 + [1]}, [Member("only", 4999)])
    assert "Cluster 4999: 1 row (100%)\n  only\n\n... and 4,999 more clusters." in listing


FITTED = SUMMARY | {"rows": 1000, "converged": True, "iterations": 2, "runs": [], "scores": {"silhouette": None}}


def test_weights_stability_limits_and_outliers_are_told():
    summary = FITTED | {"stability": [0.412, None], "outlier_rows": 12, "outlier_distance": 4.567}
    summary |= {"columns": SUMMARY["columns"] | {"weight": "w"}, "size_limits": {"minimum": 900, "maximum": 4000}}
    listing = fit_listing(summary, [])
    assert "Cluster 0: 1 row (<1%), weight 3,000 (75%), stability 0.41\n" in listing
    assert "Cluster 1: 999 rows (>99%), weight 1,000 (25%)\n" in listing
    assert "Size limits: a weight of at least 900 in each cluster." in listing
    assert "Outliers: 12 rows (1.2%) farther than 4.57 from" in listing
    assert "Cluster 0 is under 0.6" in listing and "Cluster 1 is too small" in listing


def test_stability_that_was_left_out_gets_a_word():
    listing = fit_listing(FITTED | {"k": 51, "sizes": [9] * 51, "stability": None}, [])
    assert "Stability was not measured: it takes too long past k = 50." in listing
