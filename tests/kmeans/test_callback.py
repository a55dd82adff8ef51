"""The callback sees every iteration, can stop a fit, and gives centers to resume from."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from containers import blobs, fit
from kmcore import ConstrainedKMeans, KMeans
from kmcore._data._totals import Update
from kmcore._lloyd import lloyd
from kmcore._progress import Progress


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("max_iter", "tol", "limit"), [(6, 0, None), (300, 0.01, 100_000)])
def test_a_fit_resumes_from_every_iteration(max_iter, tol, limit, metric, dtype):
    X, weights, seen = blobs(600, k=3, dtype=dtype), np.linspace(0, 3, 600), []
    settings = {"tol": tol * (0.02 if metric == "cosine" else 1), "metric": metric}
    settings["memory_limit"] = limit
    first = {"init": "k-means++", "max_iter": max_iter, "callback": seen.append}
    whole = fit(KMeans, X, None, weights, **first, **settings)
    assert 2 < whole[-1] < 300
    assert [each.n_iter for each in seen] == list(range(whole[-1]))
    for each in seen:
        left = max_iter - each.n_iter
        resumed = fit(KMeans, X, None, weights, init=each.centers, max_iter=left, **settings)
        assert resumed == (*whole[:-1], whole[-1] - each.n_iter)
    moves = [((a.centers - b.centers) ** 2).sum() for a, b in itertools.pairwise(seen)]
    assert [each.shift for each in seen] == pytest.approx([np.inf, *moves], rel=1e-4)


@pytest.mark.parametrize("max_iter", [3, 4, 20, 21])
def test_a_cycle_ends_where_max_iter_would(max_iter):
    class Flipping:
        def step(self, centers):
            return self

        def empty_clusters(self):
            return []

        def means(self, centers):
            return Update(1 - centers, 1.0, True)

    outcome = lloyd(Flipping(), np.zeros((1, 1)), max_iter, 0, Progress())
    assert outcome.centers == max_iter % 2
    assert outcome.n_iter <= 5


@pytest.mark.parametrize("estimator", [KMeans, ConstrainedKMeans])
def test_true_ends_the_whole_fit(estimator):
    def stop(iteration):
        seen.append((iteration.start, iteration.n_iter))
        iteration.centers[:] = np.nan  # It is a copy.
        return np.bool_(iteration.n_iter == 2) if iteration.n_iter else "not a request to stop"

    X, seen = blobs(k=3), []
    settings = {"n_clusters": 9, "init": "k-means++", "random_state": 0}
    model = estimator(n_init=3, refine=True, callback=stop, **settings).fit(X)
    short = estimator(max_iter=2, **settings).fit(X)
    assert seen == [(0, 0), (0, 1), (0, 2)]
    assert (model.n_iter_, model.converged_, model.inertia_) == (2, False, short.inertia_)
    assert_array_equal(model.labels_, short.labels_)


def test_hard_pairs_hold_at_any_stop():
    pairs = np.arange(400).reshape(-1, 2)
    for n_iter in 0, 1, 5:
        model = ConstrainedKMeans(3, random_state=0, callback=lambda it, n=n_iter: it.n_iter == n)
        labels = model.fit_predict(blobs(400, k=3), cannot_link=pairs)
        assert model.n_iter_ <= n_iter
        assert (labels[::2] != labels[1::2]).all()


def test_restarts_are_numbered_and_a_fitted_pickle_holds_no_callback():
    restarts = set()
    model = KMeans(3, n_init=3, callback=lambda iteration: restarts.add(iteration.start)).fit(
        blobs()
    )
    assert restarts == {0, 1, 2}
    assert pickle.loads(pickle.dumps(model)).callback is None
    assert pickle.loads(pickle.dumps(KMeans(callback=print))).callback is print


def test_an_error_leaves_the_earlier_fit():
    model = KMeans(3).fit(blobs())
    centers = model.cluster_centers_
    with pytest.raises(ZeroDivisionError):
        model.set_params(callback=lambda iteration: 1 / 0).fit(blobs(k=2))
    assert model.cluster_centers_ is centers
    with pytest.raises(ValueError, match="callback must be a function"):
        KMeans(callback=[print]).fit(blobs())
