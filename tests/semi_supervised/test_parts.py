"""The parts of `SemiSupervisedClustering`, each against a peer or a brute-force reference."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from kmcore._native import engine
from kmcore._numerics import one_hot
from kmcore.semi_supervised import _mixture
from kmcore.semi_supervised._early_exit import has_clear_borders, predicts_targets
from kmcore.semi_supervised._embedding import _leading_subspace
from kmcore.semi_supervised._kernel import Basis, normal_equations, ridges
from kmcore.semi_supervised._mixture import Mixture, Moments
from kmcore.semi_supervised._spreading import _LOOP, Graph, Spread
from kmcore.semi_supervised._supervision import ERROR_RATE, Inference, Supervision


@pytest.mark.parametrize("seed", range(3))
def test_inference_is_exact_where_the_pairs_form_a_tree(seed):
    rng, n, k = np.random.default_rng(seed), 6, 3
    pairs = np.array([(rng.integers(row), row) for row in range(1, n)])
    is_must, priors = rng.random(n - 1) < 0.5, rng.dirichlet(np.full(k, 3), n).T
    known = np.array([2, -1, -1, 0, -1, -1], np.int32)

    states = np.array(list(itertools.product(range(k), repeat=n)))
    is_wrong_label = (states != known)[:, known >= 0]
    is_wrong_pair = (states[:, pairs[:, 0]] == states[:, pairs[:, 1]]) != is_must
    joint = priors[states, np.arange(n)].prod(axis=1)
    joint *= np.where(is_wrong_label, ERROR_RATE / (k - 1), 1 - ERROR_RATE).prod(axis=1)
    joint *= np.where(is_wrong_pair, ERROR_RATE, 1 - ERROR_RATE).prod(axis=1)
    joint /= joint.sum()

    inference = Inference(Supervision(k, known, pairs, is_must))
    expected = [joint @ (states == cluster) for cluster in range(k)]
    assert_allclose(inference.posteriors(priors, sweeps=n), expected, atol=1e-4)
    label_doubts, pair_doubts = inference.doubts()
    assert_allclose(label_doubts, joint @ is_wrong_label, atol=1e-4)
    assert_allclose(pair_doubts, joint @ is_wrong_pair, atol=1e-4)


def test_the_error_rate_is_estimated():
    rng, n = np.random.default_rng(0), 4000
    truth = rng.integers(2, size=n)
    known = (truth ^ (rng.random(n) < 0.2)).astype(np.int32)
    inference = Inference(Supervision(2, known, np.empty((0, 2), np.int64), np.empty(0, bool)))
    inference.posteriors(one_hot(truth, 2))
    inference.estimate_error_rates(10)
    # A label against even odds is believed as far as labels are right.
    believed = inference.posteriors(np.full((2, n), 0.5)).max(axis=0)
    assert_allclose(believed, np.mean(known == truth), atol=0.005)


def test_the_mixture_is_a_linear_discriminant_with_a_shrunk_covariance():
    rng, (n, d, k) = np.random.default_rng(0), (90, 4, 3)
    classes = rng.integers(k, size=n)
    X = rng.normal(size=(n, d)) @ rng.normal(size=(d, d)) + rng.normal(size=(k, d))[classes]
    means = np.array([X[classes == c].mean(axis=0) for c in range(k)])
    within = np.cov((X - means[classes]).T, ddof=k)
    share = _mixture.SHRINKAGE * d / (n - k + _mixture.SHRINKAGE * d)
    covariance = (1 - share) * within + share * np.eye(d) * within.trace() / d
    densities = [multivariate_normal(mean, covariance).logpdf(X) for mean in means]
    expected = densities + np.log(np.bincount(classes) + _mixture.PRIOR_ROWS)[:, None]

    scores = Mixture.of(Moments.of(X, one_hot(classes, k), 1)).scores(X, 1)
    assert_allclose(softmax(scores, axis=0), softmax(expected, axis=0), atol=1e-7)


@pytest.mark.parametrize(
    ("sizes", "n_wrong", "expected"),
    [
        ((27, 3), 0, True),
        ((26, 3), 0, False),
        ((98, 2), 0, False),
        ((2000, 2000), 0, True),
        ((2000, 2000), 1, False),
    ],
)
def test_an_early_exit_needs_enough_labels_and_no_errors(sizes, n_wrong, expected):
    targets = np.eye(2).repeat(sizes, axis=1)
    held_out = np.where(np.arange(sum(sizes)) < n_wrong, 1 - targets, targets)
    assert predicts_targets(held_out, targets) == expected


def test_an_early_exit_needs_enough_rows_and_no_cluster_in_doubt():
    scores = 20 * np.eye(3).repeat((980, 10, 10), axis=1)
    assert has_clear_borders(scores, 200)
    assert not has_clear_borders(scores, 201)
    scores[1:, -2:] = 20
    assert not has_clear_borders(scores, 2)


def test_ridge_with_a_center_at_each_row_is_a_gaussian_process():
    rng = np.random.default_rng(0)
    X, new, targets = rng.normal(size=(25, 3)), rng.normal(size=(9, 3)), rng.random((2, 25))
    basis = Basis(None, X, gamma=0.8, slope=0.5)
    (model,) = ridges([basis], normal_equations(basis, X, targets, 1)[None], 0.1, 1)
    kernel = kernels.RBF(0.8**-0.5) + 0.25 * kernels.DotProduct(sigma_0=2)
    peer = GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None).fit(X, targets.T)
    assert_allclose(model.scores(new, 1), peer.predict(new).T, atol=1e-4)


@pytest.mark.parametrize("alpha", [0.5, 0.99])
def test_spreading_solves_its_linear_system(alpha):
    X = np.random.default_rng(0).normal(size=(80, 2))
    graph = Graph(X, None, 1)
    edges = graph._edges.toarray().astype(float)
    assert_allclose(edges, edges.T, atol=1e-7)
    assert np.linalg.eigvalsh(edges).max() == pytest.approx(1, abs=1e-6)
    assert (edges[np.arange(80), cdist(X, X).argsort()[:, 1]] > 0).all()
    sources = np.eye(80)[:, :3]
    exact = np.linalg.solve(np.eye(80) - alpha * edges, sources)
    assert_allclose(graph.spread(sources, alpha), exact / exact.mean(axis=0), 0.05, 0.05)


def test_a_sharpened_graph_weighs_shared_neighborhoods():
    graph = Graph(np.random.default_rng(0).normal(size=(80, 2)), None, 1)
    shares, links = np.zeros((2, 80, 80))
    np.put_along_axis(shares, graph._nearest, graph._weights, axis=1)
    np.put_along_axis(links, graph._nearest, 1, axis=1)
    np.fill_diagonal(shares, 1)
    np.fill_diagonal(links, _LOOP)
    shares /= shares.sum(axis=1, keepdims=True)
    edges = (shares @ shares.T) ** 3 * (links + links.T)
    roots = np.sqrt(edges.sum(axis=1))
    assert_allclose(graph.sharpened()._edges.toarray(), edges / np.outer(roots, roots), 1e-6)


@pytest.mark.parametrize(("n_columns", "steps"), [(1, 0), (16, 1), (37, 6)])
def test_heavy_ball_steps_follow_their_recurrence(n_columns, steps):
    rng = np.random.default_rng(0)
    edges = Graph(rng.normal(size=(60, 2)), None, 1)._edges
    sources = rng.random((60, n_columns), np.float32)
    before, expected = 0, sources.astype(float)
    for _ in range(steps):
        before, expected = expected, sources - 0.25 * before + edges.toarray() @ expected
    graph = edges.indptr.astype(np.int64), edges.indices.astype(np.int32), edges.data
    assert_allclose(engine.spread_labels(*graph, sources, -0.25, steps, 2), expected, rtol=1e-5)


@pytest.mark.parametrize("n_rows", [3, 80])
def test_a_graph_scores_its_prototypes_as_it_would_new_rows(n_rows):
    rng = np.random.default_rng(0)
    X, masses = rng.integers(4, size=(n_rows, 2)).astype(float), rng.random((n_rows, 3))
    graph = Graph(X, rng.normal(size=(2, 2)), 1)
    assert (graph.own_scores(masses) == Spread(graph.anchors, masses).scores(X, 1)).all()
    some = np.arange(0, n_rows, 2)
    assert (graph.ties_of(some).toarray() == graph.anchors.ties(X[some], 1).toarray()).all()


def test_the_subspace_keeps_the_distances_among_rows_of_low_rank():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 20)) @ rng.normal(size=(20, 300))
    assert_allclose(pdist(X @ _leading_subspace(X, 0, 1)), pdist(X), 1e-4)
