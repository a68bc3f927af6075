"""Sparse TF-IDF vectors beside MLlib: python -m benchmarks.documents"""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.clustering import KMeans as MLlibKMeans
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.types import StructField, StructType
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.harness import heading, print_machine, row, start_spark, timed
from benchmarks.memory import Peaks
from benchmarks.workloads import FOLDER
from kmeans_spark import KMeans

DOCUMENTS, TERMS, K, TOPICS, WORDS, ITERATIONS = 200_000, 2**18, 50, 100, 150, 20


def documents(count):
    """Zipf's law over the terms. A third of a document's words follow its topic's own ranking of them."""
    rng = np.random.default_rng(1)
    ranks = np.exp(rng.random((count, WORDS)) * np.log(TERMS)).astype(np.int64)
    shifts = rng.integers(TERMS, size=TOPICS)[rng.integers(TOPICS, size=(count, 1))]
    terms = (ranks + shifts * (rng.random((count, WORDS)) < 1 / 3)) * 40_503 % TERMS
    counts = csr_array((np.ones(terms.size), (np.repeat(np.arange(count), WORDS), terms.ravel())), shape=(count, TERMS))
    return csr_array(TfidfTransformer().fit_transform(counts)).sorted_indices()


def as_frame(spark, rows):
    folder = FOLDER / f"documents-{rows.shape[0]}"
    folder.mkdir(parents=True, exist_ok=True)
    for number, picks in enumerate(np.array_split(np.arange(rows.shape[0]), 8)):
        part, starts = rows[picks], rows[picks].indptr.astype(np.int32)
        fields = {
            "type": pa.array(np.zeros(len(picks), np.int8)),
            "size": pa.array(np.full(len(picks), TERMS, np.int32)),
            "indices": pa.ListArray.from_arrays(starts, part.indices.astype(np.int32)),
            "values": pa.ListArray.from_arrays(starts, part.data),
        }
        vectors = pa.StructArray.from_arrays(list(fields.values()), list(fields))
        pq.write_table(pa.table({"features": vectors}), folder / f"part-{number}.parquet")
    return spark.read.schema(StructType([StructField("features", VectorUDT())])).parquet(str(folder))


def cosine_cost(rows, centroids):
    centroids = np.array(centroids)
    return float((1 - (rows @ (centroids / np.linalg.norm(centroids, axis=1, keepdims=True)).T).max(axis=1)).sum())


def main():
    spark = start_spark()
    print_machine(spark)
    rows = documents(DOCUMENTS)
    frame, warm = as_frame(spark, rows), as_frame(spark, rows[:8000])
    print(f"{rows.nnz:,} non-zeros")
    heading(f"TF-IDF, cosine, k={K}", "", "s", "iterations", "cost", "driver, MB", "a worker, MB")

    def fit(name, estimator):
        estimator.setParams(k=K, distanceMeasure="cosine", seed=1).fit(warm, {estimator.k: 2, estimator.maxIter: 2})
        with Peaks() as peaks:
            seconds, model = timed(lambda: estimator.fit(frame))
        memory = (peaks.driver, peaks.worker) if isinstance(estimator, KMeans) else ("", "")
        row(name, seconds, model.summary.numIter, f"{cosine_cost(rows, model.clusterCenters()):.6g}", *memory)
        return model.summary.numIter

    fit("ours, default", KMeans())
    iterations = fit("ours, random start", KMeans(initMode="random", tol=0, maxIter=ITERATIONS))
    fit("MLlib, random start", MLlibKMeans(initMode="random", tol=0, maxIter=iterations))


if __name__ == "__main__":
    main()
