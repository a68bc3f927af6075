"""What a column of text holds, counted over all its cells. Each task counts its own, and the driver adds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple, SupportsIndex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.features import cells as meaning
from kmeans_spark.features.cells import as_mask, matches
from kmeans_spark.features.guesses import Kind
from kmeans_spark.kernels.arrays import Ints, Mask

MAX_SHOWN = 5  # bad rows, or columns, in one message

_POSITION = attrgetter("file", "line")
_PLAIN_INTEGER = r"-?(?:0|[1-9][0-9]{0,14})"


class LocatedCell(NamedTuple):
    """A cell and where it is."""

    file: int
    line: int  # 0 in a format that has no lines
    value: str


@dataclass(frozen=True)
class ColumnCounts:
    """Counts of a column's cells, its first few words, and the first cell of each form. The forms:

    "." and ","         a number that can only have this decimal mark: 0.5
    either. either,     a number whose value depends on the mark: 1,234
    unit$, unit%, ...   a number with this sign; `unit` has none
    double              a number that is not written as an integer
    zeros, long         an integer that its value would not show: 007, or 16 digits
    marker              a usual sign of a missing value: NA
    na_number, na_word  a value given to --na
    """

    filled: int = 0
    numbers: int = 0
    booleans: int = 0
    examples: Mapping[str, LocatedCell] = field(default_factory=dict)
    words: tuple[LocatedCell, ...] = ()  # cells that are no numbers

    def __add__(self, other: "ColumnCounts") -> "ColumnCounts":
        earlier = {
            form: min(self.examples.get(form, cell), cell, key=_POSITION) for form, cell in other.examples.items()
        }
        counts = self.filled + other.filled, self.numbers + other.numbers, self.booleans + other.booleans
        words = sorted(self.words + other.words, key=_POSITION)[:MAX_SHOWN]
        return ColumnCounts(*counts, {**self.examples, **earlier}, tuple(words))

    @property
    def kind(self) -> Kind:
        """What most of the filled cells are."""
        if not self.filled:
            return "empty"
        if 2 * self.numbers > self.filled:
            return "number"
        return "boolean" if self.booleans == self.filled else "text"

    def has(self, *forms: str) -> bool:
        """Whether any cell has one of these forms."""
        return any(form in self.examples for form in forms)

    def moved(self, file: int, lines_before: int) -> "ColumnCounts":
        """With files and lines counted from the start of the input, and no longer from a split in this file."""
        return self.relocated(lambda cell: LocatedCell(cell.file + file, cell.line + lines_before, cell.value))

    def relocated(self, move: Callable[[LocatedCell], LocatedCell]) -> "ColumnCounts":
        """With each cell in another place."""
        examples = {form: move(cell) for form, cell in self.examples.items()}
        return replace(self, examples=examples, words=tuple(map(move, self.words)))

    @property
    def usual_pattern(self) -> str | None:
        """A pattern for cells that would show no new form, if there is a simple one."""
        if self.numbers == 0 and self.booleans < self.filled and len(self.words) == MAX_SHOWN:
            return r'[A-Za-z][^,;\t|"\r\n]{3}[^,;\t|"\r\n]*'  # longer than NA, N/A and NaN
        if self.numbers < self.filled or not self.has("unit"):
            return None
        if self.has("."):
            return r"-?[0-9]+(?:\.[0-9]+)?(?:[eE]-[0-9]+)?"
        return r"-?[0-9]{1,15}" if self.has("zeros") else _PLAIN_INTEGER

    def with_usual(self, count: int) -> "ColumnCounts":
        """With this many more cells that show no new form."""
        return replace(self, filled=self.filled + count, numbers=self.numbers + (count if self.numbers else 0))

    def with_cells(self, written: pa.StringArray, lines: Ints | None, na: Sequence[str]) -> "ColumnCounts":
        """With these cells too, which are on these lines."""
        cells, forms = written, {}
        is_plain = not na and meaning.plain_numbers(cells) is not None
        if not is_plain:
            cells = meaning.trimmed(written, [*meaning.MISSING, *na])
            is_plain = meaning.plain_numbers(cells) is not None
            for cell in written.filter(cells.is_null()).drop_null().unique().to_pylist():
                if cell.strip():
                    forms[_form_of_missing(cell.strip())] = as_mask(pc.equal(written, cell))
        filled = len(cells) - cells.null_count
        word_rows, booleans = np.empty(0, int), 0
        if filled and not (is_plain and self.has(".") and self.has("unit")):
            forms |= _forms_of_filled(cells, is_plain)
            word_rows = np.flatnonzero(forms.pop("word"))
        if len(word_rows):
            booleans = pc.is_in(pc.ascii_lower(cells), pa.array(meaning.BOOLEAN_WORDS)).true_count

        def example(row: SupportsIndex) -> LocatedCell:
            return LocatedCell(0, 0 if lines is None else int(lines[row]), written[row].as_py().strip())

        examples = {form: example(found.argmax()) for form, found in forms.items() if found.any()}
        words = tuple(map(example, word_rows[:MAX_SHOWN]))
        return self + ColumnCounts(filled, filled - len(word_rows), booleans, examples, words)


def _form_of_missing(cell: str) -> str:
    if cell in meaning.MISSING:
        return "marker"
    return "na_number" if meaning.is_number(cell) else "na_word"


def _forms_of_filled(cells: pa.StringArray, is_plain: bool) -> dict[str, Mask]:
    """Which cells have each form, and which are a "word". Patterns are slow, so each runs only where it could match."""
    is_filled, text = as_mask(cells.is_valid()), meaning.joined(cells).to_pybytes()
    signs = [sign for sign in ".," + meaning.UNITS if sign.encode() in text]
    by_point = is_filled if is_plain else matches(cells, meaning.NUMBER["."])
    by_comma = matches(cells, meaning.NUMBER[","]) if signs else by_point
    is_number, by_either = by_point | by_comma, by_point & by_comma
    forms = {"word": is_filled & ~is_number, ".": by_point & ~by_comma, ",": by_comma & ~by_point, "unit": is_number}
    for sign in signs if is_number.any() else ():
        has_sign = as_mask(pc.match_substring(cells, sign))
        if sign in meaning.UNITS:
            forms[f"unit{sign}"], forms["unit"] = is_number & has_sign, forms["unit"] & ~has_sign
        else:
            forms[f"either{sign}"] = by_either & has_sign
    if (by_point != by_comma).any():
        forms["double"] = by_point != by_comma
    elif is_number.any() and (is_number & ~matches(cells, f"^{_PLAIN_INTEGER}$")).any():
        # R writes the integer 100000 as 1e+05.
        forms["double"] = is_number & ~matches(cells, r"^[-+]?([0-9]{1,15}|[0-9]{1,6}[eE]\+?0?[0-9])$")
        forms["zeros"], forms["long"] = matches(cells, r"^0[0-9]+$"), matches(cells, r"^[-+]?[0-9]{16,}$")
    return forms
