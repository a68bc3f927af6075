"""What the command line offers for embeddings and for large k."""

import numpy as np
import pandas as pd

from kmeans_spark.cli import centroid_files

# The centroids are (1, 0) and (11, 0).
ROWS = "name,x,y\na,0,0\nb,1,0\nc,2,0\nd,10,0\ne,12,0\nf,,\n"


def test_nearest_clusters_are_written_in_a_folder_per_cluster_by_fit_and_by_predict(cli, summary_of, tmp_path):
    (tmp_path / "in.csv").write_text(ROWS)
    cli("fit @in.csv -k 2 --scale none --nearest 2 --partition-by-cluster --no-report -o @fit")
    cli("predict @in.csv --model @fit --nearest 1 --partition-by-cluster --cluster-column group -o @new")
    fitted = pd.read_parquet(tmp_path / "fit/assignments/cluster=1").sort_values("name")
    assert np.stack(fitted.cluster_nearest).tolist() == [[1, 0], [1, 0]]
    assert np.stack(fitted.cluster_nearest_distances).tolist() == [[1, 9], [1, 11]]
    assert pd.read_csv(tmp_path / "fit/assignments.csv").cluster_nearest[0] == "[0,1]"
    assert np.stack(pd.read_parquet(tmp_path / "new/assignments/group=0").group_nearest).tolist() == [[0]] * 3
    assert (summary_of("new")["sizes"], summary_of("new")["unplaced_rows"]) == ([3, 2], 1)


def test_many_centroids_go_to_parquet_alone_and_can_start_a_fit(cli, summary_of, tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text(ROWS)
    quick = "--scale minmax --no-report --no-assignments -o @out --overwrite"
    with monkeypatch.context() as patch:
        patch.setattr(centroid_files, "MAX_VALUES_AS_TEXT", 3)
        patch.setattr(centroid_files, "_VALUES_PER_ROW_GROUP", 2)
        cli(f"fit @in.csv -k 2 {quick}")
    written = pd.read_parquet(tmp_path / "out/centroids.parquet")
    assert (written.cluster.tolist(), written["size"].tolist()) == ([0, 1], [3, 2])
    np.testing.assert_allclose(np.stack(written.centroid), [[1, 0], [11, 0]])
    assert "centroids" not in summary_of("out") and not (tmp_path / "out/centroids.csv").exists()

    cli(f"fit @in.csv --features y,x --init @out/centroids.parquet --max-iter 0 {quick}")
    np.testing.assert_allclose(summary_of("out")["centroids"], [[0, 1], [0, 11]])
    assert not (tmp_path / "out/centroids.parquet").exists()
