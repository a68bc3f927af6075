"""A scoring formula as one SELECT.

    SELECT t.*, (WITH step_1 AS (...), step_2 AS (...) SELECT ... FROM step_2) AS cluster FROM input AS t

Each step is one row, whose columns are named values. They live in a subquery because the engines share no way to
say "every column except these". DISTINCT stops an engine from pasting a step into every use in the next, which
would grow exponentially.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kmeans_spark.errors import InputError
from kmeans_spark.export import sql_cells
from kmeans_spark.export.formula import Elementwise, Formula, Source, constant
from kmeans_spark.export.scoring import Scoring
from kmeans_spark.export.sql_dialects import Dialect, choose_dialect, number

# A step has a column per feature or cluster, and some more; SQLite allows 2,000.
MAX_FEATURES, MAX_CLUSTERS = 1600, 1000
MAX_TERMS = 20_000  # k × d; planning time grows faster than this
_MAX_CHAIN = 64  # a + b + c nests as deep as it is long, and every engine limits that
_MAX_RIVALS = 8  # values compared in one CASE; the engines share no LEAST

TEMPLATES: dict[Elementwise, str] = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "reciprocal": "(1e0 / {})",
    "abs": "abs({})",
    "sqrt": "sqrt({})",
    "log": "ln({})",
    "sin": "sin({})",
    "less": "{} < {}",
    "equal": "{} = {}",
    "or": "({} OR {})",
    "is_missing": "{} IS NULL",
    "where": "CASE WHEN {} THEN {} ELSE {} END",
}


def check_size(k: int, width: int) -> None:
    """Refuse a model that is too large for a query."""
    if k > MAX_CLUSTERS or width > MAX_FEATURES or k * width > MAX_TERMS:
        raise InputError(
            f"The model is too large for a query: it has {k:,} clusters × {width:,} features = {k * width:,} terms. "
            f"The limits are {MAX_CLUSTERS:,} clusters, {MAX_FEATURES:,} features and {MAX_TERMS:,} terms. "
            "Export it to ONNX instead."
        )


def query(scoring: Scoring, table: str, engine: str | None, trim: bool) -> str:
    """The SELECT of the table's columns and the outputs, which are NULL for an unusable row."""
    dialect = choose_dialect(engine, [table, *scoring.outputs, *(column.name for column in scoring.columns)])
    translator = _Translator(dialect, trim)
    (unusable,) = translator.values(scoring.unusable)
    selected = [f"{sql_cells.TABLE_ALIAS}.*"]
    for name, formula in scoring.outputs.items():
        result = _fill(TEMPLATES["where"], unusable, _Sql("NULL"), *translator.values(formula))
        selected.append(f"(\n{translator.steps.subquery(result)}\n) AS {dialect.name(name)}")
    return f"SELECT {', '.join(selected)}\nFROM {dialect.table(table)} AS {sql_cells.TABLE_ALIAS}\n"


@dataclass(frozen=True)
class _Sql:
    text: str
    uses: frozenset[str] = frozenset()  # the named values in it


def _fill(template: str, *operands: _Sql) -> _Sql:
    uses = frozenset[str]().union(*(operand.uses for operand in operands))
    return _Sql(template.format(*(operand.text for operand in operands)), uses)


def _chain(operator: str, values: Sequence[_Sql]) -> _Sql:
    """a + b + c, from left to right. A long one is cut into pieces."""
    if len(values) > _MAX_CHAIN:
        values = [_chain(operator, values[at : at + _MAX_CHAIN]) for at in range(0, len(values), _MAX_CHAIN)]
    return values[0] if len(values) == 1 else _fill(f"({f' {operator} '.join(['{}'] * len(values))})", *values)


def _case(conditions: Sequence[_Sql], results: Sequence[_Sql]) -> _Sql:
    """The result of the first condition that holds, else the last result, which has no condition."""
    branches = [_fill("WHEN {} THEN {}", *pair) for pair in zip(conditions, results[:-1], strict=True)]
    return _fill(f"CASE {'{} ' * len(branches)}ELSE {{}} END", *branches, results[-1]) if branches else results[0]


class _Steps:
    """Named values. Each is computed in the first step that can, and is carried along for as long as it is needed."""

    def __init__(self) -> None:
        self._definitions: dict[str, _Sql] = {}
        self._step_of: dict[str, int] = {}
        self._counts = Counter[str]()

    def define(self, stem: str, *values: _Sql) -> list[_Sql]:
        """The names, such as point_3, by which later steps can use the values.

        They share a step. One that ran ahead would be carried beside its own earlier form, doubling the columns.
        """
        step = max(map(self._last_step, values)) + 1
        return [value if value.text in self._definitions else self._add(stem, value, step) for value in values]

    def subquery(self, result: _Sql) -> str:
        """The steps that the result needs, and then the result."""
        last, needed, steps = self._last_step(result), result.uses, []
        for step in range(last, 0, -1):
            names = [name for name in self._definitions if name in needed]
            computed = {name: self._definitions[name] for name in names if self._step_of[name] == step}
            carried = [name for name in names if name not in computed]
            lines = [f"{value.text} AS {name}" for name, value in computed.items()]
            lines += [", ".join(carried)] if carried else []
            columns = ",\n    ".join(lines)
            select = (
                f"SELECT\n    {columns}" if step == 1 else f"SELECT DISTINCT\n    {columns}\n    FROM step_{step - 1}"
            )
            steps.append(f"step_{step} AS ({select})")
            needed = frozenset(carried).union(*(value.uses for value in computed.values()))
        chain = ",\n  ".join(reversed(steps))
        return f"  WITH {chain}\n  SELECT {result.text} FROM step_{last}"

    def _add(self, stem: str, value: _Sql, step: int) -> _Sql:
        name = f"{stem}_{self._counts[stem]}"
        self._counts[stem] += 1
        self._definitions[name], self._step_of[name] = value, step
        return _Sql(name, frozenset([name]))

    def _last_step(self, value: _Sql) -> int:
        return max((self._step_of[name] for name in value.uses), default=0)


class _Translator:
    """From formulas to SQL, one expression per value."""

    def __init__(self, dialect: Dialect, trim: bool) -> None:
        self._dialect, self._trim = dialect, trim
        self._translated: dict[Formula, list[_Sql]] = {}
        self.steps = _Steps()

    def values(self, formula: Formula) -> list[_Sql]:
        """The formula's `width` expressions."""
        if formula not in self._translated:
            self._translated[formula] = self._translate(formula, [self.values(each) for each in formula.operands])
        return self._translated[formula]

    def _translate(self, formula: Formula, operands: list[list[_Sql]]) -> list[_Sql]:
        detail, first = formula.detail, operands[0] if operands else []
        match formula.operation:
            case "cells":
                return self._cells(detail)
            case "constant":
                return [_Sql(number(value)) for value in detail]
            case "named":
                return self.steps.define(detail, *first)
            case "take":
                return [first[at] for at in detail]
            case "concatenate":
                return [value for operand in operands for value in operand]
            case "any" | "all":
                return [_chain("OR" if formula.operation == "any" else "AND", first)]
            case "sum":
                return [_chain("+", first[lane :: formula.width]) for lane in range(formula.width)]
            case "max":
                return [self._best(first, ">=")[1]]
            case "argmin":
                return [self._best(first, "<=")[0]]
            case "pick":
                return [_case([_fill(f"{{}} = {at}", *operands[1]) for at in range(len(first) - 1)], first)]
            case "for_each":
                rows, function = detail
                results = (self.values(function(*formula.operands, constant(row)))[0] for row in rows)
                # Outside a CASE, DuckDB seeks common subexpressions, in time that grows with the square of k × d.
                return [_fill("CASE WHEN {} IS NOT NULL THEN {} END", first[0], result) for result in results]
            case operation:
                broadcast = [operand * (formula.width // len(operand)) for operand in operands]
                return [_fill(TEMPLATES[operation], *each) for each in zip(*broadcast, strict=True)]

    def _cells(self, source: Source) -> list[_Sql]:
        cells = self.steps.define("cell", *map(_Sql, sql_cells.read(source, self._dialect, self._trim)))
        if source.column.kind == "category":
            return cells
        # In DuckDB and Spark NaN equals itself, so it is the one value but 0 that equals its negative.
        nan_to_null = "CASE WHEN {0} = -{0} AND {0} <> 0 THEN NULL ELSE {0} END"
        return self.steps.define("number", *(_fill(nan_to_null, cell) for cell in cells))

    def _best(self, values: list[_Sql], beats: Literal["<=", ">="]) -> tuple[_Sql, _Sql]:
        """The position and the value of the first that beats all others, found in rounds of a few rivals each."""
        entries = [(_Sql(str(at)), value) for at, value in enumerate(values)]
        while len(entries) > 1:
            groups = (entries[at : at + _MAX_RIVALS] for at in range(0, len(entries), _MAX_RIVALS))
            entries = [self._winner(group, beats) for group in groups]
        return entries[0]

    def _winner(self, group: list[tuple[_Sql, _Sql]], beats: str) -> tuple[_Sql, _Sql]:
        positions, values = zip(*group, strict=True)
        wins = [
            _chain("AND", [_fill(f"{{}} {beats} {{}}", value, later) for later in values[at + 1 :]])
            for at, value in enumerate(values[:-1])
        ]
        return self.steps.define("winner", _case(wins, positions))[0], self.steps.define("best", _case(wins, values))[0]
