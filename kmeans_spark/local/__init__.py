"""k-means in one Python process, with neither Spark nor Java. docs/local.md is its manual."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from kmeans_spark.local.model import Model, load

if TYPE_CHECKING:
    from kmeans_spark.local.estimator import KMeans

__all__ = ["KMeans", "Model", "load"]


def __getattr__(name: str) -> Any:
    """The estimator is imported on first use, so that scoring does without scikit-learn."""
    if name != "KMeans":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    if find_spec("sklearn") is None:
        raise ModuleNotFoundError(
            "kmeans_spark.local.KMeans needs scikit-learn. Install it with: pip install 'scikit-learn>=1.6'",
            name="sklearn",
        )
    from kmeans_spark.local.estimator import KMeans

    return KMeans
