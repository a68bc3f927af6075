"""The entry point for spark-submit. It takes the arguments of `kmeans-spark`."""

import sys

from kmeans_spark.cli import main

if __name__ == "__main__":
    sys.exit(main())
