"""A plain CSV of 1 GB, beside Spark's own reader: python -m benchmarks.text"""

import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import heading, print_machine, row, start_spark, timed
from benchmarks.workloads import FOLDER, Workload
from kmeans_spark import KMeans
from kmeans_spark.features.choice import choose_columns
from kmeans_spark.storage.reading import read_table


def written(rows):
    path = FOLDER / f"text-{rows}.csv"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        names = [f"x{number}" for number in range(12)]
        with pyarrow.csv.CSVWriter(path, pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
            for chunk in Workload("text", rows, len(names), 10, seed=7).chunks():
                writer.write(pa.table(list(chunk.round(6).T.copy()), names))
    return path


def ours(spark, path):
    """Through a whole fit of one cluster, whose few passes count against us."""
    table = read_table(spark, str(path))
    features = choose_columns(table.columns).numeric
    estimator = KMeans(k=1, initMode="random", maxIter=0, inputCols=list(features))
    estimator.fit_with(table.frame(features), feed_of=table.feed_of(features))


def theirs(spark, path):
    spark.read.csv(str(path), header=True, inferSchema=True).write.format("noop").mode("overwrite").save()


def main():
    spark = start_spark()
    print_machine(spark)
    warm, path = written(500_000), written(9_000_000)
    heading("Loading the features of a CSV", "GB", "ours, s", "Spark's inferSchema, s", "ratio")
    for read in (ours, theirs):
        read(spark, warm)
    mine, others = (timed(lambda read=read: read(spark, path))[0] for read in (ours, theirs))
    row(path.stat().st_size / 1e9, mine, others, others / mine)


if __name__ == "__main__":
    main()
