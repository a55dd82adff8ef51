"""MinMaxCut against enumeration, dense eigenvectors and known shapes."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import kmcore
from kmcore import MinMaxCut, _memory
from kmcore._native import engine
from kmcore.graph import _multilevel, _nodes
from kmcore.graph._eigenvectors import least_eigenvectors


def cut(W, k=2, **arguments):
    return MinMaxCut(k, affinity="precomputed").fit(W, **arguments)


def ratios(W, members):
    """Return cut / inside for each row of zeros and ones."""
    ties = members @ W
    with np.errstate(divide="ignore"):
        return (ties * (1 - members)).sum(axis=1) / (ties * members).sum(axis=1)


def cost(W, labels):
    return ratios(W, np.eye(labels.max() + 1)[labels].T).sum()


def least_cost(W):
    sides = (np.arange(1, 2 ** (len(W) - 1))[:, None] >> np.arange(len(W)) & 1).astype(float)
    return (ratios(W, sides) + ratios(W, 1 - sides)).min()


def random_graph(seed, n, across=1.0, loops=False):
    """Return a connected graph whose edges between two groups are scaled by `across`."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(n) < rng.integers(3, n - 2)
    W = rng.random((n, n)) ** 3 * np.where(groups[:, None] == groups, 1, across)
    W = np.triu(W, 0 if loops else 1)
    return W + W.T


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def moons(n, noise, seed=0):
    rng = np.random.default_rng(seed)
    angles, groups = rng.uniform(0, np.pi, n), np.arange(n) % 2
    X = np.c_[np.cos(angles), np.sin(angles)]
    X = np.where(groups[:, None], [1, 0.5] - X, X)
    return X + rng.normal(scale=noise, size=X.shape), groups


def lattice(height, width):
    down, across = (
        sparse.eye_array(n, k=1).tocsr() + sparse.eye_array(n, k=-1).tocsr()
        for n in (height, width)
    )
    return sparse.kronsum(across, down, "csr")


@pytest.mark.parametrize("n", range(6, 17))
def test_finds_the_enumerated_optimum_of_two_groups(n):
    for seed in range(5):
        W = random_graph(seed, n, across=0.05, loops=seed % 2)
        model = cut(W)
        assert_allclose([model.objective_, cost(W, model.labels_)], least_cost(W))


def test_is_near_the_enumerated_optimum_without_groups():
    graphs = [random_graph(seed, 8 + seed % 9) for seed in range(36)]
    excess = np.array([cut(W).objective_ / least_cost(W) - 1 for W in graphs])
    assert excess.min() > -1e-12
    assert np.median(excess) < 1e-12
    assert excess.mean() < 0.02


@pytest.mark.parametrize("k", [2, 3, 5])
def test_no_single_move_helps(k):
    W = random_graph(k, 40, loops=k == 3)
    model = cut(W, k)
    assert_allclose(model.objective_, cost(W, model.labels_))
    for node, cluster in np.ndindex(len(W), k):
        moved = model.labels_.copy()
        moved[node] = cluster
        assert len(set(moved)) < k or cost(W, moved) >= model.objective_ - 1e-10


@pytest.mark.parametrize("seed", range(10))
def test_the_sweep_cut_takes_the_best_prefix(seed):
    W = random_graph(seed, 20, across=0.3, loops=seed % 2)
    order = np.random.default_rng(seed).permutation(20).astype(np.int32)
    costs = [cost(W, np.isin(np.arange(20), order[:m]).astype(int)) for m in range(1, 20)]
    assert engine.Graph(sparse.csr_array(W)).sweep_cut(order) == 1 + np.argmin(costs)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "noise"), [(1000, 0.08), (1000, 0.1), (4000, 0.1)])
def test_defaults_separate_moons(n, noise, seed):
    X, groups = moons(n, noise, seed)
    assert (MinMaxCut(2).fit_predict(X) != groups).mean() < 0.005


def test_defaults_separate_rings_that_touch():
    rng = np.random.default_rng(0)
    angles, groups = rng.uniform(0, 2 * np.pi, 10_000), np.arange(10_000) % 2
    X = rng.normal(np.c_[np.cos(angles), np.sin(angles)] * (1 + 0.3 * groups[:, None]), 0.05)
    model = MinMaxCut(2).fit(X)
    assert model.n_connected_components_ == 1
    assert kmcore.metrics.matched_accuracy(groups, model.labels_) > 0.99


@pytest.mark.parametrize("spread", [1e-3, 1e-60])
@pytest.mark.parametrize("n_tight", [200, 1500])
def test_a_tight_cluster_leaves_the_others_intact(spread, n_tight):
    X, groups = moons(600, 0.07)
    tight = np.random.default_rng(0).normal(scale=spread, size=(n_tight, 2))
    labels = MinMaxCut(3).fit_predict(np.r_[X + 2, tight])
    assert same_partition(labels, np.r_[groups, [2] * n_tight])


def test_a_long_faint_border_beats_the_eigenvectors_short_one():
    rails, rungs = sparse.block_diag([lattice(1, 300)] * 2), sparse.eye_array(600, k=300)
    W = sparse.csr_array(rails + 0.002 * (rungs + rungs.T))
    vector = least_eigenvectors(engine.Graph(W), 1, 1)[0][:, 0]
    assert vector[0] * vector[300] > 0 > vector[0] * vector[299]
    assert_array_equal(cut(W).labels_, np.arange(600) >= 300)


def test_groups_move_where_single_nodes_cannot():
    cliques = np.repeat(np.arange(6), 5)
    W = np.where(cliques[:, None] == cliques, 1, 0.02 * (cliques[:, None] // 3 == cliques // 3))
    W = sparse.csr_array(W + 0.001)
    initial = (cliques >= 2).astype(np.int32)
    stuck = initial.copy()
    engine.Graph(W).move_nodes(stuck, 2, 100)
    assert_array_equal(stuck, initial)
    assert_array_equal(_multilevel.multilevel_partition(engine.Graph(W), 2, initial), cliques >= 3)


@pytest.mark.parametrize("leaves", [3, 2000])
def test_a_star_is_merged_into_as_many_clusters_as_asked(leaves):
    spokes = sparse.eye_array(leaves + 1, 1) @ sparse.csr_array([np.arange(leaves + 1.0)])
    star = sparse.csr_array(spokes + spokes.T)
    assert set(_multilevel.multilevel_partition(engine.Graph(star), 3, None)) == {0, 1, 2}


@pytest.mark.parametrize("name", ["spiral", "jain"])
def test_defaults_separate_published_shapes(name):
    path = Path(os.environ.get("KMCORE_DATA", ""), "shapes", f"{name}.csv.gz")
    if not path.exists():
        pytest.skip(f"KMCORE_DATA does not hold shapes/{name}.csv.gz")
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    assert same_partition(MinMaxCut(len(set(table[:, 2]))).fit_predict(table[:, :2]), table[:, 2])


def test_a_long_chain_is_cut_in_the_middle():
    assert_array_equal(cut(lattice(1, 5000)).labels_, np.arange(5000) >= 2500)


@pytest.mark.parametrize("size", [20, 150])
def test_affinities_of_very_different_sizes(size):
    groups = np.repeat([0, 1, 2], size)
    X = np.r_[np.random.default_rng(0).random(3 * size) + 9 * groups, -10][:, None]
    model = cut(np.exp(-cdist(X, X, "sqeuclidean")) - np.eye(len(X)), 3)
    assert model.n_connected_components_ == 1
    assert_array_equal(model.labels_[:-1], groups)


def test_disconnected_parts_come_first(form):
    parts = np.repeat(np.arange(4), [9, 5, 3, 1])
    W = form((parts[:, None] == parts) - np.eye(18))
    assert_array_equal(cut(W, 3).labels_, np.minimum(parts, 2))
    fewer = cut(W, 2)
    assert (fewer.objective_, fewer.n_connected_components_) == (0, 4)
    assert_array_equal(fewer.labels_, parts > 0)
    assert len(set(zip(cut(W, 5).labels_[:-1], parts[:-1], strict=True))) == 5
    assert_array_equal(np.bincount(cut(form(np.zeros((6, 6))), 3).labels_), [2, 2, 2])


def test_spare_parts_of_vectors_join_the_nearest():
    places = np.repeat([0, 100, 80, 30], [40, 40, 15, 15])
    model = MinMaxCut(2).fit((places + np.linspace(0, 1, len(places)))[:, None])
    assert model.n_connected_components_ == 4
    assert_array_equal(model.labels_, places > 50)


def test_one_cluster_and_one_for_each_row():
    X = np.random.default_rng(0).random((12, 1))
    assert_array_equal(MinMaxCut(1).fit_predict(X), 0)
    assert_array_equal(MinMaxCut(1).fit_predict(X[:1]), [0])
    model = MinMaxCut(12).fit(X)
    assert_array_equal(model.labels_, np.arange(12))
    assert model.objective_ == np.inf


def test_equal_rows_stay_together(form):
    X = form(np.tile([[0.0, 1], [-0.0, 1], [2, 0], [7, 7]], (7, 1)))
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(3\)"):
        assert_array_equal(MinMaxCut(5).fit_predict(X), np.tile([0, 0, 1, 2], 7))


def test_an_outlier_is_no_cluster(blobs):
    X, groups = blobs
    assert same_partition(MinMaxCut(4).fit_predict(np.r_[X, [[-30, 0, 0]]])[:-1], groups)


@pytest.mark.parametrize("far", [3, 100])
def test_an_outlier_of_a_kernel_is_no_cluster(far):
    groups = np.arange(80) % 2
    X = np.r_[np.random.default_rng(0).random(80) + 2 * groups, -far][:, None]
    W = np.exp(-cdist(X, X, "sqeuclidean"))
    W[0, -1] -= 1e-16
    assert_array_equal(cut(W).labels_[:-1], groups)


@pytest.mark.parametrize("jitter", [1e-9, 1e-3])
@pytest.mark.parametrize("counts", [[40, 1, 1, 15] + [1] * 396, 12], ids=["some", "all"])
def test_rows_that_nearly_coincide_are_no_cluster(jitter, counts):
    X, groups = (np.repeat(each, counts, axis=0) for each in moons(400, 0.05))
    X += np.random.default_rng(0).normal(scale=jitter, size=X.shape)
    assert same_partition(MinMaxCut(2).fit_predict(X), groups)


def test_small_clusters_beside_a_large_one_are_no_near_duplicates():
    groups = np.repeat(range(5), [1000, 30, 30, 30, 30])
    X = np.random.default_rng(0).normal(size=(1120, 2)) * np.where(groups, 0.05, 1)[:, None]
    assert same_partition(MinMaxCut(5).fit_predict(X + 8 * groups[:, None]), groups)


def test_a_frame_in_two_orders_is_refused():
    with pytest.raises(ValueError, match="different orders"):
        cut(pd.DataFrame(np.ones((3, 3)), list("abc"), list("bac")))


def test_weights_are_repeats():
    rng = np.random.default_rng(0)
    X, weights = rng.random((150, 2)), rng.integers(4, size=150)
    model = MinMaxCut(4).fit(X, sample_weight=weights * 0.125)
    repeated = MinMaxCut(4).fit(np.repeat(X, weights, axis=0))
    assert same_partition(np.repeat(model.labels_, weights), repeated.labels_)
    assert model.objective_ == repeated.objective_
    nearest = cdist(X, X[weights > 0]).argmin(axis=1)
    assert_array_equal(model.labels_, model.labels_[weights > 0][nearest])


def test_weights_multiply_given_affinities():
    W, weights = random_graph(0, 16, across=0.05), np.arange(16) % 4
    model, kept = cut(W, sample_weight=weights), weights > 0
    assert_allclose(model.objective_, least_cost((W * np.outer(weights, weights))[kept][:, kept]))
    assert_array_equal(model.labels_[~kept], model.labels_[kept][W[~kept][:, kept].argmax(axis=1)])


@pytest.mark.parametrize("width", [2, 40])
def test_the_graph_of_vectors_follows_its_definition(form, width):
    rng = np.random.default_rng(0)
    X = rng.random((80, width)) * (rng.random((80, width)) < 0.5) + np.eye(1, width) * 0.1
    X[:, 0] += rng.random(80)
    distances = cdist(X, X)
    ranks = distances.argsort(axis=1).argsort(axis=1)
    scales = distances[ranks == 4]
    W = (1 + distances**2 / np.outer(scales, scales) / 8) ** -8 * ((ranks > 0) & (ranks <= 10))
    own = (distances * (W > 0)).mean(axis=1)
    spacings = own + (W > 0) @ own
    W /= np.maximum.outer(spacings, spacings) ** 2
    W = np.where((W > 0) & (W.T > 0), 1, 0.2) * W
    model = MinMaxCut(3).fit(form(X))
    assert_array_equal(model.labels_, cut(W + W.T, 3).labels_)
    assert_allclose(model.objective_, cost(W + W.T, model.labels_))


@pytest.mark.parametrize("scale", [1e-130, 1e130])
def test_scale_does_not_matter(scale):
    X, W = moons(300, 0.1)[0], random_graph(0, 30)
    assert_array_equal(MinMaxCut(3).fit_predict(X * scale), MinMaxCut(3).fit_predict(X))
    assert_array_equal(cut(W * scale).labels_, cut(W).labels_)


def test_the_matrix_is_left_as_it_is():
    W = sparse.csr_array(random_graph(0, 20))
    before = W.copy()
    cut(W, 3, sample_weight=np.arange(20))
    assert_array_equal(W.toarray(), before.toarray())


@pytest.mark.parametrize("W", [lattice(20, 20), np.ones((250, 250)), np.ones((30, 30))])
def test_symmetric_graphs_are_cut_the_same_way_each_time(W):
    assert_array_equal(cut(W, 3).labels_, cut(W, 3).labels_)


@pytest.mark.exhaustive
def test_the_threads_of_blas_do_not_matter(run_python):
    # BLAS starts to use threads at about 10,000 entries.
    code = """
        import zlib, numpy as np, kmcore
        for shape in (12_000, 2), (600, 20):
            model = kmcore.MinMaxCut(2).fit(np.random.default_rng(0).random(shape))
            print(zlib.crc32(model.labels_), model.objective_.hex())
    """
    alone = run_python(code, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", KMCORE_ISA="baseline")
    assert run_python(code, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == alone


@pytest.mark.parametrize(
    ("W", "message"),
    [
        (np.ones((3, 2)), "square matrix"),
        ([[0, 1, 0], [1, 0, -2], [0, -2, 0]], "Negative .* -2 at row 1, column 2"),
        ([[0, 1, 0], [1, 0, 0], [0, 3, 0]], "not symmetric: it has 3 at row 2, column 1"),
    ],
)
def test_bad_matrices(form, W, message):
    with pytest.raises(ValueError, match=message):
        cut(form(W))


@pytest.mark.parametrize("params", [{"affinity": "rbf"}, {"n_neighbors": 0}, {"n_neighbors": 2.0}])
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        MinMaxCut(2, **params).fit(np.eye(3))


def test_a_graph_that_cannot_fit_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr(_memory, "_capacity", lambda: 2**25)
    monkeypatch.delattr(_nodes, "first_duplicates")
    with pytest.raises(MemoryError, match=r"lower n_neighbors.* needs"):
        MinMaxCut(2, n_neighbors=1000).fit(np.zeros((5000, 2)))
    with pytest.raises(MemoryError, match=r"sparse matrix.* needs"):
        cut(np.ones((1000, 1000)))
