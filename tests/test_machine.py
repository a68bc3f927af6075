import pytest

from kmeans_spark import machine


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 1000}),
        ("0::/yarn/container", {"yarn/memory.max": 2000, "yarn/container/memory.max": 1000}),
        ("0::/pod/job", {"pod/memory.max": 1000, "pod/job/memory.max": "max", "other/memory.max": 5}),
        (
            "5:cpu:/other\n4:memory:/a:b",
            {"memory/a:b/memory.limit_in_bytes": 1000, "memory/other/memory.limit_in_bytes": 5},
        ),
        ("4:memory:/docker/seen-as-the-root", {"memory/memory.limit_in_bytes": 1000}),
    ],
)
def test_memory_is_the_lowest_limit_on_this_process(tmp_path, monkeypatch, membership, limits):
    for name, content in {"self": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "self")
    assert machine.memory_bytes() == 1000


def test_without_cgroups_memory_is_the_physical_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "absent")
    assert machine.memory_bytes() > 1 << 28
