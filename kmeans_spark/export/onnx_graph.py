"""A scoring formula as an ONNX graph. A formula becomes a tensor of (rows, width), with NaN for what is missing."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from kmeans_spark import __version__
from kmeans_spark.errors import InputError
from kmeans_spark.export.formula import Elementwise, Formula, constant
from kmeans_spark.export.scoring import Scoring
from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.kernels.arrays import Floats

_OPSETS = {"": 17, "ai.onnx.ml": 2}  # old ones, which more runtimes have
_IR_VERSION = 8  # that goes with them
_MAX_VALUES = 250_000_000  # of 8 bytes; a protobuf message holds 2 GiB
_VECTORS_BESIDE_CENTROIDS = 4  # fill, offset, unit, and the positions of categories
_NO_CLUSTER = -1

OPERATORS: dict[Elementwise, str] = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "reciprocal": "Reciprocal",  # as Div, onnxruntime would merge it with a product, and round differently
    "abs": "Abs",
    "sqrt": "Sqrt",
    "log": "Log",
    "sin": "Sin",
    "less": "Less",
    "equal": "Equal",
    "or": "Or",
    "is_missing": "IsNaN",
    "where": "Where",
}


def check_size(k: int, width: int) -> None:
    """Refuse a model that is too large for one file."""
    if (k + _VECTORS_BESIDE_CENTROIDS) * width > _MAX_VALUES:
        raise InputError(
            f"The model is too large for ONNX: with {k:,} clusters × {width:,} features, it would take over 2 GB."
        )


def onnx_model(scoring: Scoring) -> onnx.ModelProto:
    """One input per column, and the outputs. An unusable row has the label −1, and is no outlier."""
    taken = {*scoring.outputs, *(column.name for column in scoring.columns)}
    if "" in taken:
        raise InputError("The model reads a column with an empty name, which ONNX does not allow. Rename it.")
    graph = _Graph(name for name in map("value_{}".format, count()) if name not in taken)
    unusable = graph.tensor(scoring.unusable)
    outputs = []
    for name, formula in scoring.outputs.items():
        if formula.operation == "argmin":
            kind, values = TensorProto.INT64, graph.add("Where", unusable, [_NO_CLUSTER], graph.tensor(formula))
        else:
            kind, values = TensorProto.BOOL, graph.add("And", graph.add("Not", unusable), graph.tensor(formula))
        graph.add("Squeeze", values, [1], output=name)
        outputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
    return helper.make_model(
        graph.finish("kmeans", [_input(column) for column in scoring.columns], outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="kmeans-spark",
        producer_version=__version__,
    )


def _input(column: EncodedColumn) -> onnx.ValueInfoProto:
    kind = TensorProto.STRING if column.kind == "category" else TensorProto.DOUBLE
    return helper.make_tensor_value_info(
        column.name, kind, ["rows", column.width] if column.kind == "array" else ["rows"]
    )


class _Graph:
    """The nodes so far. `names` gives unused names for their tensors."""

    def __init__(self, names: Iterator[str], known: dict[Formula, str] | None = None) -> None:
        self._names, self._tensors = names, known or {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node, and return its output. An input is a tensor's name, or else a constant."""
        output = output or next(self._names)
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def finish(self, name: str, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> Any:
        """The nodes as a graph."""
        return helper.make_graph(self._nodes, name, inputs, outputs, self._constants)

    def tensor(self, formula: Formula) -> str:
        """The name of the tensor that holds the formula's values."""
        if formula not in self._tensors:
            self._tensors[formula] = self._translate(formula, [self.tensor(each) for each in formula.operands])
        return self._tensors[formula]

    def _constant(self, values: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(values), name := next(self._names)))
        return name

    def _translate(self, formula: Formula, operands: list[str]) -> str:
        detail, first = formula.detail, operands[0] if operands else ""
        match formula.operation:
            case "cells":
                return self._cells(detail.column)
            case "constant":
                return self._constant(detail)
            case "named":
                return first
            case "take":
                if (np.diff(detail) == 1).all():  # far faster than Gather
                    return self.add("Slice", first, detail[:1], detail[-1:] + 1, [1])
                return self.add("Gather", first, detail, axis=1)
            case "concatenate":
                return self.add("Concat", *operands, axis=1)
            case "any" | "all":
                reduce = "ReduceMax" if formula.operation == "any" else "ReduceMin"
                flags = self.add(reduce, self.add("Cast", first, to=TensorProto.INT32), axes=[1])
                return self.add("Cast", flags, to=TensorProto.BOOL)
            case "sum":  # ReduceSum would add in an order of its own
                by_lane = self.add("Reshape", first, [0, formula.operands[0].width // formula.width, formula.width])
                return self.add("Gather", self.add("CumSum", by_lane, 1), -1, axis=1)
            case "max":
                return self.add("ReduceMax", first, axes=[1])
            case "argmin":
                return self.add("ArgMin", first, axis=1)
            case "pick":
                return self.add("GatherElements", *operands, axis=1)
            case "for_each":
                return self._scan(formula.operands[0], *detail)
            case operation:
                return self.add(OPERATORS[operation], *operands)

    def _cells(self, column: EncodedColumn) -> str:
        if column.kind == "array":
            return column.name
        cells = self.add("Unsqueeze", column.name, [1])
        if column.kind != "category":
            return cells
        positions = self.add(
            "LabelEncoder",
            cells,
            domain="ai.onnx.ml",
            keys_strings=column.categories,
            values_floats=np.arange(column.width, dtype=np.float32).tolist(),
            default_float=np.nan,
        )
        return self.add("Cast", positions, to=TensorProto.DOUBLE)

    def _scan(self, values: Formula, rows: Floats, function: Callable[[Formula, Formula], Formula]) -> str:
        """A loop over the constant rows. Taking all k at once would need k times the memory of the input."""
        row, row_name = constant(rows[0]), next(self._names)
        body = _Graph(self._names, {values: self.tensor(values), row: row_name})
        result = body.tensor(function(values, row))
        inputs = [helper.make_tensor_value_info(row_name, TensorProto.DOUBLE, [row.width])]
        outputs = [helper.make_tensor_value_info(result, TensorProto.DOUBLE, ["rows", 1])]
        stacked = self.add("Scan", rows, body=body.finish("for_each", inputs, outputs), num_scan_inputs=1)
        return self.add("Transpose", self.add("Squeeze", stacked, [2]))
