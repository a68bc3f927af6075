"""The Python examples of the docs run as they are written."""

import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/local.md", "docs/groups.md", "docs/recipes.md"])
def test_the_examples_run(page, spark, tmp_path):
    examples = re.findall(r"^```python\n(.*?)^```", (PROJECT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert examples
    # Spark's working folder is fixed once it runs.
    program = "\n".join(examples).replace('"data/', f'"{PROJECT}/data/').replace('"out/', f'"{tmp_path}/')
    exec(compile(program, page, "exec"), {})
