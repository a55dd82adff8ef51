"""AutoClass's correlated model against a slow reference, and its defaults on many shapes."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score

from kmcore import AutoClass
from kmcore._input import encode_table
from kmcore.mixture._autoclass import _search
from kmcore.mixture._autoclass._columns import discount_copies, measure_columns, with_spikes
from kmcore.mixture._autoclass._model import Cases, Classes
from kmcore.mixture._autoclass._wishart import Posterior, Prior, Scatter


def fit(X, *args, sample_weight=None, **params):
    return AutoClass(*args, random_state=0, **params).fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("n_matrices", [1, 3])
def test_the_e_step_equals_the_reference(n_matrices, missing):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(70, 9)).round(2), rng.uniform(0.5, 2, 70)
    X[:30, 0] = 0
    X[rng.random(X.shape) < missing] = np.nan
    table = encode_table(X, None)
    columns = with_spikes(measure_columns(table, weights), X, weights)
    cases = Cases.of(columns, X, table.codes, weights, 1)
    [(_, spike, spike_blur)] = columns.spikes
    factors = np.triu(rng.normal(0, 0.2, (n_matrices, 9, 9)), 1) + 0.7 * np.eye(9)
    means, prior = rng.normal(0, 0.3, (3, 9)), Prior(n_matrices == 1, 9.0, np.ones(9), 0.1)
    classes = Classes(
        np.array([0.5, 0.3, 0.2]), means, np.ones((3, 9)), np.ones((0, 3)), factors, prior
    )

    terms, entropies = np.zeros((2, 70, 3))
    completed, uncertain = np.zeros((3, 70, 9)), np.zeros((3, 70, 9, 9))
    for c, i in np.ndindex(3, 70):
        x, precision = cases.numbers[i], factors[c % n_matrices] @ factors[c % n_matrices].T
        seen, covariance = ~np.isnan(x), np.linalg.inv(precision)
        own, blurs = covariance[seen][:, seen], seen * columns.blurs
        blurs[0] += spike_blur * (x[0] == spike)
        terms[i, c] = stats.multivariate_normal.logpdf(x[seen], means[c, seen], own)
        terms[i, c] -= np.log(columns.scales[seen]).sum() + blurs @ precision.diagonal() / 2
        slopes = covariance[:, seen] @ np.linalg.inv(own)
        completed[c, i] = means[c] + slopes @ (x - means[c])[seen]
        rest = covariance - slopes @ covariance[seen]
        uncertain[c, i] = rest + np.diag(blurs)
        entropies[i, c] = np.linalg.slogdet(2 * np.pi * np.e * rest[~seen][:, ~seen])[1] / 2
    terms += np.log(classes.weights)
    shares = special.softmax(terms, axis=1)
    weighted = weights[:, None] * shares
    centers = np.einsum("ic,cij->cj", weighted, completed) / weighted.sum(axis=0)[:, None]
    steps = completed - centers[:, None]
    matrices = np.einsum("ic,cijk->cjk", weighted, steps[..., None] * steps[:, :, None] + uncertain)

    found = cases.expect(classes, "labels")
    assert_allclose(cases.expect(classes, "scores").wanted, special.logsumexp(terms, axis=1), 1e-11)
    assert_allclose(found.entropy, (weighted * (entropies - np.log(shares))).sum(), 1e-10)
    assert_allclose(found.totals.scatter.means, centers, 1e-9)
    expected = matrices.reshape(n_matrices, -1, 9, 9).sum(axis=1)
    assert_allclose(np.triu(found.totals.scatter.matrices), np.triu(expected), 1e-8)


@pytest.mark.parametrize("is_tied", [False, True])
def test_the_evidence_is_the_product_of_the_predictive_densities(is_tied):
    X = np.random.default_rng(0).normal(1, 2, (2, 6, 3))
    prior = Prior(is_tied, 4.0, np.array([0.5, 1, 2]), 0.3)
    expected = 0
    for label, rows in enumerate(X):
        mean, seen = np.zeros(3), prior.rows
        if not (is_tied and label):
            freedom, scale = prior.freedom, np.diag(prior.freedom * prior.variances)
        for x in rows:
            shape = scale * (seen + 1) / seen / (freedom - 2)
            expected += stats.multivariate_t.logpdf(x, mean, shape, freedom - 2)
            scale = scale + seen / (seen + 1) * np.outer(x - mean, x - mean)
            mean, seen, freedom = mean + (x - mean) / (seen + 1), seen + 1, freedom + 1
    matrices = np.array([5 * np.cov(rows.T) for rows in X]).reshape(2 - is_tied, -1, 3, 3).sum(1)
    found = Posterior(prior, Scatter(np.full(2, 6.0), X.mean(axis=1), matrices), 1).evidence()
    penalty = 3 * (np.log(1 + (4 * 12 / 16 if is_tied else 2 * 4 * 6 / 10)) / 2 + 3)
    assert found == pytest.approx(expected - penalty, rel=1e-9)


def one_group(kind, rng):
    X = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 4))
    return {
        "correlated": X,
        "missing": np.where(rng.random(X.shape) < 0.05, np.nan, X),
        "coarse": (X / 2).round(),
        "collinear": np.c_[X, X[:, 0], X.sum(axis=1)],
        "mixed": pd.DataFrame(X).assign(coin=rng.choice(["a", "b"], 400)),
        "wide": rng.normal(size=(40, 60)) + rng.normal(size=(40, 1)),
        "skewed": rng.gamma(2, size=(600, 3)),
        "heavy tails": rng.standard_t(4, size=(600, 3)),
    }[kind]


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(
    "kind",
    ["correlated", "missing", "coarse", "collinear", "mixed", "wide", "skewed", "heavy tails"],
)
def test_one_group_is_one_class(kind):
    assert fit(one_group(kind, np.random.default_rng(1))).n_clusters_ == 1


def several_groups(kind, rng):
    y = np.arange(450) % 3
    X = rng.normal(size=(450, 3)) + 8 * np.eye(3)[y]
    grid, few = np.arange(540) % 36, 1 * (np.arange(400) < 12)
    streaks = rng.normal(size=(450, 2)) * [10, 0.3] + np.c_[0 * y, 3 * y]
    return {
        "grid": (rng.normal(size=(540, 2)) + 10 * np.c_[grid // 6, grid % 6], grid),
        "streaks": (streaks @ [[0.8, 0.6], [-0.6, 0.8]], y),
        "collinear": (np.c_[X, X[:, 0], X.sum(axis=1)], y),
        "narrow": (0.05 * rng.normal(size=(450, 2)) + np.array([0, 1, 1e4])[y, None], y),
        "wide": (rng.normal(size=(60, 120)) + rng.normal(size=(3, 120))[y[:60]], y[:60]),
        "irrelevant": (rng.normal(size=(400, 30)) + 7 * np.outer(few, np.arange(30) < 2), few),
    }[kind]


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("kind", ["grid", "streaks", "collinear", "narrow", "wide", "irrelevant"])
def test_each_group_is_a_class(kind):
    X, groups = several_groups(kind, np.random.default_rng(1))
    model = fit(X)
    assert model.n_clusters_ == groups.max() + 1
    assert adjusted_rand_score(groups, model.labels_) > 0.99


def test_exact_zeros_make_no_class():
    rng, groups = np.random.default_rng(1), np.arange(450) % 3
    amounts = rng.exponential(size=450) * rng.integers(2, size=450)
    labels = fit(np.c_[rng.normal(size=(450, 3)) + 8 * np.eye(3)[groups], amounts]).labels_
    # The zeros go with the ordinary amounts. The long tail may lie far enough out to be a class.
    usual = amounts < np.median(amounts[amounts > 0])
    assert adjusted_rand_score(groups[usual], labels[usual]) == 1


def test_correlations_are_public_and_follow_weights_and_missing_cells():
    rng = np.random.default_rng(0)
    X, weights = one_group("correlated", rng), rng.integers(1, 4, 400)
    model = fit(np.c_[np.ones(400), X], 1, sample_weight=weights)
    covariance = (model.correlations_[0] * model.deviations_ * model.deviations_.T)[1:, 1:]
    assert_allclose(covariance, np.cov(X.T, fweights=weights), atol=0.03 * covariance.max())
    assert_array_equal(model.correlations_[0, 0], [1, 0, 0, 0, 0])
    expected = stats.multivariate_normal.logpdf(X[0, :2], model.means_[0, 1:3], covariance[:2, :2])
    assert model.score([[1, *X[0, :2], None, None]]) == pytest.approx(expected, abs=0.01)


def test_merged_classes_answer_as_one_in_any_units():
    rng = np.random.default_rng(0)
    X = rng.gamma(2, size=(600, 2)) + np.repeat([[0], [30]], [400, 200], axis=0)
    model = pickle.loads(pickle.dumps(fit(X)))
    assert len(model.component_classes_) > model.n_clusters_ == 2
    assert_array_equal(model.predict(X), np.repeat([0, 1], [400, 200]))
    assert_allclose(model.predict_proba(X), np.eye(2)[model.labels_], atol=1e-6)
    assert_allclose(model.means_[0], X[:400].mean(axis=0), 0.02)
    assert_allclose(model.deviations_[0], X[:400].std(axis=0), 0.1)
    assert_array_equal(fit((X + 50) * [1e-6, 1e6]).labels_, model.labels_)
    plain = fit(X, covariance_type="diag", class_shape="gaussian")
    assert plain.n_clusters_ == len(plain.component_classes_) > 2
    assert plain.correlations_ is None


def test_a_class_that_the_sample_lacks_is_found(monkeypatch):
    monkeypatch.setattr(_search, "_SAMPLE_ROWS", 400)
    groups = np.repeat([0, 1, 2], [3000, 2000, 4])
    X = np.random.default_rng(0).normal(size=(5004, 2)) + 15 * np.eye(3, 2)[groups]
    assert_array_equal(fit(X, max_clusters=4).labels_, groups)


@pytest.mark.parametrize(("name", "counts"), [("shapes/r15", [15]), ("uci/wdbc", range(2, 6))])
def test_public_data(name, counts):
    path = Path(os.environ.get("KMCORE_DATA", ""), f"{name}.csv.gz")
    if not path.exists():
        pytest.skip(f"KMCORE_DATA does not hold {name}.csv.gz")
    assert fit(pd.read_csv(path).drop(columns="class")).n_clusters_ in counts


def test_copies_of_rows_are_not_classes():
    groups = np.arange(90) % 2
    X = np.random.default_rng(0).normal(size=(90, 3)) + 9 * groups[:, None]
    for model in fit(X, sample_weight=300), fit(np.tile(X, (6, 1))):
        assert model.n_clusters_ == 2
        assert_array_equal(model.labels_[:90] != model.labels_[0], groups)


def test_coincidences_and_few_distinct_rows_keep_their_weight():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    for rows in X.round(1), np.tile(X[:20], (1000, 1)):
        assert_array_equal(discount_copies(encode_table(rows, []), np.ones(20_000), 50), 1)


def test_a_column_that_varies_by_rounding_error_is_constant():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = fit(np.c_[X, np.where(X[:, 0] > 0, 0.1 + 0.2, 0.3)])
    assert model.score_ == fit(np.c_[X, np.full(200, 0.3)]).score_
