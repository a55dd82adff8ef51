"""DBSCAN against its definition, scikit-learn, and its promises."""

import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import radius_neighbors_graph

from kmcore import DBSCAN, plot
from kmcore._haversine import unit_vectors


def blobs(n_rows, n_columns, seed=0):
    """Return overlapping blobs of unlike spreads, which have borders and noise."""
    rng = np.random.default_rng(seed)
    centers, groups = rng.uniform(-1, 1, (12, n_columns)), rng.integers(12, size=n_rows)
    return centers[groups] + rng.normal(size=(n_rows, n_columns)) * (0.05 + 0.005 * groups[:, None])


def by_definition(distances, eps, min_samples, weights=None):
    """Return the labels and the core rows."""
    near = (distances <= eps) | np.eye(len(distances), dtype=bool)
    weights = np.ones(len(near)) if weights is None else weights
    cores = np.flatnonzero(near @ weights >= min_samples)
    parts = connected_components(near[np.ix_(cores, cores)], directed=False)[1]
    numbers = {part: number for number, part in enumerate(dict.fromkeys(parts))}
    offers = np.where(near[:, cores], [numbers[part] for part in parts], np.inf)
    return np.nan_to_num(offers.min(axis=1, initial=np.inf), posinf=-1), cores


def assert_found(model, labels, cores):
    assert_array_equal(model.core_sample_indices_, cores)
    assert_array_equal(model.labels_, labels)
    assert model.n_clusters_ == max(labels) + 1


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(
    ("metric", "n_columns"),
    [
        *[(metric, d) for metric in ("euclidean", "manhattan", "cosine") for d in (3, 20, 60)],
        ("euclidean", 1),
        ("haversine", 2),
    ],
)
def test_equals_scikit_learn(form, metric, n_columns):
    X = blobs(1100 if n_columns == 20 else 400, n_columns)  # Sparse leaves hold 1,024 rows.
    distances = pairwise_distances(X, metric=metric)
    eps = 1.0001 * np.median(np.sort(distances)[:, 7])
    peer = cluster.DBSCAN(eps, min_samples=8, metric="precomputed").fit(distances)
    model = DBSCAN(eps, min_samples=8, metric=metric).fit(form(X))
    assert_found(model, peer.labels_, peer.core_sample_indices_)
    assert model.n_clusters_ > 2
    assert 0 < np.sum(model.labels_ < 0) < len(X) - len(model.core_sample_indices_)
    assert_array_equal(sparse.csr_array(model.components_).toarray(), X[peer.core_sample_indices_])


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_lattices_with_ties_repeats_and_weights(metric):
    rng = np.random.default_rng(1)
    for n_rows in [1, 2, 7, 8, 9, 32, 33, 64, 65, *rng.integers(100, 500, 25)]:
        X = 1e9 + rng.integers(0, rng.integers(2, 25), (n_rows, rng.integers(1, 5)))
        eps, min_samples = np.sqrt(rng.integers(1, 10)), rng.integers(1, 40)
        weights = rng.choice([0, 0.25, 1, 3], n_rows) + (np.arange(n_rows) == 0)
        for each in None, weights:
            model = DBSCAN(eps, min_samples=min_samples, metric=metric).fit(X, sample_weight=each)
            assert_found(model, *by_definition(cdist(X, X, metric), eps, min_samples, each))


def test_eps_is_exact_to_the_last_bit():
    for pair in np.random.default_rng(2).random((100, 2, 2)):
        eps = np.sqrt(np.square(pair[0] - pair[1]).sum())
        assert DBSCAN(eps, min_samples=2).fit(pair).n_clusters_ == 1
        assert DBSCAN(np.nextafter(eps, 0), min_samples=2).fit(pair).n_clusters_ == 0


def test_numbers_follow_core_rows_and_a_border_joins_the_lowest():
    # Row 0 is a border of the later cluster. The last row is nearer to that one too.
    X = np.array([[-13, 19, 25, 26, 27, 0, -2, -2.5, -4, 9]]).T
    model = DBSCAN(10, min_samples=4).fit(X)
    assert_found(model, [1, 0, 0, 0, 0, 1, 1, 1, 1, 0], np.arange(1, 9))


def test_borders_with_many_neighbors():
    X = np.random.default_rng(6).random((1500, 2))
    distances = cdist(X, X)
    labels, cores = by_definition(distances, 0.07, 30)
    assert max(labels) > 5
    assert_found(DBSCAN(0.07, min_samples=30).fit(X), labels, cores)
    assert_found(DBSCAN(0.07, min_samples=30, metric="precomputed").fit(distances), labels, cores)


def test_weights_are_repeats():
    X, counts = blobs(400, 2), np.random.default_rng(3).integers(1, 4, 400)
    model = DBSCAN(0.04, min_samples=8)
    weighted = model.fit_predict(X, sample_weight=counts)
    assert_array_equal(weighted.repeat(counts), model.fit_predict(X.repeat(counts, axis=0)))
    assert model.fit_predict(X, sample_weight=1e308).min() == 0
    assert DBSCAN(min_samples=1).fit(np.zeros((10, 1)), sample_weight=0.1).n_clusters_ == 1


@pytest.mark.parametrize("scale", [1, 2.0**1020])
def test_negative_weights(scale):
    X, weights = blobs(600, 2), np.random.default_rng(3).integers(-2, 5, 600)
    labels, cores = by_definition(cdist(X, X), 0.08, 8 if scale == 1 else 1, weights)
    assert_found(DBSCAN(0.08, min_samples=8).fit(X, sample_weight=weights * scale), labels, cores)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("minkowski", {"p": 1}),
        ("minkowski", {"p": 1, "w": np.array([1, 0.5, 2])}),
        ("minkowski", {"w": np.array([1, 0.2, 3])}),
        (lambda a, b, factor: factor * np.abs(a - b).max(), {"factor": 1.5}),
    ],
)
def test_metric_params(form, metric, params):
    X = blobs(150, 3)
    labels, cores = by_definition(cdist(X, X, metric, **params), 0.2, 5)
    assert max(labels) > 2
    assert_found(DBSCAN(0.2, metric=metric, metric_params=params).fit(form(X)), labels, cores)


def test_precomputed_distances_and_graphs():
    X = blobs(500, 2).repeat([2] * 50 + [1] * 450, axis=0)
    distances, expected = cdist(X, X), DBSCAN(0.04).fit(X)
    for given in distances, radius_neighbors_graph(X, 0.1, mode="distance"):
        model = DBSCAN(0.04, metric="precomputed").fit(given)
        assert_found(model, expected.labels_, expected.core_sample_indices_)
        assert (model.components_ != given[model.core_sample_indices_]).sum() == 0
    skewed = distances * np.random.default_rng(4).uniform(0.5, 2, distances.shape)
    assert_found(DBSCAN(0.04, metric="precomputed").fit(skewed), *by_definition(skewed, 0.04, 5))


def test_precomputed_core_rows_are_copied_only_on_demand():
    X = blobs(800, 2)
    distances, model = cdist(X, X), DBSCAN(0.1, metric="precomputed")
    assert not hasattr(model, "components_")
    assert model.fit(distances[:50, :50]).components_.shape[1] == 50
    tracemalloc.start()
    model.fit(distances)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = distances[model.core_sample_indices_]
    assert peak < expected.nbytes / 4

    saved, given = pickle.dumps(model), weakref.ref(distances)
    assert b"kmcore._" not in saved
    assert_array_equal(pickle.loads(saved).components_, expected)
    assert_array_equal(model.components_, expected)
    del distances
    assert given() is None


def test_rows_of_zeros_have_no_direction(form):
    X = np.zeros((4, 20))
    X[2:, 0] = 1, 5
    lone = DBSCAN(0.9, min_samples=1, metric="cosine")
    assert lone.fit_predict(form(X)).tolist() == [0, 1, 2, 2]
    for eps, labels in (0.9, [-1, -1, 0, 0]), (1, [0, 0, 0, 0]):
        assert DBSCAN(eps, min_samples=2, metric="cosine").fit_predict(form(X)).tolist() == labels


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_many_copies_among_rare_rows(metric):
    # Most rows are zeros. A search from each of them would take minutes.
    patterns = (np.random.default_rng(7).random((200_000, 8)) < 0.02) @ 2 ** np.arange(8)
    X = patterns[:, None] >> np.arange(8) & 1
    is_core = (np.bincount(patterns)[patterns] >= 5) & ((patterns > 0) | (metric != "cosine"))
    numbers = np.full(256, -1)
    firsts = list(dict.fromkeys(patterns[is_core].tolist()))
    numbers[firsts] = range(len(firsts))
    assert_found(DBSCAN(0.01, metric=metric).fit(X), numbers[patterns], np.flatnonzero(is_core))


@pytest.mark.parametrize("metric", ["hamming", "cosine"])
def test_copies_that_no_tree_gathers(metric):
    rng = np.random.default_rng(8)
    X = (rng.random((60, 18)) < 0.12)[rng.geometric(0.06, 500) % 60] * 1.0
    eps = 0.12 if metric == "hamming" else 0.3
    distances = pairwise_distances(X, metric=metric)
    model = DBSCAN(eps, min_samples=9, metric=metric).fit(sparse.csr_array(X))
    assert_found(model, *by_definition(distances, eps, 9))
    assert model.n_clusters_ > 1


@pytest.mark.parametrize(
    ("metric", "n_columns"), [("euclidean", 2), ("cosine", 50), ("cityblock", 20), ("canberra", 3)]
)
def test_predict_labels_rows_as_borders(form, metric, n_columns):
    X, new = np.split(blobs(500, n_columns), [400])
    distances, to_rows = cdist(X, X, metric), cdist(new, X, metric)
    eps = 1.0001 * np.median(np.sort(distances)[:, 4])
    model = DBSCAN(eps, metric=metric).fit(form(X))
    cores = model.core_sample_indices_
    offers = np.where(to_rows[:, cores] <= eps, model.labels_[cores], np.inf)
    expected = np.nan_to_num(offers.min(axis=1), posinf=-1)
    assert expected.min() == -1 < 1 < expected.max()
    model.set_params(eps=1e9, metric="chebyshev")  # Only the next fit reads these.
    for rows in new, sparse.csr_array(new):
        assert_array_equal(model.predict(rows), expected)
    assert_array_equal(model.predict(X), model.labels_)
    given = DBSCAN(eps, metric="precomputed").fit(distances)
    for matrix in to_rows, sparse.csr_array(to_rows * (to_rows < 2 * eps)):
        assert_array_equal(given.predict(matrix), expected)


def test_predict_follows_the_latest_fit():
    model = DBSCAN(1, min_samples=2, metric=lambda a, b: abs(a - b).sum())
    assert model.fit([[0], [1], [5], [6]]).predict([[7], [3]]).tolist() == [1, -1]
    assert model.fit([[3], [4]]).predict([[7], [3]]).tolist() == [-1, 0]
    assert model.fit([[3], [7]]).predict([[7], [3]]).tolist() == [-1, -1]


@pytest.mark.parametrize(
    "make",
    [
        lambda: datasets.make_moons(300, noise=0.06, random_state=1),
        lambda: datasets.make_circles(2000, noise=0.05, factor=0.5, random_state=1),
        lambda: datasets.make_blobs(600, 50, centers=5, random_state=1),
        lambda: datasets.make_blobs(600, 3, centers=1, random_state=1),
    ],
)
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_auto_finds_the_groups_beside_an_outlier(make, scale):
    X, groups = make()
    X = scale * np.vstack([X, 1e6 * X[:1]])
    model = DBSCAN("auto").fit(X)
    is_placed = model.labels_[:-1] >= 0
    assert (model.labels_[-1], is_placed.mean() > 0.96) == (-1, True)
    assert adjusted_rand_score(groups[is_placed], model.labels_[:-1][is_placed]) > 0.99
    assert_found(DBSCAN(model.eps_).fit(X), model.labels_, model.core_sample_indices_)


def test_auto_on_rounded_repeated_and_weighted_rows():
    X, groups = datasets.make_blobs(3000, centers=[[0, 0], [15, 0]], random_state=0)
    model = DBSCAN("auto")
    assert adjusted_rand_score(groups, model.fit_predict(X.round() / 10)) > 0.99
    assert model.fit(np.repeat([[0], [1], [5]], 50, axis=0)).n_clusters_ == 3
    assert model.fit(np.zeros((9, 2))).n_clusters_ == 1
    heavy = DBSCAN("auto", min_samples=15).fit(X, sample_weight=3)
    assert heavy.eps_ == model.fit(X).eps_
    with pytest.raises(ValueError, match="sum of sample_weight"):
        model.fit(X, sample_weight=1e-6)


def test_auto_on_a_graph_in_parts():
    X, groups = datasets.make_blobs(400, centers=[[0, 0], [30, 0]], random_state=0)
    graph = radius_neighbors_graph(X, 2, mode="distance")
    assert (
        adjusted_rand_score(groups, DBSCAN("auto", metric="precomputed").fit_predict(graph)) > 0.95
    )


@pytest.mark.parametrize("n_rows", [1, 2, 3, 6, 17])
def test_auto_on_few_rows(n_rows):
    rng = np.random.default_rng(n_rows)
    for min_samples in range(1, n_rows + 1):
        X = rng.integers(0, 9, (n_rows, 2))
        model = DBSCAN("auto", min_samples=min_samples).fit(X)
        assert 0 < model.eps_ < np.inf
        assert model.n_clusters_ > 0


def test_the_sphere_has_no_seams():
    places = np.radians([[0, 179.9], [0, -179.9], [90, 0], [89.9, 120], [0, 0], [0, 359.9]])
    model = DBSCAN(np.radians(0.3), min_samples=2, metric="haversine")
    assert model.fit_predict(places.astype(np.float32)).tolist() == [0, 0, 1, 1, 2, 2]
    assert model.set_params(eps=6.2, min_samples=6).fit(places).n_clusters_ == 1
    north, east = np.linspace(-np.pi / 2, np.pi / 2, 999), np.linspace(-2 * np.pi, 2 * np.pi, 999)
    expected = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    assert_allclose(unit_vectors(np.c_[north, east]), expected, rtol=0, atol=1e-15)


def test_other_names_of_metrics():
    X = blobs(300, 3)
    for names in [
        [{}, {"metric": "l2"}, {"metric": "minkowski"}, {"p": 2, "algorithm": "brute"}],
        [{"metric": "manhattan"}, {"metric": "l1", "n_jobs": 2}, {"metric": "minkowski", "p": 1}],
    ]:
        expected = cluster.DBSCAN(0.12, **names[0]).fit_predict(X)
        for params in names:
            assert_array_equal(DBSCAN(0.12, **params).fit_predict(X), expected)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        *[({"eps": eps}, [[0]], "eps must be .* above 0") for eps in (0, -1, np.nan, np.inf, "1")],
        ({"min_samples": 0}, [[0]], "min_samples"),
        ({"metric": "taxi"}, [[0]], "metric must be one of .*'taxi'"),
        ({"metric": np.subtract}, np.eye(2), "metric returned"),
        ({"metric": "minkowski", "p": 0}, [[0]], "p must be .* above 0"),
        ({"metric_params": {"w": 1}}, [[0]], "metric_params"),
        ({"algorithm": "grid"}, [[0]], "algorithm"),
        ({"leaf_size": 0}, [[0]], "leaf_size"),
        ({"n_jobs": 0}, [[0]], "n_jobs"),
        ({}, [[0], [1e-200]], "underflow"),
        ({"metric": "haversine"}, [[0, 0, 0]], "takes two"),
        ({"metric": "haversine"}, [[0, 0], [48.9, 2.4]], "latitude 48.9 at row 1.*radians"),
        ({"metric": "haversine"}, [[0, -74]], "longitude -74"),
        ({"metric": "precomputed"}, [[0, 1]], "square"),
        ({"metric": "precomputed"}, sparse.csr_array([[0, 1]]), "square"),
        ({"metric": "precomputed"}, sparse.csr_array([[0, -1], [1, 0]]), "Negative"),
        ({"metric": "precomputed"}, np.eye(2), "not similarities"),
    ],
)
def test_refusals(params, X, message):
    with pytest.raises(ValueError, match=message):
        DBSCAN(**params).fit(X)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's record of peak memory")
def test_a_radius_that_holds_every_row_needs_little_memory(run_python):
    output = run_python("""
        import re, numpy as np, kmcore
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        X, model = np.random.default_rng(0).random((50_000, 2)), kmcore.DBSCAN(2, n_threads=2)
        before = peak()
        model.fit(X)
        need = (peak() - before) // len(X)
        print(*np.unique(model.labels_), len(model.core_sample_indices_), need)
    """)
    label, n_cores, bytes_a_row = map(int, output.split())
    assert (label, n_cores) == (0, 50_000)
    assert bytes_a_row < 400


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().add_subplot()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "haversine", "precomputed"])
def test_k_distances_are_the_sorted_ones(ax, metric):
    X = blobs(300, 2).repeat([9] + [1] * 299, axis=0)
    X = cdist(X, X) if metric == "precomputed" else X
    distances = np.sort(pairwise_distances(X, metric=metric))
    for k in 1, 2, 7, len(X):
        curve = plot.k_distances(X, k, metric=metric, ax=ax).lines[-1].get_ydata()
        assert_allclose(curve, np.sort(distances[:, k - 1]), atol=1e-7)


def test_k_distances_count_the_core_rows(ax):
    X = blobs(5000, 2)
    n_cores = len(DBSCAN(0.02).fit(X).core_sample_indices_)
    assert f"{n_cores:,} of 5,000 are core" in plot.k_distances(X, eps=0.02, ax=ax).get_xlabel()
    graph = radius_neighbors_graph(X, 0.02, mode="distance")
    assert plot.k_distances(graph, metric="precomputed", ax=ax).lines[-1].get_xdata()[-1] == n_cores
    with pytest.raises(ValueError, match="min_samples=5 exceeds the 4 rows"):
        plot.k_distances(X[:4], ax=ax)


def test_k_distances_of_rows_of_zeros(ax):
    X = np.zeros((100, 2))
    X[:40, 0] = 1
    curve = plot.k_distances(X, metric="cosine", ax=ax).lines[-1].get_ydata()
    assert curve.tolist() == [0] * 40 + [1] * 60


def test_an_outlier_does_not_flatten_k_distances(ax):
    X = np.append(np.arange(100), 1e6)[:, None]
    assert plot.k_distances(X, 2, ax=ax).get_ylim() == (0, 4)
    assert "1 off the top" in ax.get_ylabel()
