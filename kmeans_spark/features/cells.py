"""What the text of a cell means: a number, a boolean, or a missing value."""

import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.errors import InputError
from kmeans_spark.kernels.arrays import Mask

# Among numbers and booleans. Among categories these are words like any other: NA is North America.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "Null", "NaN", "nan", "NAN", "?", "\\N")
TRUE_WORDS = ("true", "yes", "t", "y")
BOOLEAN_WORDS = (*TRUE_WORDS, "false", "no", "f", "n")
UNITS = "$€£¥₹%"

_GROUPING = " \u00a0\u202f'’"
_PROBE_CELLS = 32
_MAX_SHOWN_CHARACTERS = 60


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUPING}][0-9]{{3}})+)"
    exponent = r"[eE](?:-[0-9]+|\+?0*(?:[12]?[0-9]{1,2}|30[0-7]))"  # a larger one is infinity
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:{exponent})?"
    sign, unit, gap = "[-+−]?", f"[{UNITS}]", "[ \u00a0\u202f]?"
    amount = f"(?:(?:{unit}{gap})?{digits}|{digits}{gap}{unit})"
    # Accountants put a negative amount in brackets, or its sign last.
    return rf"^(?:{sign}{amount}|{unit}{gap}{sign}{digits}|\({amount}\)|{amount}-)$"


# By decimal mark. Both Python and Arrow's RE2 read these patterns.
NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(NUMBER.values()))


@dataclass(frozen=True)
class Converter:
    """Turns one column's text into values."""

    name: str
    type: Literal["long", "double", "boolean", "string"]
    decimal: str = "."
    na: tuple[str, ...] = ()
    lenient: bool = False  # a word among numbers becomes null, and is no error

    def convert(self, cells: pa.StringArray) -> pa.Array:
        """The cells' values, with null for the missing ones."""
        if self.type == "string":
            return pc.utf8_normalize(trimmed(cells, ["", *self.na]), "NFC")
        if self.type == "boolean":
            words = pc.ascii_lower(trimmed(cells, [*MISSING, *self.na]))
            return pc.less(pc.index_in(words, pa.array(BOOLEAN_WORDS)), len(TRUE_WORDS))
        numbers = plain_numbers(cells) if self.decimal == "." else None
        if numbers is None:
            numbers = self._numbers(trimmed(cells, [*MISSING, *self.na]))
        if codes := numbers_among(self.na, self.decimal):
            numbers = pc.if_else(pc.is_in(numbers, pa.array(codes)), None, numbers)
        return numbers.cast(pa.int64()) if self.type == "long" else numbers

    def _numbers(self, cells: pa.StringArray) -> pa.DoubleArray:
        if self.decimal == "." and (numbers := plain_numbers(cells)) is not None:
            return numbers
        is_word = as_mask(cells.is_valid()) & ~matches(cells, NUMBER[self.decimal])
        if is_word.any() and not self.lenient:
            raise InputError(not_a_number(self.name, cells.filter(is_word).unique()[:3].to_pylist()))
        thousands = "," if self.decimal == "." else "."
        bare = pc.replace_substring_regex(pc.if_else(is_word, None, cells), f"[{thousands}{_GROUPING}{UNITS}+]", "")
        bare = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*)-$|^−(.*)$", r"-\1\2\3")
        return pc.replace_substring(bare, ",", ".").cast(pa.float64())


def trimmed(cells: pa.StringArray, missing: Sequence[str]) -> pa.StringArray:
    """The cells without surrounding spaces, and with null for those in `missing`."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)


def plain_numbers(cells: pa.StringArray) -> pa.DoubleArray | None:
    """The fast path: the cells' values, if all are finite and written as a program would write them."""
    try:
        cells[:_PROBE_CELLS].cast(pa.float64())  # a cast that fails is slow, as it still visits every cell
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers if pc.all(pc.is_finite(numbers), min_count=0).as_py() else None


def numbers_among(texts: Sequence[str], decimal: str) -> list[float]:
    """The values of the texts that are numbers. This decimal mark is tried first."""
    numbers = []
    for text in texts:
        if marks := [mark for mark in (decimal, ".", ",") if re.match(NUMBER[mark], text)]:
            numbers += Converter("", "double", marks[0]).convert(pa.array([text])).to_pylist()
    return numbers


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number, with either decimal mark."""
    return _ANY_NUMBER.match(cell) is not None


def matches(texts: pa.StringArray, pattern: str) -> Mask:
    """Which texts hold a match of the regular expression."""
    return as_mask(pc.match_substring_regex(texts, pattern))


def as_mask(flags: pa.BooleanArray) -> Mask:
    """Arrow's booleans as NumPy's, with False for null."""
    return np.asarray(flags.fill_null(False))


def joined(texts: pa.Array) -> pa.Buffer:
    """The bytes of a string or binary array, end to end, with no copy."""
    _, offsets, content = texts.buffers()
    wide = pa.types.is_large_binary(texts.type) or pa.types.is_large_string(texts.type)
    bounds = np.frombuffer(offsets, np.int64 if wide else np.int32, texts.offset + len(texts) + 1)
    return content[int(bounds[texts.offset]) : int(bounds[-1])]


def shown(value: str, limit: int = _MAX_SHOWN_CHARACTERS) -> str:
    """A user's text, safe and short enough for a message of one line."""
    return repr(value if len(value) <= limit else value[:limit] + "...")


def not_a_number(name: str, words: Sequence[str]) -> str:
    """The message for words in a numeric column."""
    options = " ".join(
        f"--na={shlex.quote(word)}" for word in dict.fromkeys(words) if len(word) <= _MAX_SHOWN_CHARACTERS
    )
    advice = f"pass {options} for what marks a missing value, " if options else ""
    return (
        f"column {name!r} holds {shown(words[0])}, which is not a finite number: correct it, "
        f"{advice}or leave the column out with --exclude"
    )


def category_notices(categories: Mapping[str, Sequence[str]]) -> list[str]:
    """Given each column's categories, notices of those that may be missing values, or one category typed twice."""
    notices = []
    for name, words in categories.items():
        notices += [
            f"Column {name!r} holds {word!r}, which was taken as a category. If it marks a missing value, "
            f"pass --na {shlex.quote(word)}."
            for word in words
            if word and word in MISSING
        ]
        spellings: dict[str, list[str]] = {}
        for word in words:
            spellings.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip("."), []).append(word)
        if alike := next((found for found in spellings.values() if len(found) > 1), None):
            notices.append(
                f"Column {name!r} holds both {shown(alike[0])} and {shown(alike[1])}, which were taken as two "
                "categories. If they are one, spell them alike."
            )
    return notices
