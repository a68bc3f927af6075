import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest

from kmeans_spark.cli import main
from kmeans_spark.local import KMeans, load

PROJECT = Path(__file__).parents[2]
OLD_MODEL = PROJECT / "tests/api/model-version-1"
# Two of its three training rows, which are each nearest to the cluster that they made.
OLD_ROWS = "(VALUES (0, [0, 2], 'red'), (99, [5, 7], 'blue')) rows (price, sizes, colour)"


@pytest.fixture
def export(tmp_path, capsys, monkeypatch):
    """Export the first release's model in a scratch folder, and return what was printed."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(OLD_MODEL, "old/model")

    def run(line, status=0):
        assert main(["export", *shlex.split(line)]) == status
        return "".join(capsys.readouterr())

    return run


def test_a_model_of_the_first_release_exports_with_no_pyspark_and_no_java(tmp_path):
    program = "import sys; sys.modules['pyspark'] = None; from kmeans_spark.cli import main; sys.exit(main())"
    for target in ("sql", "onnx"):
        words = ["export", OLD_MODEL, "--to", target, "-o", tmp_path / "new folder" / target]
        subprocess.run([sys.executable, "-c", program, *words], cwd=PROJECT, env={"PATH": ""}, check=True)

    query = (tmp_path / "new folder/sql").read_text()
    labelled = duckdb.sql(f"WITH input AS (FROM {OLD_ROWS}) SELECT price, cluster FROM ({query}) ORDER BY price")
    assert labelled.fetchall() == [(0, 0), (99, 1)]
    inputs = {"price": np.array([0.0, 99]), "sizes": np.array([[0.0, 2], [5, 7]]), "colour": np.array(["red", "blue"])}
    assert onnxruntime.InferenceSession(tmp_path / "new folder/onnx").run(None, inputs)[0].tolist() == [0, 1]


def test_with_no_file_the_query_is_printed(export):
    assert export("old --to sql --table 'my rows' --dialect duckdb").endswith('FROM "my rows" AS t\n')


def test_a_file_is_replaced_only_on_request_and_keeps_its_links_and_mode(export):
    Path("mine.sql").write_text("mine")
    Path("mine.sql").chmod(0o600)
    Path("link.sql").symlink_to("mine.sql")
    assert "link.sql already exists: pass --overwrite" in export("old --to sql -o link.sql", status=2)
    assert "does not exist" in export("absent --to sql -o link.sql --overwrite", status=2)
    assert Path("mine.sql").read_text() == "mine"
    export("old --to sql -o link.sql --overwrite")
    assert Path("mine.sql").read_text().startswith("SELECT")
    assert Path("mine.sql").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in Path().iterdir()) == ["link.sql", "mine.sql", "old"]


@pytest.mark.parametrize("name", ["mine.sql", "new.sql"])
def test_a_full_disk_leaves_the_folder_as_it_was(export, monkeypatch, name):
    def write_half(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    Path("mine.sql").write_text("mine")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert f"cannot write {name}: No space left" in export(f"old --to sql -o {name} --overwrite", status=1)
    assert {path.name: path.read_text() for path in Path().iterdir() if path.is_file()} == {"mine.sql": "mine"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("old", "required: --to"),
        ("old --to pmml", "invalid choice"),
        ("old --to onnx", "needs --output"),
        ("old --to onnx -o f --table t", "are for --to sql"),
        ("old --to sql --overwrite", "needs --output"),
        ("old --to sql --table ''", "it is empty"),
        ("old --to sql -o old --overwrite", "not a plain file"),
        ("old --to sql -o new/", "not a plain file"),
        ("old --to sql -o s3a://bucket/f", "not on this machine"),
        (". --to sql", "no saved model"),
    ],
)
def test_a_slip_is_named(export, line, message):
    assert message in export(line, status=2)


def test_a_model_per_group_is_refused_and_one_of_its_groups_exports(export):
    rows = pd.DataFrame({"shop": [*"aabb"], "x": [0.0, 1.0, 5.0, 9.0]})
    KMeans(n_clusters=2, group_col="shop").fit(rows).save("shops")
    assert "model.group(value)" in export("shops --to sql", status=2)
    load("shops").group("b").save("b")
    labelled = duckdb.sql(export("b --to sql --table rows")).df().sort_values("x")
    assert labelled["cluster"].tolist() == load("b").predict(rows).tolist()


def test_without_the_onnx_package_the_error_says_what_to_install(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert export("old --to onnx -o f", status=1).endswith("pip install 'kmeans-spark[onnx]'\n")
    assert not Path("f").exists()


def test_the_examples_of_the_docs_give_the_labels_of_the_fit(spark, tmp_path):
    page = (PROJECT / "docs/export.md").read_text().replace("data/", f"{PROJECT}/data/").replace("out/", f"{tmp_path}/")
    for line in re.findall(r"^kmeans-spark (.*)", page, re.MULTILINE):
        assert main(shlex.split(line)) == 0
    names = {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)), names)
    fitted = pd.read_csv(tmp_path / "sports/assignments.csv").set_index("sport")["cluster"]
    assert names["labelled"].set_index("sport")["cluster"].to_dict() == fitted.to_dict()
    assert names["clusters"].tolist() == fitted.tolist()
