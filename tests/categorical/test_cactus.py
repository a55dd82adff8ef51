"""CACTUS against its published definition, on planted regions and on real tables."""

import functools
import itertools
import math
import os
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kmcore
from kmcore import CACTUS

FOLDER = Path(os.environ.get("KMCORE_DATA", "")) / "categorical"
needs_data = pytest.mark.skipif(not FOLDER.exists(), reason="KMCORE_DATA has no categorical/")
may_find_none = pytest.mark.filterwarnings("ignore:CACTUS found no region")
published = functools.partial(CACTUS, method="published")


def inside(X, region):
    return np.all([np.isin(X[:, j], list(allowed)) for j, allowed in region.items()], axis=0)


def brute_force(X, alpha, min_columns):
    """Try every set of values. Return (region, support, lift) for each that is a cluster."""
    domains = {j: sorted(set(column[~np.isnan(column)])) for j, column in enumerate(X.T)}
    domains = {j: domain for j, domain in domains.items() if len(domain) > 1}
    values = [(j, value) for j, domain in domains.items() for value in domain]

    def lift(region):
        share = math.prod(Fraction(len(region[j]), len(domains[j])) for j in region)
        return int(inside(X, region).sum()) / (len(X) * share)

    fits = {
        (u, v): u[0] == v[0] or lift({u[0]: [u[1]], v[0]: [v[1]]}) > alpha
        for u, v in itertools.product(values, repeat=2)
    }
    found = []
    for size in range(2, len(values) + 1):
        for chosen in itertools.combinations(values, size):
            if not all(fits[pair] for pair in itertools.combinations(chosen, 2)):
                continue
            if any(all(fits[u, v] for u in chosen) for v in values if v not in chosen):
                continue
            region = {j: [value for i, value in chosen if i == j] for j, _ in chosen}
            if len(region) >= (min_columns or len(domains)) and lift(region) > alpha:
                found.append((region, int(inside(X, region).sum()), float(lift(region))))
    return sorted(found, key=lambda entry: -entry[1])


def small_table(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([[3, 3, 3, 3], [2, 4, 5, 1], [2, 2, 2, 3, 3], [6, 6]][seed % 4])
    X = rng.integers(sizes, size=(6, len(sizes)))[rng.integers(6, size=48)].astype(float)
    X = np.where(rng.random(X.shape) < 0.25, rng.integers(sizes, size=X.shape), X)
    return np.where(rng.random(X.shape) < 0.05 * (seed % 3), np.nan, X)


def planted(n_rows):
    """Rows in noise: two regions over all four columns, and one over the last two."""
    rng = np.random.default_rng(0)
    X, groups = rng.integers(30, size=(n_rows, 4)), rng.integers(4, size=n_rows)
    X[groups == 0] %= 3
    X[groups == 1] = 10 + X[groups == 1] % 2
    X[groups == 2, 2:] = 20 + X[groups == 2, 2:] % 4
    return X


@pytest.mark.sampled(every=2)
@may_find_none
@pytest.mark.parametrize("min_columns", [2, None])
def test_equal_to_brute_force(min_columns):
    n_regions = 0
    for seed in range(32):
        X, alpha = small_table(seed), [1, 1.25, 1.5, 2, 1][seed % 5]
        expected = brute_force(X, alpha, min_columns)
        model = published(alpha, min_columns=min_columns).fit(X)
        found = list(zip(model.regions_, model.supports_, model.lifts_, strict=True))
        assert len(found) == len(expected)
        assert all(entry in found for entry in expected)
        for row, label in zip(X[:, None], model.labels_, strict=True):
            holders = [support for region, support, _ in expected if inside(row, region)[0]]
            assert (label >= 0) == bool(holders)
            if holders:
                assert inside(row, model.regions_[label])[0]
                assert model.supports_[label] == max(holders)
        assert set(model.labels_) - {-1} == set(range(model.n_clusters_))
        assert_array_equal(model.predict(X), model.labels_)
        n_regions += len(found)
    assert n_regions > 50


def test_planted_regions_and_subspaces():
    X = planted(30_000)
    whole = [dict.fromkeys(range(4), values) for values in ([0, 1, 2], [10, 11])]
    part = dict.fromkeys([2, 3], [20, 21, 22, 23])  # noqa: RUF024
    for min_columns, expected in [(None, whole), (3, whole), (2, [*whole, part])]:
        model = published(3, min_columns=min_columns).fit(X)
        assert sorted(model.regions_, key=str) == expected
        for label, region in enumerate(model.regions_):
            assert_array_equal(model.labels_ == label, inside(X, region))
            assert model.supports_[label] == inside(X, region).sum()


def test_cliques_across_words():
    """Rows of 70 groups give 140 values, and each group is a region."""
    X = np.repeat(np.arange(70), 2)[:, None] + [0, 100]
    assert published().fit(X).regions_ == [{0: [i], 1: [100 + i]} for i in range(70)]


def test_wide_regions_do_not_overflow():
    model = published(min_columns=None).fit(np.tile([[0], [1]], (2, 1100)))
    assert model.labels_.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("scale", [1, 2.0**1010, 2.0**-1060])
def test_weights_are_repeats(scale):
    X = planted(5000)
    weights = np.random.default_rng(1).integers(4, size=len(X)) * (X[:, 0] != 29)
    model = published(2).fit(X, sample_weight=weights * scale)
    repeated = published(2).fit(np.repeat(X, weights, axis=0))
    assert model.regions_ == repeated.regions_
    assert_array_equal(model.supports_, repeated.supports_ * scale)
    assert_array_equal(model.lifts_, repeated.lifts_)
    assert_array_equal(np.repeat(model.labels_, weights), repeated.labels_)


def test_support_is_the_sum_of_the_weights():
    X, weights = planted(20_000), np.random.default_rng(1).random(20_000)
    model = published().fit(X, sample_weight=weights)
    assert_allclose(model.supports_[0], weights[inside(X, model.regions_[0])].sum())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_missing_and_unseen_values(frame):
    X = frame({"drink": ["tea"] * 5 + ["beer"] * 4, "with": ["milk"] * 5 + ["nuts"] * 3 + [None]})
    model = pickle.loads(pickle.dumps(published(1.25).fit(X)))
    assert model.labels_.tolist() == [0] * 5 + [1] * 3 + [-1]
    assert model.describe().splitlines()[:3] == [
        "Cluster 0: support 5, 2.22 times the expected",
        "  drink: tea",
        "  with: milk",
    ]
    new = frame({"drink": ["beer", "wine", None], "with": ["nuts"] * 3})
    assert model.predict(new).tolist() == [1, -1, -1]
    assert len(published(1.25, min_support=5 / 9).fit(X).regions_) == 1
    with pytest.raises(kmcore.NotFittedError):
        published().describe()


@pytest.mark.parametrize(
    ("X", "params", "advice"),
    [
        ([[0, 0], [1, 1]], {"alpha": 2}, "reaches 2: lower alpha"),
        ([[0, 0], [1, 1]], {"min_support": 0.6}, "0.5 of the rows: lower min_support"),
        ([[0, 0, 0], [1, 1, 0], [0, 0, 1], [1, 1, 1]], {"min_columns": 3}, "lower min_columns"),
        ([[0, 0], [0, 0]], {}, "No two values"),
        ([[None, None]], {}, "No two values"),
    ],
)
def test_no_region_is_explained(X, params, advice):
    with pytest.warns(kmcore.ConvergenceWarning, match=advice):
        model = published(**params).fit(X)
    assert model.regions_ == []
    assert model.labels_.tolist() == model.predict(X).tolist() == [-1] * len(X)


def test_limits():
    X = planted(3000)
    count = published().fit(X).n_candidates_
    published(max_candidates=count).fit(X)
    with pytest.raises(ValueError, match=f"max_candidates={count - 1}. Raise alpha"):
        published(max_candidates=count - 1).fit(X)
    # Here the search meets dead ends, not candidates.
    noise = np.random.default_rng(0).integers(20, size=(200, 40))
    with pytest.raises(ValueError, match="max_candidates=1000"):
        published(min_columns=20, max_candidates=1000).fit(noise)
    with pytest.raises(ValueError, match=r"at most 5,000 values.* column 1 with 5,000"):
        published().fit(np.arange(10_000)[:, None] % [2, 5000])
    with pytest.raises(ValueError, match="at least 2"):
        published().fit(X[:, :1])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("method", ["exact", None]),
        ("alpha", [0.9, np.nan, "2"]),
        ("min_columns", [1, 2.0, 3]),
        ("min_support", [-0.1, 5]),
        ("max_candidates", [0, None]),
        ("n_threads", [0]),
    ],
)
def test_bad_parameters(name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            CACTUS(**{name: value}).fit([[0, 0], [1, 1]])


@needs_data
@pytest.mark.parametrize("name", ["votes", "zoo", "soybean_small", "mushroom"])
def test_published_method_on_real_tables(name):
    X = pd.read_csv(FOLDER / f"{name}.csv.gz", na_values="?").drop(columns="class")
    model = published().fit(X)
    assert 2 <= model.n_clusters_ <= 20
    assert np.mean(model.labels_ >= 0) > 0.8
    region = model.regions_[0]
    assert_array_equal(X[list(region)].isin(region).all(axis=1), model.labels_ == 0)
