"""How a pass over the points runs on Spark."""
