"""From arguments to an exit status: 0 done, 2 bad input or arguments, 1 anything else."""

import importlib
import io
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from kmeans_spark.cli.arguments import Arguments, redact
from kmeans_spark.cli.interrupts import interruptible
from kmeans_spark.cli.parser import parse
from kmeans_spark.cli.session import SetupError, root_cause, spark_session
from kmeans_spark.errors import InputError, plain_input_errors
from kmeans_spark.escaping import printable
from kmeans_spark.option_names import for_command_line


def main(words: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show is no failure
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
    except InputError as failure:
        return _fail(redact(str(failure)), 2)
    try:
        with _library_logs(shown=arguments.verbose), interruptible(), plain_input_errors():
            _run(arguments)
    except InputError as failure:
        return _fail(arguments.without_secrets(str(failure)), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 1)
    except BrokenPipeError:  # as under `| head`, once the result is safely published
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as failure:
        if arguments.verbose:
            print(*map(arguments.log_line, traceback.format_exc().split("\n")), sep="\n", file=sys.stderr)
        hint = "" if arguments.verbose or isinstance(failure, SetupError) else " (--verbose shows more)"
        return _fail(arguments.without_secrets(root_cause(failure)) + hint, 1)
    return 0


def _run(arguments: Arguments) -> None:
    if arguments.command == "export":  # it needs no Spark
        importlib.import_module(".export", __package__).run(arguments)
        return
    load = partial(importlib.import_module, ".predict" if arguments.command == "predict" else ".fit", __package__)
    with spark_session(arguments, meanwhile=load) as spark, interruptible(spark.sparkContext.cancelAllJobs):
        print(load().run(spark, arguments), flush=True)


@contextmanager
def _library_logs(shown: bool) -> Iterator[None]:
    """py4j and pyspark log a traceback for failures that they also raise, and that we report in one line."""
    earlier = logging.root.manager.disable
    logging.disable(earlier if shown else logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(earlier)


def _fail(message: str, status: int) -> int:
    print(f"kmeans-spark: error: {printable(for_command_line(message))}", file=sys.stderr)
    return status
