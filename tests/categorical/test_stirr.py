"""STIRR against eigenvectors, a slow update, planted groups and real tables."""

import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import kmcore
from kmcore import STIRR
from kmcore._input import encode_table
from kmcore.categorical._values import Values

FOLDER = Path(os.environ.get("KMCORE_DATA", "")) / "categorical"
needs_data = pytest.mark.skipif(not FOLDER.exists(), reason="KMCORE_DATA has no categorical/")
each_combiner = pytest.mark.parametrize("combiner", ["sum", "product", "p-norm", "max"])

SLOW = {
    "sum": sum,
    "product": math.prod,
    "p-norm": lambda others: np.cbrt(sum(weight**3 for weight in others)),
    "max": lambda others: max(others, key=abs),
}


def planted(n_rows, n_columns=8, missing=0.0):
    """Three groups, each with a value of its own in every column, and a fifth of cells noise."""
    rng = np.random.default_rng(0)
    groups, shape = rng.choice(3, n_rows, p=[0.4, 0.33, 0.27]), (n_rows, n_columns)
    X = np.where(rng.random(shape) < 0.2, rng.integers(5, size=shape), groups[:, None])
    return np.where(rng.random(shape) < missing, np.nan, X), groups


def indicators(X):
    return pd.get_dummies(pd.DataFrame(X).astype("category")).to_numpy(float)


def pair_counts(X):
    counts = indicators(X).T @ indicators(X)
    return counts - np.diag(counts.diagonal())


def slow_update(X, basin, combiner, weights):
    image = np.zeros_like(basin)
    for row, weight in zip(indicators(X), weights, strict=True):
        held = np.flatnonzero(row)
        for value in held:
            image[value] += weight * SLOW[combiner](basin[held[held != value]])
    return image


@pytest.mark.parametrize(("n_rows", "n_basins"), [(60, 6), (3000, 6), (300, 40)])
def test_sum_gives_the_eigenvectors(n_rows, n_basins):
    """Few rows are read at every step; many are summed up once. 40 basins are all there are."""
    X, _ = planted(n_rows, missing=0.1)
    model = STIRR(3, n_basins=n_basins, normalize=False, tol=1e-13, random_state=0).fit(X)
    vectors = np.linalg.eigh(pair_counts(X))[1].T[::-1][:n_basins]
    vectors *= np.sign([vector[np.abs(vector).argmax()] for vector in vectors])[:, None]
    assert_allclose(model.basins_, vectors, atol=1e-8)
    assert_allclose(model.row_scores(X), indicators(X) @ vectors.T, atol=1e-7)


def test_two_columns_do_not_oscillate():
    """Each eigenvalue of two columns has a negative twin, and some here are repeated."""
    X = np.repeat([[0, 0], [1, 1], [2, 2], [3, 3]], [5, 3, 3, 1], axis=0)
    basins = STIRR(4, n_basins=5, normalize=False, random_state=0).fit(X).basins_
    assert_allclose(basins @ pair_counts(X) @ basins.T, np.diag([5, 3, 3, 1, -1]), atol=1e-9)


@each_combiner
def test_one_update(combiner):
    X, _ = planted(1100, 4)
    rng, table = np.random.default_rng(1), encode_table(X)
    values, weights = Values(table.categories), rng.random(len(X))
    basins = rng.uniform(-1, 1, (values.count + 4, 2))
    images = values.rows(table, weights, 1).combine(basins, combiner, 3.0)
    for basin, image in zip(basins[:-4].T, images[:-4].T, strict=True):
        assert_allclose(image, slow_update(X, basin, combiner, weights), rtol=1e-10)


@pytest.mark.parametrize("combiner", ["product", "p-norm"])
def test_basins_are_at_rest(combiner):
    X, _ = planted(150, 4)
    basins = STIRR(3, combiner=combiner, normalize=False, tol=1e-10, random_state=0).fit(X).basins_
    for at, basin in enumerate(basins):
        image = slow_update(X, basin, combiner, np.ones(len(X)))
        image -= basins[:at].T @ (basins[:at] @ image)
        assert_allclose(abs(image @ basin), np.linalg.norm(image), rtol=1e-9)


@each_combiner
def test_planted_groups(combiner):
    X, groups = planted(600, missing=0.05)
    model = STIRR(3, combiner=combiner, random_state=0).fit(X)
    assert model.converged_
    assert adjusted_rand_score(groups, model.labels_) > 0.9
    assert_allclose(model.basins_ @ model.basins_.T, np.eye(3), atol=1e-12)
    assert_array_equal(model.predict(X), model.labels_)


@each_combiner
@pytest.mark.filterwarnings("ignore:The basins did not settle")
@pytest.mark.parametrize("scale", [1, 1e305])
def test_weights_are_repeats(combiner, scale):
    X, _ = planted(200, missing=0.1)
    X[0, 0] = 9
    weights = np.random.default_rng(1).integers(4, size=len(X)) * (X[:, 0] != 9)
    model = STIRR(3, combiner=combiner, max_iter=5, random_state=0)
    basins = model.fit(X, sample_weight=weights * scale).basins_
    assert not model.value_weights_[0][9].any()
    repeated = model.fit(np.repeat(X, weights, axis=0)).basins_
    assert_allclose(np.delete(basins, 5, axis=1), repeated, atol=1e-9)


@each_combiner
@pytest.mark.parametrize("X", [[["a", "b"]] * 3, [["a", None], [None, "b"]], [["a", None]]])
def test_tables_without_structure(combiner, X):
    model = STIRR(1, combiner=combiner, random_state=0).fit(X)
    assert_allclose(np.linalg.norm(model.basins_, axis=1), 1)
    assert not model.labels_.any()


def test_names_missing_and_unseen_values():
    X = pd.DataFrame({"drink": ["tea"] * 5 + ["beer"] * 4, "with": ["milk"] * 6 + ["nuts"] * 3})
    model = STIRR(2, random_state=0).fit(X)
    weights = model.value_weights_
    assert weights["drink"]["tea"][1] < 0 < weights["with"]["nuts"][1]
    new = pd.DataFrame({"drink": ["wine", None], "with": ["nuts", "nuts"]})
    assert_array_equal(model.row_scores(new), [weights["with"]["nuts"]] * 2)


def test_warnings_and_errors(capsys):
    X, _ = planted(100)
    with pytest.warns(kmcore.ConvergenceWarning, match="max_iter=2"):
        model = STIRR(3, max_iter=2, verbose=1, random_state=0).fit(X)
    assert (model.n_iter_, model.converged_) == (2, False)
    assert "STIRR" in capsys.readouterr().err
    with pytest.raises(ValueError, match="at least 2"):
        STIRR(2).fit(X[:, :1])
    with pytest.raises(ValueError, match="Every cell of X is missing"):
        STIRR(1).fit([[None, None]])
    with pytest.raises(ValueError, match="3000 columns of X vanish"):
        STIRR(2, combiner="product").fit(np.random.default_rng(0).integers(3, size=(9, 3000)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n_clusters", [0, 2.0, 3]),
        ("combiner", ["mean", None]),
        ("normalize", ["yes"]),
        ("p", [0.5, 51]),
        ("n_basins", [0, 5]),
        ("n_init", [0]),
        ("max_iter", [0]),
        ("tol", [-1]),
    ],
)
def test_bad_parameters(name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            STIRR(2).set_params(**{name: value}).fit([[0, 0], [1, 1]])


@needs_data
@pytest.mark.parametrize(("name", "least"), [("votes", 0.5), ("zoo", 0.5), ("soybean_small", 0.9)])
def test_real_tables(name, least):
    X = pd.read_csv(FOLDER / f"{name}.csv.gz", na_values="?")
    classes = X.pop("class")
    model = STIRR(classes.nunique(), normalize=False, random_state=0).fit(X)
    assert adjusted_rand_score(classes, model.labels_) > least
    counts = pair_counts(X)
    leading = np.linalg.eigvalsh(counts)[::-1][: len(model.basins_)]
    assert_allclose(model.basins_ @ counts @ model.basins_.T, np.diag(leading), atol=1e-4)


def test_search_measures_from_the_row_scores():
    X, _ = planted(200)
    model = STIRR(3, random_state=0).fit(X)
    expected = ((model.row_scores(X)[:, None] - model.cluster_centers_) ** 2).sum(axis=2)
    labels, found = model.search(X, 2)
    assert_array_equal(labels, expected.argsort(axis=1)[:, :2])
    assert_allclose(found, np.sort(expected)[:, :2])
