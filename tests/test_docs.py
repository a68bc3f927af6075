"""The examples of the docs run as they are written, and do what the pages say."""

import json
import re
import shlex
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from kmeans_spark.cli import main

PROJECT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in PROJECT.glob("docs/*.md"))]
WILD_PAYMENTS = [7, 8, 9]


def examples(page):
    """The (language, code) of each example, in order."""
    found = re.findall(r"^```(python|sh)\n(.*?)^```", (PROJECT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return found


def run(page):
    """Run a page's commands and Python in order, and return the Python's variables."""
    variables = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page, "exec"), variables)
            continue
        for line in code.splitlines():
            program, *words = shlex.split(line)
            assert (program, main(words)) == ("kmeans-spark", 0), line
    return variables


def customers(random):
    """Three segments, of 150, 100 and 50."""
    segment = np.repeat([0, 1, 2], [150, 100, 50])
    spend = np.array([80, 600, 4000])[segment] * random.lognormal(0, 0.3, 300)
    return pd.DataFrame({
        "customer_id": range(300),
        "email": [f"customer{number}@example.com" for number in range(300)],
        "joined": pd.date_range("2020-01-01", periods=300),
        "age": random.normal(np.array([25, 62, 42])[segment], 3).round(),
        "visits": random.poisson(np.array([30, 5, 60])[segment]),
        "spend": np.where(np.arange(300) % 60, spend.round(2), np.nan),
        "plan": np.array(["basic", "family", "premium"])[segment],
    })  # fmt: skip


def documents(random):
    """Twenty topics of ten titles each."""
    topic = np.arange(200) % 20
    vectors = 5 * random.normal(size=(20, 16))[topic] + random.normal(size=(200, 16))
    titles = [f"Topic {number}" for number in topic]
    return pd.DataFrame({"id": range(200), "title": titles, "embedding": list(vectors.astype(np.float32))})


def accounts(random):
    """A crowded city in a thinly settled country."""
    spread = np.repeat([0.3, 2.0], [200, 100])
    return pd.DataFrame({
        "name": [f"Account {number}" for number in range(300)],
        "lat": random.normal(48, spread),
        "lon": random.normal(2, spread),
        "hours": random.integers(1, 9, 300),
    })  # fmt: skip


def payments(random):
    """Three usual kinds, and a few wild amounts."""
    usual = np.array([[20, 2], [90, 10], [200, 4]])[np.arange(600) % 3]
    table = pd.DataFrame(random.normal(usual, [5, 0.5]).round(2), columns=["amount", "minutes"])
    table.loc[WILD_PAYMENTS, "amount"] = [5000, 7000, 9000]
    return table.rename_axis("payment_id").reset_index()


@pytest.fixture
def in_folder_of_inputs(spark, tmp_path, monkeypatch):
    """Work in a folder that holds the files which the pages name."""
    random = np.random.default_rng(0)
    for name, make in {"customers": customers, "accounts": accounts, "payments": payments, "today": payments}.items():
        make(random).to_csv(tmp_path / f"{name}.csv", index=False)
    documents(random).to_parquet(tmp_path / "documents.parquet")

    # The JVM is already running, so it does not follow this process to another folder.
    monkeypatch.chdir(tmp_path)
    hadoop = spark._jvm.org.apache.hadoop.fs
    files = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
    earlier = files.getWorkingDirectory()
    files.setWorkingDirectory(hadoop.Path(str(tmp_path)))
    yield
    files.setWorkingDirectory(earlier)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/library.md", "docs/local.md", "docs/groups.md", "docs/embeddings.md"]
)
def test_the_python_examples_run(page, spark, tmp_path):
    program = "\n".join(code for language, code in examples(page) if language == "python")
    assert program
    program = program.replace('"data/', f'"{PROJECT}/data/').replace('"out/', f'"{tmp_path}/')
    exec(compile(program, page, "exec"), {})


@pytest.mark.parametrize("page", ["docs/features.md", "docs/limits.md"])
def test_the_commands_and_examples_run(page, in_folder_of_inputs):
    run(page)


def test_the_recipes_do_their_jobs(in_folder_of_inputs):
    variables = run("docs/recipes.md")

    nightly = json.loads(Path("segments/summary.json").read_text())
    assert nightly["sizes"] == [150, 100, 50]
    assert nightly["match"]["moved"] == pytest.approx([0, 0, 0])
    assert "@example.com" not in Path("segments/report.html").read_text()

    assert variables["topic"]["title"].value_counts().tolist() == [10]

    hours = pd.read_csv("territories/assignments.csv").groupby("cluster")["hours"]
    assert (hours.sum() - hours.sum().mean()).abs().max() <= hours.max().max()
    assert len(hours) == 6

    assert variables["suspects"]["payment_id"].tolist()[:3] == WILD_PAYMENTS[::-1]
    assert len(variables["suspects"]) < 30

    with duckdb.connect() as database:
        database.execute("CREATE TABLE customers AS FROM 'customers.csv'")
        database.execute("CREATE VIEW segmented AS " + Path("segments.sql").read_text())
        scored = database.sql("SELECT cluster FROM segmented ORDER BY customer_id").df()
    assert scored["cluster"].tolist() == pd.read_csv("segments/assignments.csv")["cluster"].tolist()
    assert variables["cluster"] == 0

    assert variables["labelled"].select("prediction").distinct().count() == 3


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (PROJECT / page).read_text()):
        target = (PROJECT / page).parent / name if name else PROJECT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], name
