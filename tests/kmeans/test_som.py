"""The self-organizing map against its formulas over all pairs of units, and against Lloyd."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import kmcore
from kmcore import SelfOrganizingMap

X = np.random.default_rng(0).normal(size=(500, 3)) * [3, 2, 1]
WEIGHTS = np.random.default_rng(1).integers(0, 9, 500)

each_topology = pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])


@each_topology
@pytest.mark.parametrize("shape", [(4, 5), (5, 2), (1, 6), (6, 1)])
def test_the_steps_and_the_measures(shape, topology):
    y, x = np.indices(shape).reshape(2, -1)
    positions = np.c_[x, y] if topology == "rectangular" else np.c_[x + y % 2 / 2, y * 0.75**0.5]
    gaps, centers = cdist(positions, positions), X[: len(x)]
    params = {"radius": 0.8, "initial_radius": 0, "init": centers, "max_iter": 3, "tol": 0}
    model = SelfOrganizingMap(shape, topology=topology, **params).fit(X, sample_weight=WEIGHTS)
    for _ in range(3):
        pulls = np.exp(-0.5 * (gaps / 0.8) ** 2)[:, cdist(X, centers).argmin(axis=1)] * WEIGHTS
        centers = pulls @ X / pulls.sum(axis=1, keepdims=True)
    assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    assert_allclose(model.positions_, positions)

    touch, distances = (gaps > 0) & (gaps < 1.5), cdist(X, centers)
    first, second = distances.argsort(axis=1)[:, :2].T
    assert_array_equal(model.labels_, first)
    assert_allclose(model.quantization_error_, np.average(distances.min(axis=1), weights=WEIGHTS))
    assert_allclose(model.topographic_error_, np.average(~touch[first, second], weights=WEIGHTS))
    assert_allclose(model.quantization_error(X), distances.min(axis=1).mean())
    assert_allclose(model.topographic_error(X), 1 - touch[first, second].mean())
    assert_allclose(model.u_matrix_, cdist(centers, centers).mean(1, where=touch).reshape(shape))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_radius_of_zero_is_lloyd(dtype):
    rows, params = X.astype(dtype), {"init": X[:6], "max_iter": 300, "tol": 0}
    model = SelfOrganizingMap((2, 3), radius=0, initial_radius=0, **params).fit(rows)
    expected = kmcore.KMeans(6, **params).fit(rows)
    assert model.converged_
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert model.inertia_ == expected.inertia_


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 1e9)])
def test_iris_is_at_least_as_good_as_by_minisom(scale, offset):
    model = SelfOrganizingMap().fit(load_iris().data * scale + offset)
    assert model.quantization_error_ / scale < 0.31
    assert model.topographic_error_ <= 0.03


@each_topology
def test_a_curved_sheet_is_mapped_without_a_fold(topology):
    u, v = np.random.default_rng(0).random((2, 5000)) * [[3], [1.5]]
    model = SelfOrganizingMap((6, 12), topology=topology, random_state=0)
    x, y = model.fit(np.c_[np.cos(u), np.sin(u), v]).positions_[model.labels_].T
    assert min(abs(np.corrcoef(u, x)[0, 1]), abs(np.corrcoef(v, y)[0, 1])) > 0.95


def test_sparse_rows_few_rows_and_one_unit():
    rows, model = X.clip(0), SelfOrganizingMap((3, 4), random_state=0)
    expected = model.fit(rows).cluster_centers_
    assert_allclose(model.fit(scipy.sparse.csr_array(rows)).cluster_centers_, expected)
    assert SelfOrganizingMap((40, 2), radius=1e-300).fit(X[:2]).quantization_error_ < 1e-12
    assert model.fit(np.ones((9, 2))).quantization_error_ == 0
    assert_allclose(model.set_params(shape=(1, 1)).fit(X).cluster_centers_[0], X.mean(axis=0))
    assert (model.topographic_error_, model.u_matrix_.tolist()) == (0, [[0]])
    with pytest.raises(MemoryError, match="shape="):
        SelfOrganizingMap((10**6, 10**6)).fit(X)


@each_topology
def test_the_plot_has_a_cell_and_a_dot_for_each_unit(topology):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = SelfOrganizingMap((3, 4), topology=topology, random_state=0).fit(X)
    cells, dots = kmcore.plot.u_matrix(model, ax=figure.add_subplot()).collections
    assert_array_equal(cells.get_array(), model.u_matrix_.ravel())
    middles = [path.vertices[:-1].mean(axis=0) for path in cells.get_paths()]
    assert_allclose(middles, model.positions_, atol=1e-12)
    areas = dots.get_widths() ** 2
    assert_allclose(areas / areas.sum(), np.bincount(model.labels_) / len(X))
    with pytest.raises(kmcore.NotFittedError):
        kmcore.plot.u_matrix(SelfOrganizingMap())
