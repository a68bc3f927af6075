"""The types of the options' values: how each is read from text, and its limits or choices."""

import csv
import math
import re
import reprlib
from argparse import ArgumentTypeError
from collections.abc import Callable, KeysView, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, get_args

from kmeans_spark.errors import InputError

_MAX_VALUES_AS_LISTS = 1_000_000  # a Python float takes four times the memory of one in an array
_TYPE_NAMES = {bool: "True or False", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class OptionType:
    """What an option's value may be."""

    python_type: Any  # in the library
    parse: Callable[[str], Any] | None = None  # from a word of the command line; None leaves it as it is
    action: Literal["store", "append", "extend", "store_true", "on_off"] = "store"  # as in argparse
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    rule: str = ""  # the limits in words, where the numbers would not do

    def convert(self, value: Any) -> Any:
        """A library parameter as plain Python values of its type. Any other type is a TypeError."""
        return _converted(self.python_type, value)

    def check(self, name: str, value: Any) -> None:
        """Refuse a library parameter that is outside the choices or the limits."""
        if self.choices and value not in self.choices:
            raise InputError(f"{name} must be one of {', '.join(self.choices)}, not '{value}'.")
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            minimum, maximum = self.limits
            rule = f"at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
            raise InputError(f"{name} must be {self.rule or rule}, not {value}.")


def _converted(python_type: Any, value: Any) -> Any:
    if python_type == list[list[float]] and getattr(value, "ndim", 0) == 2 and hasattr(value, "__array__"):
        value = value.__array__()  # a pandas frame would give its names
        if value.size > _MAX_VALUES_AS_LISTS:
            return value
    value = value.toArray() if hasattr(value, "toArray") else value  # Spark's vectors
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's arrays and numbers, and pandas' Index
    if python_type is range:
        ends = _converted(list[int], value)
        # [2, 7] names the ends, and range(2, 8) every value.
        if (len(ends) > 2 or isinstance(value, range)) and ends:
            if ends != list(range(ends[0], ends[0] + len(ends))):
                raise TypeError(f"must rise in steps of 1, and {value} does not.")
            return [ends[0], ends[-1]]
        return ends
    if items := get_args(python_type):
        if isinstance(value, Sequence | KeysView) and not isinstance(value, str):
            return [_converted(items[0], item) for item in value]
    elif python_type in (int, float):
        if type(value) in (int, float) and (python_type is float or value % 1 == 0):
            return python_type(value)
    elif isinstance(value, python_type):
        return value
    raise TypeError(f"must be {_TYPE_NAMES.get(python_type, 'a list')}, not {reprlib.repr(value)}.")


def one_of(*choices: str) -> OptionType:
    """One of these words."""
    return OptionType(str, choices=choices)


def number(python_type: type, minimum: float, maximum: float = math.inf) -> OptionType:
    """An int or a float within these limits, both included."""

    def parse(text: str) -> Any:
        try:
            value = python_type(text)
        except ValueError:
            value = math.nan
        if not minimum <= value <= maximum or value == math.inf:
            rule = f"of {minimum:,} or more" if maximum == math.inf else f"from {minimum:,} to {maximum:,}"
            raise ArgumentTypeError(f"give a {'whole ' * (python_type is int)}number {rule}, not {text!r}")
        return value

    return OptionType(python_type, parse, limits=(minimum, maximum))


def share_or_count(minimum: float, maximum: float, rule: str) -> OptionType:
    """A float within these limits, which the command line also takes as a percentage. `rule` says so in words."""

    def parse(text: str) -> float:
        try:
            value = float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
        except ArithmeticError:
            value = math.nan
        if not minimum <= value <= maximum or value == math.inf or (text.endswith("%") and value >= 1):
            raise ArgumentTypeError(f"give {rule}, not {text!r}")
        return value

    return OptionType(float, parse, limits=(minimum, maximum), rule=rule)


def parse_path(text: str) -> str:
    """No shell has expanded the ~ of a config file, and Hadoop would take the `run-10` of `run-10:30` for a scheme."""
    if re.match(r"[^/:]*:(?!/)", _parse_word(text)) and not PureWindowsPath(text).is_absolute():
        return f"./{text}"
    return f"{Path.home()}{text[1:]}" if text.startswith("~/") else text


def _parse_word(text: str) -> str:
    # An unset shell variable must not pass for the current folder, or for no option at all.
    if not text.strip():
        raise ArgumentTypeError("it is empty: give a value")
    return text


def _parse_cluster_count(text: str) -> int | tuple[int, int] | Literal["auto"]:
    if text == "auto":
        return "auto"
    try:
        ends = [int(end) for end in text.split("..", 1)]
    except ValueError:
        raise ArgumentTypeError(f"give a number (5), a range (2..10) or auto, not {text!r}") from None
    if ends[0] < 1:
        raise ArgumentTypeError(f"k must be at least 1, not {ends[0]}")
    if ends[0] > ends[-1]:
        raise ArgumentTypeError(f"a range runs upwards, as in 2..10, not {text}")
    return ends[0] if ends[0] == ends[-1] else (ends[0], ends[1])


def _parse_columns(text: str) -> tuple[str, ...]:
    """Column names, separated by commas and quoted as in a CSV header."""
    cells = next(csv.reader([text], skipinitialspace=True), [])
    names = tuple(dict.fromkeys(cell.strip() for cell in cells if cell.strip()))
    if not names:
        raise ArgumentTypeError("name at least one column")
    return names


def _parse_location(text: str) -> tuple[str, ...]:
    if len(names := _parse_columns(text)) != 2:
        raise ArgumentTypeError(f"name two columns, latitude and then longitude, not {text!r}")
    return names


def _parse_setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name:
        raise ArgumentTypeError("write it as KEY=VALUE")
    return name, value


TEXT = OptionType(str)
WORD = OptionType(str, _parse_word)
PATH = OptionType(str, parse_path)
SOURCE = OptionType(str, lambda text: text if text.startswith("table:") else parse_path(text))
CLUSTER_COUNT = OptionType(int, _parse_cluster_count, limits=(1, math.inf))
K_RANGE = OptionType(range)
SIZE = share_or_count(math.ulp(0), math.inf, "a size above 0, such as 500, or a share under 100%")
OUTLIER_SHARE = share_or_count(0, 0.5, "a share from 0 to 50%, such as 0.01 for 1%")
COLUMNS = OptionType(list[str], _parse_columns, "extend")
LOCATION = OptionType(list[str], _parse_location)
TEXTS = OptionType(list[str], action="append")
SETTINGS = OptionType(list[str], _parse_setting, "append")
SWITCH = OptionType(bool, action="on_off")  # --name and --no-name
FLAG = OptionType(bool, action="store_true")
