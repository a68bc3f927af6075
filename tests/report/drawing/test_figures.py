import base64

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plotly.graph_objects import Figure

from kmeans_spark.kmeans.result import Iteration
from kmeans_spark.report.drawing.cluster_map import with_controls
from kmeans_spark.report.drawing.curves import shift_figure
from kmeans_spark.report.drawing.figures import PageLimits, draw
from tests.report.fits import blobs, findings_of, sports

POINTS = blobs(300, 5, 9)


def figures_of(findings, **limits):
    return draw(findings, PageLimits(**limits))


def distances(points, centroids):
    return np.linalg.norm(points[:, None] - centroids, axis=2)


def positions(trace):
    return np.column_stack([trace["x"], trace["y"]])


@pytest.fixture(scope="module")
def findings():
    return findings_of(POINTS, range(2, 6), init="random", runs=3)


def test_each_frame_has_the_projected_centroids_and_the_colours_of_its_step(findings):
    figure, trail = figures_of(findings).specs["map"], findings.clustering.trail
    centred = POINTS - POINTS.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:2].T
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    assert_allclose(positions(figure["data"][0]), centred @ axes, atol=1e-3)
    assert len(trail) > 2
    for frame, snapshot in zip(figure["frames"], trail, strict=True):
        rows, centroids, _ = frame["data"]
        colours = np.frombuffer(base64.b64decode(rows["marker"]["color"]["bdata"]), np.uint8)
        assert_array_equal(colours, distances(POINTS, snapshot.centroids).argmin(axis=1))
        assert_allclose(positions(centroids), (snapshot.centroids - POINTS.mean(axis=0)) @ axes, atol=1e-3)


def test_fewer_frames_still_run_from_the_start_to_the_result(findings):
    first, last = figures_of(findings, steps=2).steps
    assert first.caption.startswith("Start")
    assert_array_equal(last.snapshot.centroids, findings.clustering.centroids)


def test_the_cost_curve_is_the_cost_of_each_steps_centroids(findings):
    costs = [(distances(POINTS, shot.centroids).min(axis=1) ** 2).sum() for shot in findings.clustering.trail]
    assert_allclose(figures_of(findings).specs["cost"]["data"][0]["y"], costs, rtol=1e-6)


def test_the_chosen_k_and_the_best_run_are_ringed(findings):
    specs, clustering = figures_of(findings).specs, findings.clustering
    assert specs["elbow"]["data"][0]["x"] == [2, 3, 4, 5]
    assert_allclose(positions(specs["elbow"]["data"][-1]), [[len(clustering.sizes), clustering.cost]])
    assert specs["runs"]["data"][0]["y"] == [run.cost for run in clustering.runs]
    assert specs["runs"]["data"][-1]["y"] == [clustering.cost]


def test_the_heat_map_holds_standard_scores_by_feature_and_cluster(findings):
    figure, labels = figures_of(findings).specs["heat_map"], findings.displayed.labels
    scores = (POINTS - POINTS.mean(axis=0)) / POINTS.std(axis=0)
    order = [int(name[1:]) for name in figure["layout"]["yaxis"]["ticktext"]]
    expected = [scores[labels == cluster].mean(axis=0) for cluster in range(labels.max() + 1)] + [np.zeros(5)]
    assert_allclose(figure["data"][0]["z"], np.transpose(expected)[order], atol=0.0051)


def test_plotly_accepts_every_figure(findings):
    specs = figures_of(findings).specs
    assert all(Figure(spec).data for spec in specs.values())
    slider = Figure(with_controls(specs["map"])).layout.sliders[0]
    assert len(slider.steps) == len(findings.clustering.trail)


def test_a_shift_of_zero_stays_on_a_logarithmic_axis_below_the_threshold():
    figure = shift_figure(tuple(Iteration(1, shift, 0.01, 0) for shift in (5, 0.2, 0)))
    assert figure["layout"]["yaxis"]["type"] == "log"
    assert figure["data"][0]["y"] == [5, 0.2, 0.001]
    assert figure["data"][0]["marker"]["symbol"][-1] == "triangle-down"


def test_the_sports_that_straddle_two_clusters_are_ringed():
    findings = sports(overlap=0.7)
    nearest, second = np.sort(distances(findings.displayed.points, findings.clustering.centroids))[:, :2].T
    rows, _, rings = figures_of(findings).specs["map"]["data"]
    assert len(rings["x"]) == 4
    assert_array_equal(positions(rings), positions(rows)[second <= 1.7 * nearest])
