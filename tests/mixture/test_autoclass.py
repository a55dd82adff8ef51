"""AutoClass against a slow reference, against brute force, and on planted classes."""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score

from kmcore import AutoClass, ConvergenceWarning, NotFittedError
from kmcore._input import encode_table
from kmcore._numerics import log_gamma
from kmcore.mixture._autoclass._columns import measure_columns
from kmcore.mixture._autoclass._model import Cases, Classes


def planted(n_rows, count, n_numeric, n_categorical, seed=0, gap=5.0):
    """Classes of unequal sizes with a tenth of the cells missing, and each row's true posterior."""
    rng = np.random.default_rng(seed)
    weights = np.linspace(2, 1, count) / np.linspace(2, 1, count).sum()
    labels = rng.choice(count, n_rows, p=weights)
    terms, cells = np.tile(np.log(weights), (n_rows, 1)), {}
    for j in range(n_numeric + n_categorical):
        missing = rng.random(n_rows) < 0.1
        if j < n_numeric:
            unit = 10.0 ** rng.integers(-3, 4)
            means, widths = gap * unit * rng.permutation(count), unit * rng.uniform(0.7, 1.4, count)
            values = rng.normal(means[labels], widths[labels])
            term = stats.norm.logpdf(values[:, None], means, widths)
            cells[f"x{j}"] = np.where(missing, np.nan, values)
        else:
            chances = 0.05 + 0.8 * np.eye(4)[rng.permutation(max(count, 4))[:count] % 4]
            codes = (rng.random((n_rows, 1)) > chances.cumsum(axis=1)[labels, :3]).sum(axis=1)
            term = np.log(chances[:, codes].T)
            cells[f"c{j}"] = np.where(missing, None, np.array(list("abcd"), object)[codes])
        terms += np.where(missing[:, None], 0, term)
    return pd.DataFrame(cells), terms.argmax(axis=1)


def fit(X, *args, sample_weight=None, **params):
    return AutoClass(*args, **{"random_state": 0} | params).fit(X, sample_weight=sample_weight)


def as_cases(X, weights):
    table = encode_table(X, None)
    columns = measure_columns(table, weights)
    return Cases.of(columns, table.numbers, table.codes, weights, 1)


def cell_terms(cases, classes):
    """Each row's log-probability jointly with each class, one cell at a time."""
    columns, terms = cases.columns, np.tile(np.log(classes.weights), (len(cases.codes), 1))
    for (i, j), x in np.ndenumerate(cases.numbers):
        if not np.isnan(x):
            variances = classes.variances[:, j]
            terms[i] -= ((x - classes.means[:, j]) ** 2 + columns.blurs[j]) / (2 * variances)
            terms[i] -= np.log(np.sqrt(2 * np.pi * variances) * columns.scales[j])
    for (i, j), code in np.ndenumerate(cases.codes):
        if code >= 0:
            terms[i] += np.log(classes.probabilities[columns.starts[j] + code])
    return terms


def posterior(cases, weighted):
    """The mode and the log marginal likelihood, given each row's weight in each class."""

    def dirichlet(counts):
        prior = np.full(len(counts), 1 + 1 / len(counts))
        after = prior + counts
        beta = [special.gammaln(a).sum() - special.gammaln(a.sum()) for a in (after, prior)]
        return (after - 1) / (after - 1).sum(), beta[0] - beta[1]

    columns, count = cases.columns, weighted.shape[1]
    weights, marginal = dirichlet(weighted.sum(axis=0))
    means, variances = np.empty((2, count, cases.numbers.shape[1]))
    probabilities = np.empty((columns.starts[-1], count))
    for c, j in np.ndindex(means.shape):
        present = ~np.isnan(cases.numbers[:, j])
        x, w = cases.numbers[present, j], weighted[present, c]
        n, means[c, j] = w.sum(), w @ x / (w.sum() + 0.01)
        before = 0.01 + 2 * columns.blurs[j]
        after = before + w @ ((x - means[c, j]) ** 2 + columns.blurs[j]) + 0.01 * means[c, j] ** 2
        variances[c, j] = after / (n + 2)
        marginal += special.gammaln((n + 1) / 2) - (n + 1) / 2 * np.log(after / 2)
        marginal -= special.gammaln(1 / 2) - np.log(before / 2) / 2
        marginal += np.log(0.01 / (n + 0.01)) / 2
        marginal -= n * np.log(np.sqrt(2 * np.pi) * columns.scales[j])
    for c, j in np.ndindex(count, cases.codes.shape[1]):
        first, end = columns.starts[j : j + 2]
        counts = np.array([weighted[cases.codes[:, j] == v, c].sum() for v in range(end - first)])
        probabilities[first:end, c], term = dirichlet(counts)
        marginal += term
    return Classes(weights, means, variances, probabilities), marginal


@pytest.mark.parametrize("shape", [(3, 2), (2, 0), (0, 3)])
@pytest.mark.parametrize("count", [1, 3])
def test_steps_and_score_equal_the_reference(shape, count):
    rng = np.random.default_rng(1)
    cases = as_cases(planted(150, 3, *shape, gap=1)[0].round(3), rng.uniform(0.1, 3, 150))
    classes, _ = posterior(cases, rng.dirichlet(np.full(count, 0.2), 150))
    for _ in range(3):
        terms = cell_terms(cases, classes)
        shares, scores = special.softmax(terms, axis=1), special.logsumexp(terms, axis=1)
        weighted = cases.weights[:, None] * shares
        expected, marginal = posterior(cases, weighted)
        found = cases.expect(classes, "labels")
        assert_array_equal(found.wanted, terms.argmax(axis=1))
        assert_allclose(cases.expect(classes, "responsibilities").wanted, shares, 1e-11)
        assert_allclose(cases.expect(classes, "scores").wanted, scores, 1e-11, 1e-13)
        assert_allclose(found.likelihood, cases.weights @ scores, 1e-12)
        score = marginal + cases.weights @ scores - (weighted * terms).sum()
        assert_allclose(cases.cheeseman_stutz(found), score, 1e-11)
        classes = cases.maximize(found.totals)
        for ours, theirs in zip(classes[:4], expected[:4], strict=True):
            assert_allclose(ours, theirs, 1e-10, 1e-13)


@pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")
def test_the_score_is_just_below_the_sum_over_all_partitions():
    X = [[0.1, "a"], [0.3, "a"], [0.2, None], [0.5, "a"], [7.0, "b"], [7.4, "b"], [7.1, "b"]]
    cases = as_cases(X, np.ones(7))
    partitions = itertools.product(range(2), repeat=7)
    exact = special.logsumexp([posterior(cases, np.eye(2)[list(p)])[1] for p in partitions])
    # The score covers one of the two ways to number the classes.
    assert 0 < exact - np.log(2) - fit(X, 2, covariance_type="diag").score_ < 0.5


def test_log_gamma():
    x = np.r_[np.linspace(0.5, 30, 99), np.geomspace(30, 1e13, 99)]
    assert_allclose(log_gamma(x), special.gammaln(x), 1e-14, 3e-14)


@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "shape",
    [
        (400, 1, 3, 3),
        (400, 1, 2, 0),
        (400, 1, 0, 6),
        (120, 2, 2, 2),
        (500, 4, 3, 4),
        (500, 3, 3, 0),
        (600, 4, 0, 10),
        (1000, 9, 4, 5),
    ],
    ids=str,
)
def test_it_recovers_planted_classes(shape, seed):
    X, best_possible = planted(*shape, seed)
    model = fit(X, random_state=seed)
    assert model.n_clusters_ == shape[1]
    assert adjusted_rand_score(best_possible, model.labels_) > 0.95
    assert model.score_ == pytest.approx(max(model.scores_.values()), abs=0.1)


def test_a_fixed_or_limited_count():
    X, labels = planted(400, 4, 3, 3)
    assert adjusted_rand_score(labels, fit(X, 4).labels_) > 0.98
    assert [len(set(fit(X, count).labels_)) for count in (1, 2, 6)] == [1, 2, 6]
    assert [max(fit(X, max_clusters=most).scores_) for most in (1, 3)] == [1, 3]
    with pytest.warns(ConvergenceWarning, match="Only 1 of the 3"):
        fit([["a", 1.0]] * 9, 3)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        fit(X, 3, max_iter=1)


def test_predictions_follow_from_the_public_attributes():
    X, _ = planted(300, 3, 2, 1, gap=3)
    model = fit(X, 3, covariance_type="diag")
    assert_array_equal(model.predict(X), model.labels_)
    row = [*model.means_.mean(axis=0), "b"]
    terms = model.weights_ * stats.norm.pdf(row[:2], model.means_, model.deviations_).prod(axis=1)
    with_b = terms * model.probabilities_[0][:, 1]
    found = model.predict_proba([row, [*row[:2], "unseen"], [*row[:2], None], [None] * 3])
    expected = [with_b / with_b.sum(), terms / terms.sum(), terms / terms.sum(), model.weights_]
    assert_allclose(found, expected, 1e-3)
    assert model.score([row]) == pytest.approx(np.log(with_b.sum()), abs=1e-3)


def test_weights_count_as_rows():
    X, _ = planted(200, 3, 2, 2)
    weights = np.random.default_rng(0).integers(0, 4, 200)
    X.loc[np.flatnonzero(weights == 0)[0]] = [1e99, -5.0, "only here", "a"]
    weighted = fit(X, sample_weight=weights, tol=1e-12)
    repeated = fit(X.loc[X.index.repeat(weights)], tol=1e-12)
    for name in ("score_", "weights_", "means_", "deviations_", "influences_"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), 1e-5, err_msg=name)
    assert_allclose(weighted.predict_proba(X[1:]), repeated.predict_proba(X[1:]), atol=1e-5)
    with pytest.warns(ConvergenceWarning, match="adds up to 1,"):
        fit(X, sample_weight=1 / 200)
    with pytest.raises(ValueError, match="adds up to more than"):
        fit(X, sample_weight=1e308)


def test_constant_and_empty_columns_change_nothing():
    X, _ = planted(200, 3, 2, 2)
    plain = fit(X)
    padded = X.assign(same=7.5, void=np.nan, word="w", blank=pd.Categorical([None] * 200))
    model = fit(padded)
    assert_array_equal(model.labels_, plain.labels_)
    assert model.score_ == pytest.approx(plain.score_, rel=1e-12)
    assert_array_equal(model.means_[:, 2:], [[7.5, np.nan]] * 3)
    assert_array_equal(model.deviations_[:, 2:], [[0, np.nan]] * 3)
    assert_array_equal(model.predict(padded.assign(same=1e9, void=3.0)), plain.labels_)
    assert model.report(9) == plain.report(9)
    for rows in (padded.iloc[:, 4:], X[:1], [[None]] * 3):
        assert "No column" in fit(rows).report()


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("kind", ["fair", "rare", "rounded", "off the grid"])
def test_ties_make_no_classes(kind):
    X, labels = planted(1500, 2, 2, 0)
    rng = np.random.default_rng(0)
    X["tied"] = {
        "fair": rng.integers(0, 2, 1500),
        "rare": 1.0 * (rng.random(1500) < 0.05),
        "rounded": rng.normal(size=1500).round(),
        "off the grid": np.r_[1e-9, rng.normal(size=1499).round()],
    }[kind]
    model = fit(X)
    assert model.n_clusters_ == 2
    assert adjusted_rand_score(labels, model.labels_) > 0.98


def test_a_spike_has_a_finite_density():
    values = np.r_[np.zeros(300), np.random.default_rng(0).normal(50, 5, 100)]
    model = fit(values[:, None])
    assert_array_equal(model.labels_, values > 0)
    assert model.deviations_.min() > 0.01


def test_units_and_an_outlier(blobs):
    X, groups = blobs
    for rows in (X * 1e130, X * 1e-170, X + 1e9, X * [1e-9, 1, 1e9]):
        assert adjusted_rand_score(groups, fit(rows).labels_) == 1
    for outlier in ([1e4] * 3, [0, 0, -1e8], [1e30] * 3):
        model = fit(np.vstack((X, outlier)))
        assert adjusted_rand_score([*groups, 4], model.labels_) == 1
    assert_allclose(model.predict_proba([[1e140, -1e140, 0]]).sum(), 1)


def test_the_report_uses_the_users_names_and_values():
    X = pd.DataFrame(
        {
            "legs": [4] * 30 + [2] * 10,
            "kilos": [19.0, 21.0] * 15 + [0.9, 1.1] * 5,
            "noise": ["x", "y"] * 20,
        }
    )
    assert fit(X, 2, categorical=["legs", "noise"]).report().splitlines() == [
        "Class 0: 30 rows (75%)",
        "  kilos  20.0 +- 1.0 (overall 15.2 +- 8.3)",
        "  legs   4 in 100% (overall 75%)",
        "Class 1: 10 rows (25%)",
        "  kilos  1.00 +- 0.10 (overall 15.2 +- 8.3)",
        "  legs   2 in 100% (overall 25%)",
    ]
    with pytest.raises(NotFittedError):
        AutoClass().report()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": "best"}, "n_clusters must be"),
        ({"n_clusters": 3}, "n_samples=2 should be >= n_clusters=3"),
        ({"max_clusters": 0}, "max_clusters must be"),
        ({"covariance_type": "round"}, "covariance_type must be"),
        ({"class_shape": "round"}, "class_shape must be"),
        ({"n_init": 0}, "n_init must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"tol": -1}, "tol must be"),
        ({"categorical": [1]}, "Column 0 of X counts as numeric"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        fit([["a", 1], ["b", 2]], **params)


def test_the_classes_of_votes_follow_the_parties():
    path = Path(os.environ.get("KMCORE_DATA", ""), "categorical", "votes.csv.gz")
    if not path.exists():
        pytest.skip("KMCORE_DATA does not hold categorical/")
    X = pd.read_csv(path, na_values="?")
    parties = X.pop("class")
    assert pd.crosstab(fit(X).labels_, parties).max(axis=1).sum() > 0.87 * len(X)


@pytest.mark.parametrize(
    ("X", "means"),
    [
        ([[1.7e18 + 1e9 * i] for i in [-1, 0, 1, 99, 100, 101] * 9], ["1.7e+18", "1.7000001e+18"]),
        ([[20240101, *"a" * 9], [20240131, *"b" * 9]] * 30, ["20240101", "20240131"]),
    ],
)
def test_the_report_tells_close_means_apart(X, means):
    report = AutoClass(2, n_init=1, random_state=0).fit(X).report(10)
    assert all(f"  {mean} +- " in report for mean in means)
