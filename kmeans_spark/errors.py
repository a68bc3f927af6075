"""The one error that users can fix themselves, and its way back from a Spark task."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kmeans_spark.escaping import printable


class InputError(ValueError):
    """Bad input or arguments. The message is one line that names the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


# How Python prints the class in a traceback. SQL's raise_error can use the same prefix.
TASK_ERROR_PREFIX = f"{InputError.__module__}.{InputError.__name__}: "


def input_error_in(failure: Exception) -> InputError | None:
    """The InputError in a task that caused this failure of Spark's, if one did."""
    found = re.search(re.escape(TASK_ERROR_PREFIX) + r"(.*?)(?: SQLSTATE: \w+)?$", str(failure), re.M)
    return InputError(found[1]) if found else None


@contextmanager
def plain_input_errors() -> Iterator[None]:
    """Turn a Spark failure that an InputError in a task caused back into that InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as failure:
        if found := input_error_in(failure):
            raise found from None
        absent = re.search(r"ModuleNotFoundError: No module named '(\w+)", str(failure))
        if absent:
            raise InputError(
                f"The executors' Python has no module '{absent[1]}'. Install it there, or ship it with "
                "--py-files and --archives as docs/cluster.md describes."
            ) from None
        raise
