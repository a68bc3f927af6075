"""Where a block keeps things between passes."""

from dataclasses import dataclass, field
from typing import Any, Protocol


class BlockCache(Protocol):
    """Named entries, any of which may be refused or go missing at the price of some work."""

    def get(self, name: str) -> Any | None:
        """An entry to read, shared with other tasks."""

    def put(self, name: str, value: Any) -> None:
        """Store an entry for `get`."""

    def take(self, name: str) -> Any | None:
        """Remove and return an entry, for exclusive use."""

    def give_back(self, name: str, value: Any) -> None:
        """Store a new or a taken entry for `take`."""

    def replace_rows(self, value: Any) -> None:
        """Store what was made of the block's rows, which the cache may then delete."""

    def replacement(self) -> Any | None:
        """What `replace_rows` stored. If it is missing, the block still has its rows."""

    def section(self, name: str) -> "BlockCache":
        """A cache of its own for a block that was made from this one."""


@dataclass
class MemoryCache(BlockCache):
    """A `BlockCache` in a dict."""

    items: dict[str, Any] = field(default_factory=dict)

    def get(self, name: str) -> Any | None:
        return self.items.get(name)

    def put(self, name: str, value: Any) -> None:
        self.items[name] = value

    def take(self, name: str) -> Any | None:
        return self.items.pop(name, None)

    def give_back(self, name: str, value: Any) -> None:
        self.items[name] = value

    def replace_rows(self, value: Any) -> None:
        self.put("replacement", value)

    def replacement(self) -> Any | None:
        return self.get("replacement")

    def section(self, name: str) -> BlockCache:
        section: BlockCache = self.items.setdefault(f"{name}.", MemoryCache())
        return section
