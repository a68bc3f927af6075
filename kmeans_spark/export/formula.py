"""Arithmetic that is written down rather than done, so that it can be translated.

A formula stands for `width` values of each row. As in NumPy, one of width 1 combines with one of any width.
Numbers are float64. A number may be missing: then so is any arithmetic on it, and no comparison with it holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.kernels.arrays import Floats, Ints, Mask

Operand: TypeAlias = "Formula | Floats | float"
Elementwise: TypeAlias = Literal[
    "add", "subtract", "multiply", "divide", "reciprocal", "abs", "sqrt", "log", "sin",
    "less", "equal", "or", "is_missing", "where",
]  # fmt: skip
Structural: TypeAlias = Literal[
    "cells", "constant", "named", "take", "concatenate", "any", "all", "sum", "max", "argmin", "pick", "for_each"
]


@dataclass(frozen=True, eq=False)
class Formula:
    """An operation on other formulas."""

    operation: Elementwise | Structural
    operands: tuple[Formula, ...]
    width: int
    detail: Any = None  # what the operation needs besides its operands

    def __add__(self, other: Operand) -> Formula:
        return elementwise("add", self, other)

    def __sub__(self, other: Operand) -> Formula:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: float) -> Formula:
        return elementwise("subtract", other, self)

    def __mul__(self, other: Operand) -> Formula:
        return elementwise("multiply", self, other)

    def __truediv__(self, other: Operand) -> Formula:
        return elementwise("divide", self, other)

    def __abs__(self) -> Formula:
        return elementwise("abs", self)

    def __lt__(self, other: Operand) -> Formula:
        return elementwise("less", self, other)

    def __gt__(self, other: Operand) -> Formula:
        return elementwise("less", other, self)

    def __or__(self, other: Formula) -> Formula:
        return elementwise("or", self, other)

    def __getitem__(self, positions: slice | Mask | Ints) -> Formula:
        every = np.arange(self.width)
        taken = every[positions]
        return self if np.array_equal(taken, every) else Formula("take", (self,), len(taken), taken)

    def replaced(self, marked: Mask, others: Formula) -> Formula:
        """These values, with `others` in the marked places."""
        positions = np.where(marked, self.width + np.cumsum(marked) - 1, np.arange(self.width))
        return others if marked.all() else concatenate([self, others])[positions]

    def equals(self, other: Operand) -> Formula:
        """Whether the values are equal."""
        return elementwise("equal", self, other)

    def is_missing(self) -> Formula:
        """Whether each value is missing."""
        return elementwise("is_missing", self)

    def named(self, name: str) -> Formula:
        """The same values, to be computed once however often they are used."""
        return Formula("named", (self,), self.width, name)

    def across(self, operation: Literal["any", "all", "max", "argmin"]) -> Formula:
        """One value from all of a row's. `argmin` is the position of the first of the least."""
        return Formula(operation, (self,), 1)

    def sum(self, lanes: int = 1) -> Formula:
        """`lanes` totals, each added from left to right: value i goes to total i mod `lanes`."""
        return self if self.width == lanes else Formula("sum", (self,), lanes)

    def pick(self, position: Formula) -> Formula:
        """The one value at a position that `argmin` gave."""
        return Formula("pick", (self, position), 1)

    def for_each(self, rows: Floats, function: Callable[[Formula, Formula], Formula]) -> Formula:
        """(k,): the one value of function(self, row), for each of (k, width) constant rows."""
        return Formula("for_each", (self,), len(rows), (rows, function))


@dataclass(frozen=True)
class Source:
    """An input column, and what it takes to read it where it is stored as text."""

    column: EncodedColumn
    na: tuple[str, ...]  # more spellings of a missing value
    may_be_boolean: bool


def cells(source: Source) -> Formula:
    """A column's number, its array's elements, or its category's position. An unseen category is missing.

    A cell that cannot be read, such as an array of the wrong length, is a value too large for a feature.
    """
    return Formula("cells", (), source.column.width if source.column.kind == "array" else 1, source)


def constant(values: Floats | Sequence[float] | float) -> Formula:
    """The same values for every row. NaN is missing."""
    array = np.atleast_1d(np.asarray(values, np.float64))
    return Formula("constant", (), len(array), array)


def elementwise(operation: Elementwise, *operands: Operand) -> Formula:
    """An operation on the operands' first values, on their second values, and so on."""
    formulas = tuple(operand if isinstance(operand, Formula) else constant(operand) for operand in operands)
    return Formula(operation, formulas, max(formula.width for formula in formulas))


def where(condition: Formula, then: Operand, otherwise: Operand) -> Formula:
    """`then` where the condition holds, else `otherwise`."""
    return elementwise("where", condition, then, otherwise)


def concatenate(formulas: Iterable[Formula]) -> Formula:
    """The values of one or more formulas, side by side."""
    parts = tuple(formulas)
    return parts[0] if len(parts) == 1 else Formula("concatenate", parts, sum(part.width for part in parts))
