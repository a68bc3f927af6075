"""Options in messages. A message names them as the library does, and the command line rewrites them as its own.

Messages stay plain text, so they survive the way back from a Spark task.
"""

import ast
import re
import shlex
from typing import Any

from kmeans_spark.options import OPTIONS

# The library's form of each flag; {} stands for the value.
_FORMS = {
    each.flags[0]: each.advice or f"{each.param}={{}}" for each in OPTIONS if each.flags and (each.advice or each.param)
}
_LITERAL = r"""((?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-\d\[\]., ])+)"""


def option(flag: str, value: str | float | list[str] | None = None) -> str:
    """An option for a message: `option("--log", ["a"])` is "`logCols=['a']`", and `option("--log")` is "`logCols`"."""
    return f"`{_FORMS[flag].removesuffix('={}') if value is None else _FORMS[flag].format(repr(value))}`"


def for_command_line(message: str) -> str:
    """The message with all that `option` wrote turned into flags, such as "--log a,b"."""
    for flag, form in _FORMS.items():
        pattern = re.escape(f"`{form}`").replace(r"\{\}", _LITERAL)
        for found in re.finditer(pattern, message):
            message = message.replace(found[0], _as_typed(flag, found[1]))
        message = message.replace(option(flag), flag)
    return message


def _as_typed(flag: str, literal: str) -> str:
    try:
        value: Any = ast.literal_eval(literal)
    except (SyntaxError, ValueError):  # a column's name that only looks like an option
        return f"`{_FORMS[flag].format(literal)}`"
    if isinstance(value, list):
        value = ",".join('"' + name.replace('"', '""') + '"' if {*name} & {*',"'} else name for name in map(str, value))
    # After a space, a negative number would read as another flag.
    return f"{flag}{'=' if flag == '--na' or str(value).startswith('-') else ' '}{shlex.quote(str(value))}"
