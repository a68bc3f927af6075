from kmeans_spark.cli.listing import Member, predict_listing

SUMMARY = {
    "k": 2,
    "sizes": [1, 999],
    "cost": 1.5,
    "unplaced_rows": 0,
    "distance": "euclidean",
    "scale": "none",
    "read_as": "Parquet",
    "columns": {"used": {f"pixel{at}": 1 / 784 for at in range(784)}, "left_out": {}},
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
