"""From the counts of a column's cells to how it is read: its type and decimal mark, or what is wrong with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kmeans_spark.features.cells import Converter, not_a_number, shown
from kmeans_spark.features.guesses import Kind
from kmeans_spark.io.filesystem import display
from kmeans_spark.io.reading.column_counts import ColumnCounts, LocatedCell
from kmeans_spark.io.reading.read_options import ReadOptions


@dataclass(frozen=True)
class ColumnType:
    """How a column of text is read as a feature, or why it cannot be."""

    kind: Kind
    converter: Converter
    error: str | None = None
    text_in_parquet: bool = False  # a typed column cannot hold its cells
    text_in_csv: bool = False  # its values do not show what was written
    bad_cell: str = ""  # the error in brief
    markers: tuple[str, ...] = ()  # of an empty column: a word such as NA, which could still be a category

    @classmethod
    def of_stored_text(cls, name: str, options: ReadOptions) -> "ColumnType":
        """For a column that is text unless the user names it as a feature."""
        return cls("text", Converter(name, "double", options.decimal or ".", options.na), text_in_parquet=True)


def infer_types(
    columns: Mapping[str, ColumnCounts], paths: Sequence[str], options: ReadOptions, delimiter: str = ","
) -> dict[str, ColumnType]:
    """The type of each column of these files."""
    numeric = [counts for counts in columns.values() if counts.kind == "number"]
    marks = {mark for mark in ".," if any(counts.has(mark) for counts in numeric)}
    numbers = (cell for counts in numeric for form, cell in counts.examples.items() if form.startswith("unit"))
    # --skip-rows applies to every file, and may be advised only above the first number.
    first_data_line = min((cell.line for cell in numbers), default=0) if len(paths) == 1 else 0
    names = {name.lower() for name in columns}
    types = {}
    for name, counts in columns.items():
        if counts.kind == "boolean":
            converter = Converter(name, "boolean", na=options.na)
            types[name] = ColumnType("boolean", converter, None, counts.has("na_number", "na_word"), True)
            continue
        mark = options.decimal or _decimal_mark(counts, marks, delimiter)
        is_integer = counts.filled and not counts.has("double")
        has_fractions = counts.has(".", ",", "either.", "either,")
        in_parquet = counts.has("na_word") or (counts.has("long") and not has_fractions)
        in_csv = in_parquet or counts.has("marker", "na_number") or (counts.has("zeros") and not has_fractions)
        problem = _word_problem(name, counts, names, first_data_line, paths) or _number_problem(name, counts, mark)
        error = f"{location(paths[problem[0].file], problem[0].line)}: {problem[1]}" if problem else None
        bad_cell = f"{name!r} at {_brief(problem[0], paths)}" if problem else ""
        marker = counts.examples.get("marker")
        markers = (marker.value,) if marker and not counts.filled and marker.value not in options.na else ()
        converter = Converter(name, "long" if is_integer else "double", mark or ".", options.na)
        types[name] = ColumnType(counts.kind, converter, error, in_parquet, in_csv, bad_cell, markers)
    return types


def location(path: str, line: int) -> str:
    """A file and a line in it, for a message. Line 0 is left out."""
    return f"{display(path)}, line {line:,}" if line else display(path)


def see_also(others: Sequence[LocatedCell], count: int, paths: Sequence[str]) -> str:
    """The end of a message: the next few places with the same problem, out of `count`."""
    places = [_brief(cell, paths) for cell in others]
    more = f" and {count - len(others):,} more" if count > len(others) else ""
    return f". See also {', '.join(places)}{more}" if places else ""


def _brief(cell: LocatedCell, paths: Sequence[str]) -> str:
    place = location(paths[cell.file], cell.line) if len(paths) > 1 or not cell.line else f"line {cell.line:,}"
    return f"{place} ({shown(cell.value)})" if cell.value else place


def _decimal_mark(counts: ColumnCounts, marks_elsewhere: set[str], delimiter: str) -> str | None:
    """A column's own cells settle its mark; failing that, those of the other numeric columns. None if nothing does."""
    if counts.has(".", ","):
        return "." if counts.has(".") else ","
    if counts.has("either,"):
        return next(iter(marks_elsewhere)) if len(marks_elsewhere) == 1 else None
    if counts.has("either.") and "," in marks_elsewhere:
        # Between commas, a cell such as "1,2" may be a list, which says nothing of other columns.
        if delimiter == ",":
            return "." if "." in marks_elsewhere else None
        return None if "." in marks_elsewhere else ","
    # Semicolons are usual in the countries that write 1.234 for a thousand and more.
    return None if counts.has("either.") and delimiter == ";" and not marks_elsewhere else "."


def _word_problem(
    name: str, counts: ColumnCounts, names: set[str], first_data_line: int, paths: Sequence[str]
) -> tuple[LocatedCell, str] | None:
    if not counts.words:
        return None
    word, *others = counts.words
    if word.line and word.value.lower() in names:
        return word, (
            f"column {name!r} holds {shown(word.value)}, so this line seems to be another header, "
            "unlike the first: save each table as a file of its own, and give their folder as the input"
        )
    hint = " (if this line names the columns, pass --header)" if word.line == 1 else ""
    if 1 < word.line < first_data_line and any(map(str.isalpha, word.value)):
        hint = f" (if this line names the columns, pass --skip-rows {word.line - 1})"
    return word, not_a_number(name, [cell.value for cell in counts.words]) + hint + see_also(
        others, counts.filled - counts.numbers - 1, paths
    )


def _number_problem(name: str, counts: ColumnCounts, mark: str | None) -> tuple[LocatedCell, str] | None:
    examples = counts.examples
    if mark is None:
        ambiguous = examples.get("either,") or examples["either."]
        return ambiguous, (
            f"column {name!r} holds {shown(ambiguous.value)}, and nothing settles whether "
            "that mark is decimal or separates thousands: pass --decimal ',' or --decimal '.'"
        )
    if other := examples.get("," if mark == "." else "."):
        beside = shown(examples[mark].value) if mark in examples else f"--decimal {mark!r}"
        return other, (
            f"column {name!r} holds {shown(other.value)}, whose decimal mark disagrees "
            f"with {beside}: use one mark throughout, or leave the column out with --exclude"
        )
    # A bare 0 among prices is a price, but 0.5 among percentages may be 50%.
    units = [form for form in examples if form.startswith("unit") and (form != "unit" or "unit%" in examples)]
    if len(units) > 1:
        first, second = (examples[form] for form in sorted(units)[:2])
        return second, (
            f"column {name!r} mixes units, {shown(first.value)} and {shown(second.value)}: "
            "use one unit throughout, or leave the column out with --exclude"
        )
    return None
