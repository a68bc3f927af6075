import pytest

from kmeans_spark.cli.java import java_problem


@pytest.mark.parametrize(
    ("banner", "problem"),
    [
        ('openjdk version "17.0.15" 2025-04-15', None),
        ('Picked up JAVA_TOOL_OPTIONS: -Xss4m\nopenjdk version "21" 2023-09-19', None),
        ('java version "1.8.0_402"', "Java 8 is too old for Spark"),
        ('openjdk version "11.0.22"', "Java 11 is too old for Spark"),
        ("Unable to locate a Java Runtime.", "Spark needs Java"),
    ],
)
def test_the_java_of_java_home_is_judged_by_its_version(tmp_path, monkeypatch, banner, problem):
    java = tmp_path / "bin/java"
    java.parent.mkdir()
    java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    found = java_problem()
    assert found is None if problem is None else found.startswith(problem)


def test_no_java_at_all_gets_one_line_on_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    [line] = java_problem().splitlines()
    assert "none on the PATH: install Java 17" in line
