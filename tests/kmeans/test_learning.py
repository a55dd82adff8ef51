"""`learn_metric` and `label_weight`, against NumPy's linear algebra and against plain fits."""

import pickle
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import kmcore
from kmcore import ConstrainedKMeans, SeededKMeans

KINDS = pytest.mark.parametrize("kind", [SeededKMeans, ConstrainedKMeans])


def streaks(n_rows=300, n_columns=4, n_labels=45, seed=0):
    """Return three parallel streaks that k-means cuts across, their classes, and a few labels."""
    rng, truth = np.random.default_rng(seed), np.arange(n_rows) % 3
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 0] *= 30
    X[:, 1] += 12 * truth
    X = X @ np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0] + 5
    return X, truth, np.where(np.arange(n_rows) < n_labels, truth, -1)


def accuracy(truth, labels):
    """Return the share of right labels under the best of the six namings."""
    return max(np.mean(np.take(names, labels) == truth) for names in permutations(range(3)))


def reference_precision(X, groups, weights=None, cosine=False):
    """Return the inverse of the shrunk covariance on the promises page."""
    weights = np.ones(len(X)) if weights is None else weights
    spreads = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    if cosine:
        X, spreads = X / np.linalg.norm(X, axis=1, keepdims=True), np.ones(X.shape[1])
    U, d = X / spreads, X.shape[1]
    weights = weights / weights[np.concatenate(groups)].mean()
    scatter = sum(weights[g].sum() * np.cov(U[g].T, aweights=weights[g], ddof=0) for g in groups)
    f = sum(len(group) - 1 for group in groups)
    q = np.trace(scatter @ scatter) / np.trace(scatter) ** 2
    a = min(1, max(d / (f + d), (q + 1) / ((f + 1) * (q - 1 / d))))
    covariance = ((1 - a) * scatter + a * np.trace(scatter) / d * np.eye(d)) / f
    return np.linalg.inv(covariance * np.outer(spreads, spreads))


@KINDS
@pytest.mark.parametrize("n_columns", [4, 100])  # The second has the low-rank form.
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_answer_follows_the_formula(kind, n_columns, metric):
    X, _, y = streaks(n_columns=n_columns)
    weights = np.random.default_rng(1).uniform(0.5, 3, len(X))
    model = kind(learn_metric=True, metric=metric, tol=0).fit(X, None, weights, known_labels=y)
    groups = [np.flatnonzero(y == label) for label in range(3)]
    precision = reference_precision(X, groups, weights, metric == "cosine")
    W = model.whitening_
    assert_allclose(W @ W.T, precision, atol=1e-10 * abs(precision).max())

    new, root = streaks(3000, n_columns, seed=2)[0], np.linalg.cholesky(precision)
    distances = cdist(new @ root, model.cluster_centers_ @ root, metric)
    costs = distances if metric == "cosine" else distances**2
    assert_allclose(model.transform(new), distances, rtol=1e-6)
    assert_array_equal(model.predict(new), distances.argmin(axis=1))
    assert_allclose(model.search(new, 2)[1], np.sort(costs)[:, :2], rtol=1e-6)
    assert_allclose(model.score(new, None, 3.0), -3 * costs.min(axis=1).sum())
    assert_array_equal(model.labels_[y < 0], model.predict(X)[y < 0])
    if kind is SeededKMeans:
        assert model.score(X, None, weights) == -model.inertia_
    if metric == "euclidean":
        means = [np.average(X, 0, weights * (model.labels_ == j)) for j in range(3)]
        assert_allclose(model.cluster_centers_, means, atol=1e-10)


def test_hard_links_join_groups_and_soft_ones_do_not():
    X, _, _ = streaks()
    groups = np.full(len(X), -1)
    groups[[1, 4, 7]], groups[50] = 8, 9
    model = ConstrainedKMeans(3, learn_metric=True, random_state=0).fit(
        X,
        must_link=[(0, 3), (3, 6), (7, 10), (2, 5), (5, 8), (20, 21)],
        must_link_weight=[np.inf, np.inf, np.inf, 1, 1, 0],
        must_link_groups=groups,
    )
    expected = reference_precision(X, [[0, 3, 6], [1, 4, 7, 10], [2, 5], [5, 8]])
    assert_allclose(model.whitening_ @ model.whitening_.T, expected)


@KINDS
def test_the_metric_finds_streaks_in_any_units(kind):
    X, truth, y = streaks()
    assert np.mean(kind().fit(X, known_labels=y).labels_ == truth) < 0.7
    for scaled in (X, X * [1e-9, 1, 1e9, 3] + [0, 1e6, 0, 0], X.astype(np.float32)):
        rows = np.column_stack((scaled, np.full(len(X), 0.1, scaled.dtype)))
        model = kind(learn_metric=True).fit(rows, known_labels=y)
        assert_array_equal(model.labels_, truth)
        assert model.cluster_centers_.dtype == rows.dtype
        assert_allclose(model.cluster_centers_[:, -1], 0.1)
        assert not model.whitening_[-1].any()


def test_round_classes_keep_a_round_metric():
    truth = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 100)) + np.eye(3, 100)[truth]
    model = SeededKMeans(learn_metric=True).fit(X, np.where(np.arange(600) < 200, truth, -1))
    assert np.linalg.cond(model.whitening_) < 1.5


def test_with_nothing_to_learn_from_the_columns_are_standardized():
    X, _, _ = streaks()
    model = ConstrainedKMeans(3, learn_metric=True, label_weight="auto").fit(X)
    assert_allclose(model.whitening_, np.diag(1 / X.std(axis=0)))
    assert model.label_weight_ == 1


def test_sizes_fixed_centers_init_and_callback_are_in_the_units_of_x():
    X, truth, y = streaks()
    start, seen = np.array([X[truth == j].mean(axis=0) for j in range(3)]) + 0.1, []
    model = ConstrainedKMeans(
        learn_metric=True, fixed_centers=start[:1], init=start, balanced=True, callback=seen.append
    ).fit(X, known_labels=y)
    assert_array_equal(model.cluster_centers_[0], start[0])
    assert_allclose(seen[0].centers, start)
    assert_array_equal(model.labels_, truth)
    assert_array_equal(model.predict_constrained(X[:90]), truth[:90])
    assert np.bincount(model.predict_constrained(X[truth < 2][:90])).tolist() == [30] * 3


def test_the_metric_is_pickled_follows_edited_centers_and_goes_with_a_refit():
    X, truth, y = streaks()
    model = pickle.loads(pickle.dumps(SeededKMeans(learn_metric=True).fit(X, y)))
    assert_array_equal(model.predict(X), truth)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    assert_array_equal(model.predict(X), 2 - truth)
    model.set_params(learn_metric=False).fit(X, y)
    assert model.whitening_ is None
    assert_array_equal(model.predict(X), SeededKMeans().fit(X, y).labels_)


def test_files_and_threads_give_the_same_bits(tmp_path):
    X, _, y = streaks(20_000, 20)
    np.save(tmp_path / "rows.npy", X)
    file, options = np.load(tmp_path / "rows.npy", "r"), {"learn_metric": True, "random_state": 0}
    one = SeededKMeans(label_weight="auto", n_threads=1, **options).fit(X, y)
    other = SeededKMeans(label_weight="auto", n_threads=2, **options).fit(file, y)
    other.memory_limit = "16MB"
    assert_array_equal(one.cluster_centers_, other.cluster_centers_)
    assert_array_equal(one.transform(X), other.transform(file))
    assert one.score(X) == other.score(file)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_label_weight_is_a_weight_on_supervised_rows_and_soft_pairs(form, metric):
    X, _, y = streaks()
    weights, touched = np.linspace(1, 2, len(X)), y >= 0
    options = {"metric": metric, "random_state": 0}
    model = SeededKMeans(label_weight=7, **options).fit(form(X), y, weights)
    plain = SeededKMeans(**options).fit(form(X), y, weights * np.where(touched, 7, 1))
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)

    touched[[100, 101, 102, 103]] = True
    given = {"known_labels": y, "must_link": [(100, 101), (0, 1)], "cannot_link": [(102, 103)]}
    model = ConstrainedKMeans(label_weight=7, must_link_weight=2, **options).fit(form(X), **given)
    plain = ConstrainedKMeans(must_link_weight=14, **options)
    plain.fit(form(X), None, np.where(touched, 7, 1), **given)
    assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert (model.objective_, model.label_weight_) == (plain.objective_, 7)


@pytest.mark.parametrize("supervision", ["seeded", "sparse", "labels", "pairs", "groups"])
def test_validation_weighs_the_supervision_where_the_other_rows_mislead(supervision):
    # Most rows lie in one wide class, which k-means would split.
    truth = np.maximum(np.arange(3000) % 10 - 7, 0)
    noise = np.random.default_rng(0).normal(size=(3000, 2)) * np.where(truth, 0.3, 2)[:, None]
    X = noise + np.array([[0, 0], [6, -1], [6, 1]])[truth]
    y = np.where(np.arange(3000) < 300, truth, -1)
    kind = SeededKMeans if supervision in ("seeded", "sparse") else ConstrainedKMeans
    given = {"must_link_groups" if supervision == "groups" else "known_labels": y}
    if supervision == "pairs":
        pairs = kmcore.constraints.pairs_from_labels(y, 900, random_state=0)
        given = dict(zip(("must_link", "cannot_link"), pairs, strict=True))
    rows = csr_array(X) if supervision == "sparse" else X
    plain, model = (
        kind(3, label_weight=weight, random_state=0).fit(rows, **given) for weight in (1, "auto")
    )
    accuracies = [accuracy(truth, each.labels_) for each in (plain, model)]
    if kind is ConstrainedKMeans:  # Seeded rows leave their clusters however heavy they are.
        assert model.label_weight_ > 1
        assert accuracies[1] > accuracies[0] + 0.05
    assert model.label_weight_ in (1, 9, 36, 288)


def test_validation_keeps_a_weight_of_one_where_the_other_rows_help():
    # The means of 15 rows in 300 columns are mostly noise.
    truth = np.arange(1200) % 3
    X = np.random.default_rng(0).normal(size=(1200, 300)) + 3.5 * np.eye(3, 300)[truth]
    y = np.where(np.arange(1200) < 45, truth, -1)
    model, heavy = (
        ConstrainedKMeans(label_weight=weight, random_state=0).fit(X, known_labels=y)
        for weight in ("auto", 1000)
    )
    assert model.label_weight_ == 1
    assert accuracy(truth, model.labels_) > accuracy(truth, heavy.labels_) + 0.05


def test_the_restart_that_explains_the_pairs_is_kept():
    # Four groups in two clusters: the cheaper cut is left from right, but pairs want the other.
    corners = np.array([[-5, -1], [-5, 1], [5, -1], [5, 1]]).repeat(50, axis=0)
    X = np.column_stack((corners, corners[:, 0])) + np.random.default_rng(0).normal(
        0, 0.1, (200, 3)
    )
    apart = [(0, 50), (100, 150)]
    model = ConstrainedKMeans(2, learn_metric=True, n_init=30, init="random", random_state=0)
    labels = model.fit(X, cannot_link=apart).predict(X)
    assert_array_equal(labels == labels[0], corners[:, 1] < 0)
    plain = model.set_params(learn_metric=False).fit(X / X.std(axis=0), cannot_link=apart)
    assert plain.labels_[1] == plain.labels_[51]


def test_contradictions_are_named_by_the_users_rows():
    X, _, _ = streaks(5000)
    with pytest.raises(kmcore.InfeasibleConstraintsError) as caught:
        ConstrainedKMeans(3, label_weight="auto", learn_metric=True).fit(
            X, must_link=[(4000, 4500)], cannot_link=[(4000, 4500), (1, 2), (3, 4)]
        )
    assert caught.value.rows.tolist() == [4000, 4500]


def test_overruled_labels_are_counted():
    X, truth, y = streaks(20_000)
    X += 1000 * truth[:, None]
    y[[0, 1, 15_000]] = 1, 2, 1
    assert SeededKMeans().fit(X, y).n_overruled_ == 3
    assert SeededKMeans(learn_metric=True).fit(X, y).n_overruled_ == 3
    assert ConstrainedKMeans().fit(X, known_labels=y).n_overruled_ == 0
    wide = np.tile(X, 40)
    assert SeededKMeans(memory_limit="16MB").fit(wide, y).n_overruled_ == 3


@KINDS
def test_what_cannot_work_is_refused(kind):
    X, _, y = streaks()
    with pytest.raises(TypeError, match="learn_metric=True needs dense rows"):
        kind(learn_metric=True).fit(csr_array(X), known_labels=y)
    with pytest.raises(ValueError, match="memory_limit"):
        kind(label_weight=2, memory_limit="1GB").fit(X, known_labels=y)
    for weight in (0, -1, np.inf, 1e13, "high", True):
        with pytest.raises(ValueError, match="label_weight must be"):
            kind(label_weight=weight).fit(X, known_labels=y)
    with pytest.raises(ValueError, match="sample_weight times label_weight"):
        kind(label_weight=1e12).fit(X, None, 1e300, known_labels=y)
