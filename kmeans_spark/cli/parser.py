"""The grammar of the command line, made from the table in `kmeans_spark.options`."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from kmeans_spark import __version__, options
from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.cli.config import config_arguments
from kmeans_spark.errors import InputError
from kmeans_spark.option_types import WORD, parse_path

# Below a ratio of 0.56, no sport lies in two clusters.
_DEMO: dict[str, Any] = {"k": 3, "threshold": 0.01, "overlap": 0.7}
_GROUPS = {
    "input": options.INPUT,
    "model": options.MODEL,
    "clustering": options.CLUSTERING,
    "features": options.FEATURES,
    "output": options.OUTPUT,
    "running": options.RUNNING,
}
_EXAMPLES = """examples:
  kmeans-spark demo
  kmeans-spark fit customers.csv -k 2..10 --output segments
  kmeans-spark predict new.csv --model segments --output assigned
  kmeans-spark export segments --to sql -o segments.sql
"""


def parse(words: Sequence[str]) -> Arguments:
    """The arguments of a command line and of its config file. They are checked here, before Spark starts."""
    parser = _parser()
    if not words:
        parser.print_help()
        raise InputError("name a command: demo, fit, predict or export")
    known, others = parser.parse_known_args(words)
    given = vars(known)
    if others:
        stray_paths = "input" in given and not others[0].startswith("-")
        hint = "; there is one INPUT, so put a glob, or a name with spaces, in quotes" if stray_paths else ""
        parser.error(f"unrecognized arguments: {' '.join(others[:5])}{hint}")
    if given["command"] == "export":
        return _checked_export(Arguments(**given))
    configured = _configured(parser, given)
    chosen = (_DEMO if given["command"] == "demo" else {}) | configured | given
    if "conf" in chosen:
        chosen["conf"] = dict(configured.get("conf", []) + given.get("conf", []))
    chosen |= {key: tuple(value) for key, value in chosen.items() if isinstance(value, list)}
    arguments = Arguments(**chosen)
    _check(arguments)
    _refuse_idle(arguments, {key for key, value in chosen.items() if value})
    return arguments


def _configured(parser: argparse.ArgumentParser, given: dict[str, Any]) -> dict[str, Any]:
    if "config" not in given:
        return {}
    try:
        return vars(parser.parse_args([given["command"], *config_arguments(given["config"])]))
    except InputError as failure:
        raise InputError(f"{given['config']}: {failure}") from None


def _check(arguments: Arguments) -> None:
    if arguments.command != "demo" and not arguments.input:
        raise InputError(f"name the input: kmeans-spark {arguments.command} INPUT ...")
    if arguments.command == "predict":
        if arguments.model is None:
            raise InputError("predict needs --model, the output folder of a fit")
        if arguments.output is None:
            raise InputError("predict needs --output, a folder for the assignments")
    elif arguments.k is None and arguments.init_path is None:
        raise InputError("say how many clusters: -k 5, a range such as -k 2..10, or -k auto")
    if arguments.init_path is not None:
        if not isinstance(arguments.k, int | None):
            raise InputError("--init PATH fixes the number of clusters: give -k that number, or leave it out")
        if arguments.match is not None:
            raise InputError("--init PATH and --match both number the clusters: give one of them")
    if arguments.quiet and arguments.verbose:
        raise InputError("--quiet and --verbose contradict each other: give one of them")


def _checked_export(arguments: Arguments) -> Arguments:
    if arguments.to == "onnx":
        if arguments.output is None:
            raise InputError("--to onnx needs --output, a file to write")
        if arguments.table or arguments.dialect:
            raise InputError("--table and --dialect are for --to sql: leave them out")
    if arguments.overwrite and arguments.output is None:
        raise InputError("--overwrite needs --output: without it nothing is written")
    return arguments


def _refuse_idle(arguments: Arguments, asked: set[str]) -> None:
    """Refuse an option that would have no effect. `asked` names those that were given and are not off."""
    if arguments.command == "predict" and "report" in asked:
        raise InputError("predict writes no report, only the assignments and summary.json: leave out --report")
    for key in ("report", "assignments", "overwrite", "nearest", "partition_by_cluster"):
        flag = options.BY_KEY[key].flags[0]
        if key in asked and arguments.output is None:
            raise InputError(f"{flag} needs --output: without it nothing is written")
        if key in asked and key in ("nearest", "partition_by_cluster") and not arguments.assignments:
            raise InputError(f"{flag} changes only the assignments: leave out {flag} or --no-assignments")
    if arguments.init_path is not None and arguments.runs not in (None, 1):
        raise InputError("--init PATH is a single start: leave out --runs, or search afresh with --match")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Options that were not given stay absent, so that those of a --config file show through.
        super().__init__(**settings, argument_default=argparse.SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.removeprefix('argument ')} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="kmeans-spark",
        description="Fast, exact, reproducible k-means on Apache Spark.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose, usage, groups in (
        ("demo", "cluster nine sports by their traits", "[--output DIR]", ("clustering", "features")),
        ("fit", "cluster the rows of a table", "INPUT -k K [--output DIR]", ("input", "clustering", "features")),
        ("predict", "assign rows to a fit's clusters", "INPUT --model DIR --output DIR", ("input", "model")),
    ):
        command = commands.add_parser(name, help=purpose, usage=f"%(prog)s {usage} [options]")
        for title in (*groups, "output", "running"):
            group = command.add_argument_group(title)
            for option in _GROUPS[title]:
                if option.usage:
                    _add_option(group.add_argument, option)
    _add_export(commands.add_parser)
    return parser


def _add_export(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """It reads no table and starts no Spark, so it shares none of the other commands' options."""
    purpose = "write a fit's model, with its preparation, as SQL or ONNX"
    command = add_parser("export", help=purpose, usage="%(prog)s DIR --to sql|onnx -o FILE [options]")
    add: Callable[..., object] = command.add_argument
    add("model", metavar="DIR", type=parse_path, help="the output folder of a fit, or a saved model, on this machine")
    add("--to", required=True, choices=("sql", "onnx"), help="the format")
    add("--output", "-o", metavar="FILE", type=parse_path, help="the file to write (default: print the SQL)")
    add("--table", metavar="NAME", type=WORD.parse, default=None, help="the table that the SQL reads (default: input)")
    add("--dialect", choices=("duckdb", "sqlite", "spark"), default=None, help="(default: one text for all three)")
    add("--overwrite", action="store_true", help="replace FILE if it exists")
    add("--verbose", action="store_true", help="print full errors")


def _add_option(add_argument: Callable[..., object], option: options.Option) -> None:
    kind, metavar = option.type, str(option.usage).split()[-1]
    settings: dict[str, Any] = {"action": argparse.BooleanOptionalAction if kind.action == "on_off" else kind.action}
    if kind.parse:
        settings["type"] = kind.parse
    elif kind.choices:
        settings["choices"] = kind.choices
    if metavar not in option.flags:
        settings["metavar"] = metavar
    if option.bare is not None or not option.flags:
        settings |= {"nargs": "?", "const": option.bare}
    add_argument(*option.flags or [option.key], help=_help(option).replace("%", "%%"), **settings)
    if option.negation:
        negated = option.flags[0].replace("--", "--no-")
        add_argument(negated, action="store_const", const=(), dest=option.key, help=option.negation)


def _help(option: options.Option) -> str:
    if option.bare is not None:
        return f"{option.help} (with no value: {option.bare})"
    default = option.cli_default or option.default
    if not default or "default" in option.help:
        return option.help
    return f"{option.help} (default: {'yes' if default is True else default})"
