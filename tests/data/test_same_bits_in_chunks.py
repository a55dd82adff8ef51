"""Rows that are read in chunks give the bits of the same rows in memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import adversary
import kmcore
from adversary import KINDS, SETTINGS, forced
from containers import Sliced, blobs, fit
from kmcore import KMeans, MiniBatchKMeans, SeededKMeans, seeding

INITS = ["k-means++", "k-means||", "random", "segment-mean", "segment-middle"]

# For `blobs`: a limit under which only some chunks keep their state, one under which all do, and
# one under which some rows stay in memory too.
LIMITS = [100_000, 200_000, 900_000]


def weights_for(n):
    rng = np.random.default_rng(1)
    weights = 1000 * rng.random(n) * rng.integers(2, size=n)
    weights[: n // 5] = 0  # Whole chunks have none.
    return weights


@pytest.fixture(params=["array", "memmap", "fortran memmap", "hdf5", "chunked hdf5", "zarr"])
def store(request, tmp_path):
    """A function that puts an array into one kind of container."""

    def put(array, name="X"):
        path = tmp_path / name
        if request.param == "array":
            return array
        if "memmap" in request.param:
            np.save(path, np.asfortranarray(array) if "fortran" in request.param else array)
            return np.load(f"{path}.npy", mmap_mode="r")
        chunks = (70, 5)[: array.ndim]
        if request.param == "zarr":
            zarr = pytest.importorskip("zarr")
            return zarr.create_array(path, data=array, chunks=(1000, 7)[: array.ndim])
        file = pytest.importorskip("h5py").File(path, "w")
        request.addfinalizer(file.close)
        options = {"chunks": chunks, "compression": "gzip"} if "chunked" in request.param else {}
        return file.create_dataset(name, data=array, **options)

    return put


@pytest.mark.parametrize("limit", [None, 600_000])
def test_every_container(store, limit):
    X, weights = blobs(), weights_for(3000)
    stored, stored_weights = store(X), store(weights, "w")
    settings = {"init": "random", "n_init": 1, "max_iter": 3}
    found = fit(KMeans, stored, None, stored_weights, memory_limit=limit, **settings)
    assert found == fit(KMeans, X, None, weights, **settings)
    plain, model = (KMeans.from_centers(X[:9], memory_limit=each) for each in (None, limit))
    assert_array_equal(model.predict(stored), plain.predict(X), strict=True)
    assert_array_equal(model.transform(stored), plain.transform(X), strict=True)
    assert model.score(stored, None, stored_weights) == plain.score(X, None, weights)


@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize(
    ("is_weighted", "metric"), [(False, "cosine"), (True, "euclidean"), (True, "cosine")]
)
@pytest.mark.parametrize("init", INITS)
def test_every_initialization(init, is_weighted, metric, limit):
    X, weights = blobs(), weights_for(3000) if is_weighted else None
    X[:, 0] *= 9  # The principal component is then soon found.
    X[2000:2003] = 0
    limit += 50_000 * (init == "k-means||")
    source, settings = Sliced(X), {"init": init, "metric": metric, "max_iter": 4}
    settings["n_init"] = 1 + (init == "random")
    found = fit(KMeans, source, None, weights, memory_limit=limit, **settings)
    assert found == fit(KMeans, X, None, weights, **settings)
    assert max(stop - start for start, stop in source.reads) < 600


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize(("turn", "kind"), list(enumerate(KINDS)))
def test_awkward_rows_on_every_strategy(turn, kind):
    d, dtype = (3, 40, 40)[turn % 3], (np.float32, np.float64)[turn % 2]
    X = adversary.make(kind, 0, 2500, d, dtype)
    initial = X[:40].copy()
    initial[30:] = initial[0]  # These clusters are empty, and are refilled from any of the chunks.
    settings = {"n_clusters": 40, "memory_limit": 600_000}
    assert fit(KMeans, X, **settings) == fit(KMeans, X, n_clusters=40)
    expected = fit(KMeans, X, n_clusters=40, init=initial)
    for setting in SETTINGS:
        with forced(*setting):
            assert fit(KMeans, X, init=initial, **settings) == expected, setting


@pytest.mark.parametrize("limit", ["3MB", "9MB"])
def test_threads_and_many_groups(limit):
    X, settings = blobs(20_000, 64, 150), {"n_clusters": 150, "init": "k-means||", "max_iter": 20}
    settings["init"] = seeding.kmeans_parallel(X, 150, random_state=0)
    expected = fit(KMeans, X, **settings)
    for n_threads in 1, 3:
        assert fit(KMeans, X, memory_limit=limit, n_threads=n_threads, **settings) == expected


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("dtype", ["u1", "f2", "i2", "i8", ">f4", ">f8", "?"])
def test_other_types(dtype):
    X = (abs(blobs()) * 10 // 7).astype(dtype)
    assert fit(KMeans, Sliced(X), memory_limit=200_000) == fit(KMeans, X)
    model = KMeans.from_centers(X[:3].astype(float) + 0.1)
    expected = model.transform(X)
    assert_array_equal(model.transform(Sliced(X)), expected, strict=True)


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("key", ["principal", "sum", "distance", "order"])
@pytest.mark.parametrize("function", [seeding.segment_means, seeding.segment_middles])
def test_segments_with_tied_keys_and_heavy_rows(function, key):
    X = np.random.default_rng(0).integers(-2, 3, size=(1500, 3)).astype(float)
    for weights in None, weights_for(1500) ** 20:
        settings = {"sample_weight": weights, "key": key}
        found = function(Sliced(X), 13, memory_limit=150_000, **settings)
        assert_array_equal(found, function(X, 13, **settings))


@pytest.mark.parametrize("init", INITS)
def test_too_few_distinct_rows(init):
    X, weights = np.repeat(np.eye(4), 700, axis=0), np.arange(2800) >= 700
    found = fit(KMeans, X, None, weights, init=init, memory_limit=250_000)
    assert found == fit(KMeans, X, None, weights, init=init)
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(4\)"):
        KMeans(9, init=init, memory_limit=250_000).fit(X)


def test_plus_plus_with_many_trials_and_an_outlier():
    X = blobs(dtype=np.float64)
    X[2500] = 1e30  # The scale of the D² weights is refined once this row is a seed.
    settings = {"random_state": 3, "n_local_trials": 40}
    found = seeding.kmeans_plusplus(Sliced(X), 20, memory_limit=200_000, **settings)
    for ours, theirs in zip(found, seeding.kmeans_plusplus(X, 20, **settings), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("refine", [False, True])
def test_a_sample(refine):
    X, weights, settings = blobs(), weights_for(3000), {"max_samples": 300, "refine": refine}
    found = fit(KMeans, Sliced(X), None, weights, memory_limit=300_000, **settings)
    assert found == fit(KMeans, X, None, weights, **settings)


@pytest.mark.parametrize("n_clusters", [None, 7])
@pytest.mark.parametrize(
    ("kind", "init"), list(zip(["integers", "floats", "text", "list", "text"], INITS, strict=True))
)
def test_seeded(kind, n_clusters, init):
    X, codes = blobs(), np.where(np.arange(3000) % 50, -1, np.arange(3000) // 1000 * 2)
    y = {
        "integers": Sliced(codes),
        "floats": np.where(codes < 0, np.nan, codes + 0.5),
        "text": codes.astype(str),
        "list": [None if code < 0 else f"class {code}" for code in codes],
    }[kind]
    settings = {"n_clusters": n_clusters, "init": init, "n_init": 1, "random_state": 0}
    models = [
        SeededKMeans(memory_limit=limit, max_iter=2, **settings).fit(X, y)
        for limit in (None, 900_000)
    ]
    for name in "cluster_centers_", "labels_", "classes_", "cluster_classes_":
        assert_array_equal(*(getattr(model, name) for model in models), strict=True)


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_mini_batch(init, is_weighted, metric):
    X, weights = blobs(), weights_for(3000) if is_weighted else None
    X[2000:2003] = 0
    settings = {"init": init, "metric": metric, "batch_size": 40, "max_iter": 1}
    expected = fit(MiniBatchKMeans, X, None, weights, **settings)
    for limit in 150_000, 800_000:
        assert (
            fit(MiniBatchKMeans, Sliced(X), None, weights, memory_limit=limit, **settings)
            == expected
        )


def test_partial_fit_loads_a_chunk_that_fits():
    X = blobs()
    models = [MiniBatchKMeans(9, random_state=0).partial_fit(rows) for rows in (X, Sliced(X))]
    assert_array_equal(models[0].cluster_centers_, models[1].cluster_centers_)
    with pytest.raises(MemoryError, match="in slices"):
        MiniBatchKMeans(9, memory_limit=200_000).partial_fit(Sliced(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_nearest", [None, 1, 3])
def test_assign(n_nearest, metric):
    X, settings = blobs(), {"n_nearest": n_nearest, "metric": metric}
    X[2000] = 0
    found = kmcore.assign(Sliced(X), X[:9], memory_limit=200_000, **settings)
    for ours, theirs in zip(found, kmcore.assign(X, X[:9], **settings), strict=True):
        assert_array_equal(ours, theirs, strict=True)
