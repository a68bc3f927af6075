"""Reading many small files as one text. By itself, a file costs as much as thousands of its rows do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from kmeans_spark.io.reading.delimited.parsing import Layout
from kmeans_spark.io.reading.splits import Split

_SMALL_BYTES = 256 << 10
_PACK_BYTES = 4 << 20


@dataclass(frozen=True)
class Pack:
    """One split of any size; or several small files that have one layout, and the same header as their first line."""

    layout: Layout
    splits: list[Split]
    chunks: Iterable[bytes] = ()  # of one split that is not such a file
    contents: list[bytes] = field(default_factory=list)  # of such files, each ending in a line feed

    def without_later_headers(self) -> Iterable[bytes]:
        """Its bytes, as those of one split."""
        if not self.contents:
            return self.chunks
        return [b"".join([self.contents[0], *(content.partition(b"\n")[2] for content in self.contents[1:])])]


def packs(text: Iterable[tuple[Split, Iterable[bytes]]], layouts: Sequence[Layout]) -> Iterator[Pack]:
    """A task's splits. `layouts` has one for each file. Read each pack before asking for the next."""
    small: dict[Split, bytes] = {}
    kind: tuple[Layout, bytes] | None = None  # of those files: their layout and header
    size = 0

    def packed() -> Iterator[Pack]:
        if kind and small:
            yield Pack(kind[0], sorted(small), contents=[small[split] for split in sorted(small)])
            small.clear()

    for split, chunks in text:
        layout, rest = layouts[split[0]], iter(chunks)
        start = list(islice(rest, 2))
        if len(start) != 1 or split[1] != 0 or not _can_be_packed(start[0], layout):
            yield from packed()
            yield Pack(layout, [split], chain(start, rest))
            continue
        content, its_kind = start[0], (layout, start[0].partition(b"\n")[0])
        if its_kind != kind or size >= _PACK_BYTES:
            yield from packed()
            kind, size = its_kind, 0
        small[split] = content if content.endswith(b"\n") else content + b"\n"
        size += len(content)
    yield from packed()


def _can_be_packed(content: bytes, layout: Layout) -> bool:
    """Whether it is small, its first line is its header, and its line feeds are just where its lines end."""
    if len(content) > _SMALL_BYTES or layout.skipped_lines != 1 or layout.dialect.lines_are_rows:
        return False
    is_plain = "a\n".encode(layout.dialect.encoding).endswith(b"a\n")  # unlike UTF-16
    return is_plain and b"\n" in content and content.count(b"\r") == content.count(b"\r\n")
