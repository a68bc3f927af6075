"""How the rows given to `predict` differ from those that the model was fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kmeans_spark.api.model_format import ModelContents


@dataclass(frozen=True)
class Population:
    """One set of rows, as a model sees it."""

    rows: int  # with a cluster or without
    sizes: Sequence[int]
    cost: float  # this and the weight are of the rows that have a cluster, less the outliers
    weight: float
    missing: Mapping[str, int]  # empty cells, by input column
    weightless: Sequence[int] | int = 0  # rows of weight 0 among the sizes; those of a fit have none
    outlier_rows: int = 0
    weights: Sequence[float] = ()  # by cluster; a model does not keep those of its fit
    unseen: Mapping[str, int] = field(default_factory=dict)  # cells of a new category, by input column

    @property
    def shares(self) -> list[float]:
        """Each cluster's share of the rows, less those of weight 0."""
        counted = np.subtract(self.sizes, self.weightless)
        return list((counted / max(counted.sum(), 1)).tolist())

    @property
    def outlier_share(self) -> float:
        """The outliers' share of the rows, less those of weight 0."""
        return self.outlier_rows / max(int(np.subtract(self.sizes, self.weightless).sum()), 1)

    @property
    def cost_per_row(self) -> float | None:
        """The cost per unit of weight."""
        return self.cost / self.weight if self.weight else None

    @property
    def missing_rates(self) -> dict[str, float]:
        """The share of empty cells, by input column."""
        return {name: count / max(self.rows, 1) for name, count in self.missing.items()}

    def summary(self) -> dict[str, Any]:
        """Its keys of summary.json."""
        return {
            "rows": self.rows,
            "sizes": list(self.sizes),
            "shares": self.shares,
            "outlier_rows": self.outlier_rows,
            "cost_per_row": self.cost_per_row,
            "missing_rates": self.missing_rates,
        }


def training_population(contents: ModelContents) -> Population:
    """The rows that a model was fitted on. An array counts the missing cells of its emptiest element."""
    preparation, totals = contents.preparation, contents.training
    gaps = np.maximum.reduceat(preparation.statistics.missing, preparation.encoding.starts[:-1])
    missing = dict(zip(preparation.columns, gaps.tolist(), strict=True))
    return Population(totals.rows, totals.sizes, totals.cost, totals.weight, missing, outlier_rows=totals.outlier_rows)


@dataclass(frozen=True)
class Drift:
    """New rows beside the training rows."""

    training: Population
    current: Population

    @property
    def moved_share(self) -> float | None:
        """The smallest share of rows that must change cluster to restore the training shares."""
        if not any(self.current.shares):
            return None
        return float(np.abs(np.subtract(self.current.shares, self.training.shares)).sum() / 2)

    @property
    def cost_ratio(self) -> float | None:
        """The cost per row, as a multiple of the training rows'."""
        now, then = self.current.cost_per_row, self.training.cost_per_row
        return now / then if now is not None and then else None

    def summary(self) -> dict[str, Any]:
        """Its keys of summary.json."""
        return {
            "training": self.training.summary(),
            "current": self.current.summary(),
            "cost_ratio": self.cost_ratio,
            "moved_share": self.moved_share,
        }
