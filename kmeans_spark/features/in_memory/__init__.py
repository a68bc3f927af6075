"""Rows that a program holds in memory, as the Arrow columns that Spark would hand to a worker."""
