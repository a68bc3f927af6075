"""Numbers and names, as short text for people."""

import math
import unicodedata
from bisect import bisect
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from kmeans_spark.escaping import CONTROL_CHARACTER
from kmeans_spark.kernels.arrays import Floats


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, with no exponent in the everyday range."""
    if value is None or not math.isfinite(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e13:
        # Years read badly with a comma.
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def amount(total: float) -> str:
    """A total, such as a weight, written like the counts beside it."""
    return f"{total:,.0f}" if 1000 <= total < 1e13 else number(total)


def digits_to_distinguish(values: Floats) -> int:
    """Enough significant digits to tell apart values that are close together, as latitudes are."""
    finite = values[np.isfinite(values)]
    span = np.ptp(finite) if len(finite) else 0
    return int(np.clip(3 + np.log10(np.abs(finite).max() / span), 4, 10)) if span else 4


def position(latitude: float, longitude: float, extent: float) -> str:
    """Such as 41.9°N 87.6°W, with enough decimals to tell apart positions that span `extent` degrees."""
    decimals = int(np.clip(3 - math.log10(extent or 1), 1, 6))
    north, east = "S" if latitude < 0 else "N", "W" if longitude < 0 else "E"
    return f"{abs(latitude):.{decimals}f}°{north} {abs(longitude):.{decimals}f}°{east}"


def percent(share: float) -> str:
    """Only nothing is 0%, and only everything is 100%."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def size_limits(minimum: float, maximum: float, total: float, is_weighted: bool) -> str:
    """Such as "at least 50 rows in each cluster". A maximum of the `total` is no limit."""
    low, high = amount(minimum), amount(maximum)
    span = f"at least {low}" if maximum >= total else f"{low} to {high}" if minimum else f"at most {high}"
    span = low if minimum == maximum else span
    return f"a weight of {span} in each cluster" if is_weighted else f"{span} rows in each cluster"


def joined(items: Sequence[object]) -> str:
    """Such as "3, 5 and 8"."""
    return " and ".join(filter(None, [", ".join(map(str, items[:-1])), str(items[-1])]))


def clipped(text: str, length: int = 60, keep_end: bool = True) -> str:
    """One line of at most `length` columns. By default the middle goes, since long names often differ at the end."""
    if len(text) > length or _columns(text) > length:
        tail = _leading(text[: -length - 1 : -1], length // 3)[::-1] if keep_end else ""
        text = _leading(text, length - _columns(tail) - 1) + "…" + tail
    # Descriptions reach terminals too, where control characters are commands.
    return CONTROL_CHARACTER.sub(" ", text)


def _columns(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_columns, text))


def _leading(text: str, columns: int) -> str:
    text = text[:columns]
    return text if text.isascii() else text[: bisect(list(accumulate(map(_character_columns, text))), columns)]


@cache
def _character_columns(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
