"""Findings from real fits on arrays, with no Spark."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from kmeans_spark.kmeans.data.dataset import MemoryDataset
from kmeans_spark.kmeans.evaluate.principal_components import moments
from kmeans_spark.kmeans.evaluate.scores import score
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.fitting import fit
from kmeans_spark.kmeans.sampling.dataset_stats import dataset_stats
from kmeans_spark.report.content.contrast import Contrast
from kmeans_spark.report.content.descriptions import describe
from kmeans_spark.report.content.displayed_rows import label_rows
from kmeans_spark.report.content.feature_info import FeatureInfo, reads_as_yes_no
from kmeans_spark.report.content.findings import Findings


def blobs(rows, width, k, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 5, (k, width))[np.arange(rows) % k] + rng.normal(size=(rows, width))


def features_of(points, names=None, columns=None, **changes):
    width = points.shape[1]
    names = tuple(names or (f"x{at}" for at in range(width)))
    minimum = maximum = np.zeros(width)
    never = two_valued = np.zeros(width, bool)
    if isinstance(points, np.ndarray):
        minimum, maximum = points.min(axis=0), points.max(axis=0)
        two_valued = ((points == minimum) | (points == maximum)).all(axis=0) & (minimum < maximum)
    variances = moments(points, np.ones(points.shape[0]))[1]
    features = FeatureInfo(
        names=names,
        columns=tuple(columns or names),
        one_hot=never,
        in_array=never,
        in_embedding=never,
        logged=never,
        yes_no=reads_as_yes_no(two_valued, minimum, maximum),
        minimum=minimum,
        maximum=maximum,
        variance_shares=variances / (variances.sum() or 1),
        to_input_units=lambda values: values,
    )
    return replace(features, **changes)


def findings_of(points, k, *, row_names=None, features=None, overlap=None, details=None, **options):
    options = FitOptions(k if isinstance(k, range) else range(k, k + 1), **options)
    source = MemoryDataset.of(points)
    clustering = fit(source, dataset_stats(source), options)
    features = features or features_of(points)
    names = row_names or [f"row {at + 1}" for at in range(points.shape[0])]
    contrast = Contrast(clustering.means, clustering.weights, clustering.sample, features)
    return Findings(
        clustering,
        score([clustering], options.geometry)[0],
        features,
        contrast,
        describe(contrast, clustering, {}),
        label_rows(points, names, clustering.assigner, overlap),
        points.shape[0],
        **details or {},
    )


def sports(**options):
    with (Path(__file__).parents[2] / "data" / "sports.csv").open() as file:
        header, *rows = csv.reader(file)
    points = np.array([row[1:] for row in rows], float)
    names = [row[0] for row in rows]
    return findings_of(points, 3, row_names=names, features=features_of(points, header[1:]), **options)


def data_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def figures_in(page):
    return data_in(page)["figures"]


def names_on_the_map(report):
    texts = figures_in(report.html())["map"]["data"][0]["text"]
    return [re.match(r"(?:<b>(.*)</b>)?", text)[1] for text in texts]
