"""How columns are to become points."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FeatureOptions:
    columns: tuple[str, ...]  # numeric, boolean, array or vector
    categorical: tuple[str, ...] = ()
    logged: tuple[str, ...] = ()
    scale: str = "none"
    missing: str | None = None  # None: the mean for plain columns, an error inside arrays and vectors
