"""Fast, exact, reproducible k-means for Apache Spark."""

__version__ = "1.0.0"
