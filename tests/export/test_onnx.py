import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from kmeans_spark import InputError
from kmeans_spark.export import to_onnx
from tests.export.cases import array, category, centred_on_rows, model_of, number
from tests.export.engines import in_onnxruntime

MODEL = model_of([number("age"), array("v", 2), category("town", "a", "b")], np.eye(5)[:2], cutoff=1.0)


@pytest.fixture(scope="module")
def session():
    return onnxruntime.InferenceSession(to_onnx(MODEL, {}).SerializeToString())


def test_the_inputs_and_outputs_are_as_documented(session):
    assert [(each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()] == [
        ("age", "tensor(double)", ["rows"]),
        ("v", "tensor(double)", ["rows", 2]),
        ("town", "tensor(string)", ["rows"]),
        ("cluster", "tensor(int64)", ["rows"]),
        ("cluster_outlier", "tensor(bool)", ["rows"]),
    ]


def test_no_rows_give_no_labels(session):
    outputs = session.run(None, {"age": np.zeros(0), "v": np.zeros((0, 2)), "town": np.zeros(0, object)})
    assert [values.shape for values in outputs] == [(0,), (0,)]


def test_a_model_too_large_for_a_query_has_a_graph():
    rows = {"v": np.random.default_rng(0).normal(size=(60, 2003)).tolist()}
    case = centred_on_rows([array("v", 2003)], rows, 40)
    assert in_onnxruntime(case) == case.expected()


def test_a_model_too_large_for_a_file_is_refused_with_its_size():
    with pytest.raises(InputError, match="1,000,000 clusters × 1,000 features"):
        to_onnx(replace(MODEL, centroids=np.broadcast_to(0.0, (1_000_000, 1_000))), {})


def test_without_the_package_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'kmeans-spark\[onnx\]'"):
        to_onnx(MODEL, {})
