"""STING against NumPy's histogram, SciPy's labelling and statistics taken row by row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from kmcore import STING


def lumps(n_rows, n_columns):
    rng = np.random.default_rng(n_columns)
    centers = rng.uniform(-9, 9, (7, n_columns))
    return centers[rng.integers(7, size=n_rows)] + rng.normal(size=(n_rows, n_columns))


def assert_same_partition(ours, theirs):
    assert_array_equal(ours < 0, theirs < 0)
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


def assert_same_trees(ours, theirs):
    assert ours.n_levels_ == theirs.n_levels_
    for level in range(ours.n_levels_):
        for name, values in vars(ours.cells(level)).items():
            assert_array_equal(values, getattr(theirs.cells(level), name))


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize(("d", "m"), [(1, 300), (2, 37), (3, 16), (4, 10)])
def test_clusters_are_the_components_of_the_histogram(d, m, diagonal):
    X = lumps(3000, d)
    counts, edges = np.histogramdd(X, m)
    image, count = ndimage.label(
        counts >= 3, ndimage.generate_binary_structure(d, d if diagonal else 1)
    )
    places = [np.digitize(column, cuts[1:-1]) for column, cuts in zip(X.T, edges, strict=True)]
    model = STING(m, min_count=3, min_cluster_size=0, diagonal=diagonal).fit(X)
    assert model.n_clusters_ == count > 1
    assert_same_partition(model.labels_, image[tuple(places)] - 1)
    assert_array_equal(model.predict(X), model.labels_)
    sizes = np.bincount(model.labels_ + 1)[1:]
    assert_array_equal(sizes, sorted(sizes, reverse=True))
    model.set_params(min_cluster_size=20).fit(X)
    assert_array_equal(np.bincount(model.labels_ + 1)[1:], sizes[sizes >= 20])


@pytest.mark.parametrize("m", [3, 10, 49, 100])
def test_rows_on_edges_fall_as_in_the_histogram(m):
    edges = np.linspace(0.1, 0.8, m + 1)
    X = np.concatenate([edges, np.nextafter(edges[1:], 0), np.nextafter(edges[:-1], 1)])[:, None]
    cells = STING(m).fit(X).cells()
    order = np.argsort(cells.lower[:, 0])
    assert_array_equal(cells.count[order], np.histogramdd(X, m)[0])
    assert_array_equal(cells.upper[order, 0], edges[1:])


def test_every_cell_has_the_statistics_of_its_rows():
    X = lumps(600, 3) + np.array([0, 0, 1e9])
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X))
    model = STING(6, grid_columns=[1, 0], bounds=[(-2, 1), (0, 4)])
    model.fit(X, sample_weight=weights)
    assert len(model.cells(0).count) == 1
    for level in range(model.n_levels_):
        cells = model.cells(level)
        assert cells.count.sum() == pytest.approx(weights.sum())
        for cell in range(0, len(cells.count), 7):
            inside = ((cells.lower[cell] <= X[:, 1::-1]) & (X[:, 1::-1] < cells.upper[cell])).all(1)
            rows, row_weights = X[inside], weights[inside]
            mean = np.average(rows, 0, row_weights)
            assert cells.count[cell] == pytest.approx(row_weights.sum())
            assert_allclose(cells.mean[cell], mean, 1e-12, 1e-12)
            assert_allclose(
                cells.variance[cell], np.average((rows - mean) ** 2, 0, row_weights), 0, 1e-5
            )
            assert_array_equal(cells.minimum[cell], rows.min(0))
            assert_array_equal(cells.maximum[cell], rows.max(0))


@pytest.mark.parametrize("level", [-1, 4])
@pytest.mark.parametrize("match", ["mean", "all", "overlap"])
def test_a_query_prunes_and_misses_nothing(match, level):
    X = pd.DataFrame(lumps(5000, 2), columns=["x", "y"]).assign(price=lambda f: f.x + f.y)
    model = STING(64, grid_columns=["x", "y"]).fit(X)
    cells, (low, high) = model.cells(level), X.price.quantile([0.1, 0.5])
    least, most, mean = cells.minimum[:, 2], cells.maximum[:, 2], cells.mean[:, 2]
    sides = cells.upper[0] - cells.lower[0]
    chosen = (cells.count / sides.prod() >= 12) & {
        "mean": (low <= mean) & (mean <= high),
        "all": (low <= least) & (most <= high),
        "overlap": (low <= most) & (least <= high),
    }[match]
    found = model.query(min_density=12, where={"price": (low, high)}, match=match, level=level)
    assert_array_equal(found.cells.lower, cells.lower[chosen])
    assert found.n_visited < sum(len(model.cells(k).count) for k in range(found.level + 1))

    places = tuple(np.rint((found.cells.lower - model.bounds_[:, 0]) / sides).astype(int).T)
    image = np.zeros((64, 64), bool)
    image[places] = True
    image, count = ndimage.label(image)
    assert len(found) == count > 0
    assert_same_partition(found.labels, image[places])
    first = found.labels == 0
    expected = np.average(found.cells.mean[first], 0, found.cells.count[first])
    assert_allclose(found.summary.mean[0], expected)
    assert_array_equal(found.summary.upper[0], found.cells.upper[first].max(0))
    assert len(model.query(where={"price": (1e3, None)})) == 0


def test_chunks_beyond_the_first_range_give_the_bits_of_one_fit():
    X = lumps(90_000, 2)
    X = X[np.argsort(abs(X).max(axis=1))]
    model = STING(5).partial_fit(X[:900])
    height = model.n_levels_
    for chunk in np.split(X[900:], [1, 1, 80_000]):
        model.partial_fit(chunk)
    whole = STING(5, bounds=model.bounds_).fit(X)
    assert model.n_levels_ > height
    assert_same_trees(model, whole)
    assert_array_equal(model.predict(X), whole.labels_)
    assert_array_equal(model.labels_, whole.labels_[80_900:])

    with pytest.raises(ValueError, match="cells away from the grid"):
        model.partial_fit(np.vstack([X, [0, 1e30]]))
    assert_same_trees(model, whole)
    assert model.predict([[0, 1e30], [-1e140, 0]]).tolist() == [-1, -1]


def test_a_stream_may_start_with_one_row_and_keeps_its_names():
    model = STING().partial_fit(pd.DataFrame({"a": [1e20], "b": [0]})).partial_fit([[1e20, 7]])
    assert model.cells(0).mean.tolist() == [[1e20, 3.5]]
    assert model.feature_names_in_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_count", -1),
        ("min_density", np.nan),
        ("min_size", "3"),
        ("match", "any"),
        ("level", 99),
        ("where", [0, 1]),
        ("where", {"price": (0, 1)}),
        ("where", {0: (2, 1)}),
        ("where", {0: (np.nan, 1)}),
        ("where", {0: 3}),
    ],
)
def test_bad_queries(name, value):
    with pytest.raises(ValueError, match=name):
        STING().fit(lumps(50, 2)).query(**{name: value})


def test_many_columns_are_refused(monkeypatch):
    X = np.random.default_rng(0).random((20_000, 40))
    with pytest.raises(ValueError, match=r"3\*\*40 cells.*CLIQUE"):
        STING().fit(X)
    with pytest.raises(ValueError, match="diagonal=False"):
        STING(4, diagonal=True).fit(X)
    monkeypatch.setattr("kmcore._memory._capacity", lambda: 2**24)
    with pytest.raises(MemoryError, match=r"cells in 40 dimensions needs .* MiB.*grid_columns"):
        STING(4).fit(X)
