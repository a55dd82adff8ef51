"""The default settings find planted groups, find none in noise, and ignore units and constants."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score

from kmcore import CACTUS, ROCK, STIRR, ConvergenceWarning, KModes, KPrototypes
from kmcore._input import encode_table
from kmcore.categorical._cactus._associations import pair_evidence
from kmcore.categorical._values import Values


def planted(n_rows, width=12, n_values=5, noise=0.3, shares=(0.5, 0.3, 0.2), seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.choice(len(shares), n_rows, p=shares)
    X = rng.integers(n_values, size=(len(shares), width))[groups]
    return np.where(rng.random(X.shape) < noise, rng.integers(n_values, size=X.shape), X), groups


def real(name, **options):
    path = Path(os.environ.get("KMCORE_DATA", ""), "categorical", f"{name}.csv.gz")
    if not path.exists():
        pytest.skip("KMCORE_DATA does not hold categorical/")
    frame = pd.read_csv(path, **options)
    return frame, frame.pop("class")


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("constant", [7, 0.1, "a", None])
@pytest.mark.parametrize(
    "model",
    [
        CACTUS(),
        ROCK(3),
        STIRR(3, random_state=0),
        KModes(6),
        KModes(6, init="huang", random_state=0),
        KPrototypes(6),
    ],
    ids=repr,
)
def test_a_constant_column_changes_nothing(model, constant):
    X = planted(120, noise=0.45)[0].astype(object)
    X[:, :4] = X[:, :4].astype(str)
    labels, predicted = model.fit_predict(X), model.predict(X)
    assert labels.max() > 0
    wider = np.insert(X, 2, constant, axis=1)
    assert_array_equal(model.fit_predict(wider), labels)
    assert_array_equal(model.predict(wider), predicted)


@pytest.mark.parametrize("init", ["cao", "huang", "random"])
@pytest.mark.parametrize("seed", range(4))
def test_prototypes_ignore_each_columns_unit(init, seed):
    """Small whole numbers make many ties, which rounding must not settle."""
    X = np.random.default_rng(seed).integers(7, size=(200, 3)).astype(float)
    model = KPrototypes(5, init=init, n_init=2, random_state=0)
    labels, centers = model.fit_predict(X, categorical=[2]), model.cluster_centers_.astype(float)
    for scale, shift in [([1e-6, 1e6, 1], 0), ([0.1, 3.3, 1], [1e4, -7, 0]), ([1e-200, 1, 1], 0)]:
        moved = X * scale + shift
        assert_array_equal(model.fit_predict(moved, categorical=[2]), labels)
        assert_array_equal(model.predict(moved), labels)
        assert_allclose(model.cluster_centers_.astype(float), centers * scale + shift)


def test_prototypes_equal_those_of_standardized_numbers():
    X, _ = real("credit_german_mixed")
    numbers = X.select_dtypes("number")
    model = KPrototypes(4).fit(X)
    scales = numbers.std(ddof=0).mask(numbers.nunique() == 2, (numbers.max() - numbers.min()) / 2)
    plain = KPrototypes(4, gamma=0.5).fit(X.assign(**numbers / scales))
    assert_array_equal(model.labels_, plain.labels_)
    assert_allclose([model.cost_, model.gamma_], [plain.cost_, 0.5])
    assert_allclose(model.scales_, scales)


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_a_rare_flag_does_not_take_a_prototype(unit):
    rng, groups = np.random.default_rng(0), np.arange(600) % 3
    X = np.c_[rng.normal(size=(600, 2)) + 10 * groups[:, None], unit * (np.arange(600) < 6)]
    model = KPrototypes(3).fit(X)
    assert adjusted_rand_score(groups, model.labels_) == 1
    assert_allclose(model.scales_[2], unit / 2)


def test_a_given_gamma_is_in_the_units_of_the_data():
    X = [[0, "a"], [0, "b"], [40, "a"], [40, "b"]]
    assert KPrototypes(2, gamma=9).fit(X).cost_ == 2 * 9
    assert KPrototypes(2, gamma=9, standardize=True).fit(X).cost_ == pytest.approx(4)


def test_evidence_is_the_g_test():
    X = planted(300, 2, 3)[0].astype(float)
    X[:40, 0] = X[30:60, 1] = np.nan
    table = encode_table(X)
    values = Values(table.categories)
    found = pair_evidence(values.rows(table, None, 1), values, 1, 1.5)
    assert found.any()
    for u, v in np.ndindex(3, 3):
        counts = pd.crosstab(X[60:, 0] == u, X[60:, 1] == v)
        is_lifted = stats.contingency.odds_ratio(counts, kind="sample").statistic > 1.5
        test = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood")
        assert found[u, 3 + v] == pytest.approx(is_lifted * test.statistic / 2)


@pytest.mark.parametrize("n_rows", [10, 30, 100, 300, 1000, 30_000])
def test_cactus_finds_nothing_in_independent_columns(n_rows):
    for seed in range(5):
        X = np.random.default_rng(seed).choice(3, (n_rows, 5), p=[0.7, 0.2, 0.1])
        with pytest.warns(ConvergenceWarning, match="no region"):
            model = CACTUS().fit(X)
        assert set(model.labels_) == set(model.predict(X)) == {-1}


@pytest.mark.parametrize(("n_rows", "width"), [(500, 12), (500, 80), (20_000, 12)])
def test_cactus_finds_planted_groups(n_rows, width):
    X, groups = planted(n_rows, width)
    model = CACTUS(n_threads=1).fit(X)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(groups, model.labels_) > 0.9
    assert_array_equal(model.predict(X), model.labels_)
    for region, support, lift in zip(model.regions_, model.supports_, model.lifts_, strict=True):
        inside = np.array([np.isin(X[:, j], allowed) for j, allowed in region.items()])
        assert support == inside.all(axis=0).sum()
        assert lift == pytest.approx(support / n_rows / inside.mean(axis=1).prod())


def test_cactus_finds_a_majority_and_leaves_noise_out():
    assert CACTUS().fit_predict([[0, 0]] * 90 + [[1, 1]] * 10).tolist() == [0] * 90 + [1] * 10
    rng = np.random.default_rng(0)
    X, groups = rng.integers(30, size=(6000, 4)), rng.integers(3, size=6000)
    X[groups == 0] %= 3
    X[groups == 1] = 10 + X[groups == 1] % 2
    model = CACTUS().fit(X)
    assert sorted(region[0] for region in model.regions_) == [[0, 1, 2], [10, 11]]
    assert np.mean(model.labels_[groups == 2] < 0) > 0.85


@pytest.mark.parametrize("copies", [5, 6, 8, 20])
def test_cactus_finds_a_small_group_whose_evidence_is_divided(copies):
    X = [["tea", "milk"], ["tea", "lemon"], ["beer", "nuts"]] * copies + [["beer", "milk"]]
    model = CACTUS().fit(X)
    assert model.regions_ == [{0: ["tea"], 1: ["lemon", "milk"]}, {0: ["beer"], 1: ["nuts"]}]
    assert model.labels_.tolist() == [0, 0, 1] * copies + [-1]


def test_cactus_keeps_a_subspace_cluster_whole():
    rng = np.random.default_rng(0)
    X, groups = rng.integers(30, size=(30_000, 4)), rng.integers(4, size=30_000)
    X[groups == 0] %= 3
    X[groups == 1] = 10 + X[groups == 1] % 2
    X[groups == 2, 2:] = 20 + X[groups == 2, 2:] % 4
    model = CACTUS().fit(X)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(groups, model.labels_) > 0.85


def test_cactus_counts_weights_as_rows():
    X, _ = planted(300)
    counts = np.random.default_rng(0).integers(4, size=300)
    model, repeated = CACTUS().fit(X, sample_weight=counts), CACTUS().fit(X.repeat(counts, axis=0))
    assert model.regions_ == repeated.regions_
    assert_array_equal(model.labels_.repeat(counts), repeated.labels_)
    for weight in (1e-300, 1 / 300):
        assert_array_equal(CACTUS().fit_predict(X, sample_weight=weight), CACTUS().fit_predict(X))


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize(("width", "noise"), [(8, 0.1), (40, 0.6)])
def test_rock_chooses_theta_for_tables_and_baskets(width, noise):
    X, groups = planted(250, width, noise=noise)
    model = ROCK(3, n_threads=1).fit(X)
    assert adjusted_rand_score(groups, model.labels_) > 0.9
    assert adjusted_rand_score(groups, model.predict(X)) > 0.9
    assert_array_equal(ROCK(3, theta=model.theta_, refine=True).fit_predict(X), model.labels_)
    marks = sparse.csr_array(np.eye(5)[X].reshape(len(X), -1))
    for baskets in ([set(enumerate(row)) for row in X.tolist()], marks):
        twin = ROCK(3, n_threads=3).fit(baskets)
        assert twin.theta_ == model.theta_
        assert_array_equal(twin.labels_, model.labels_)


def test_rock_on_baskets_that_share_little():
    rng = np.random.default_rng(0)
    groups = rng.integers(4, size=600)
    baskets = [set(50 * group + rng.integers(60, size=rng.integers(4, 12))) for group in groups]
    assert adjusted_rand_score(groups, ROCK(4).fit_predict(baskets)) > 0.85


def test_rock_parts_the_mushrooms():
    X, classes = real("mushroom")
    rows = np.random.default_rng(0).permutation(len(X))[:1000]
    assert adjusted_rand_score(classes[rows], ROCK(2).fit_predict(X.iloc[rows])) > 0.5


def test_cactus_finds_the_soybean_diseases():
    X, classes = real("soybean_small")
    assert adjusted_rand_score(classes, CACTUS().fit_predict(X)) > 0.95


def test_stirr_gives_the_eigenvectors_of_the_damped_counts():
    X, _ = planted(300)
    marks = np.eye(5)[X].reshape(len(X), -1)
    totals = marks.sum(axis=0)
    factors = (totals + totals.mean()) ** -0.5
    gains, vectors = np.linalg.eigh(
        (marks.T @ marks - np.diag(totals)) * np.outer(factors, factors)
    )
    expected = marks * factors @ vectors[:, :-4:-1] * np.sqrt(gains[:-4:-1] * totals.mean())
    scores = STIRR(3, tol=1e-12, random_state=0).fit(X).row_scores(X)
    assert_allclose(abs(scores), abs(expected), atol=1e-8)


@pytest.mark.parametrize("narrow", [np.float32, np.float16])
def test_baskets_of_narrow_floats(narrow):
    wide = [[0.1, 0.2]] * 6 + [[0.3, 1 / 3]] * 5
    thin = list(np.array(wide, narrow))
    for fitted, asked in ((wide, thin), (thin, wide)):
        assert ROCK(2, baskets=True).fit(fitted).predict(asked).tolist() == [0] * 6 + [1] * 5
