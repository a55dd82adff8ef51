"""What reading in chunks costs, where the answers go, and what is said when it fails."""

import pickle
import re
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import kmcore
from conformance.estimators import ESTIMATORS
from containers import Sliced, blobs
from kmcore import KMeans, MiniBatchKMeans, SeededKMeans


@pytest.mark.sampled(every=3)
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    ("dtype", "order", "view", "settings"),
    [
        ("f4", "C", ":", "init='k-means||'"),
        ("u1", "C", ":", "metric='cosine', init='random'"),
        ("f4", "F", ":", "init='random'"),
        ("f4", "C", "::20", "init='random'"),
        ("f4", "C", ":, :2", "init='random'"),
    ],
)
def test_resident_memory_of_a_mapped_file(run_python, tmp_path, dtype, order, view, settings):
    rows = np.random.default_rng(0).integers(256, size=(1000, 64)).astype(dtype)
    np.save(tmp_path / "X.npy", np.asarray(np.tile(rows, (250, 1)), order=order))
    growth = run_python(f"""
        import re, numpy as np
        from kmcore import KMeans
        def status(name):
            return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
        X, before = np.load("X.npy", mmap_mode="r")[{view}], status("VmRSS")
        KMeans(20, {settings}, n_init=1, max_iter=2, n_threads=2, memory_limit="20MB").fit(X)
        print(status("VmHWM") - before)
    """)
    assert int(growth) < 25e6  # The rest is code, which is paged in on first use.


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(
    ("estimator", "init"),
    [
        (KMeans, "k-means++"),
        (KMeans, "k-means||"),
        (SeededKMeans, "random"),
        (MiniBatchKMeans, "k-means++"),
    ],
)
def test_the_limit_covers_the_state_of_the_rows(estimator, init):
    n, limit = 150_000, 1_000_000
    X, y = blobs(n, 4), np.arange(n) % 3 - 1
    weights, out = np.linspace(1, 2, n), np.empty(n, np.int8)
    model = estimator(4, init=init, n_init=1, max_iter=1, memory_limit=limit, random_state=0)
    if estimator is MiniBatchKMeans:
        model.set_params(batch_size=300, max_no_improvement=0)
    tracemalloc.start()
    model.fit(X, y, weights, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limit
    assert_array_equal(out, KMeans.from_centers(model.cluster_centers_).predict(X))


def test_settled_chunks_are_not_read_again():
    rng = np.random.default_rng(0)
    still = np.repeat(1000 * np.eye(8)[:3], 6000, axis=0) + rng.normal(size=(18_000, 8))
    X = np.concatenate((still, rng.random((2000, 8))))
    source, initial = Sliced(X), X[[0, 6000, 12_000, *range(18_000, 18_010)]]
    model = KMeans(13, init=initial, tol=0, max_iter=20, memory_limit=700_000).fit(source)
    assert model.n_iter_ == 20
    times_read = np.zeros(len(X), int)
    for first, stop in source.reads:
        times_read[first:stop] += 1
    assert times_read[:17_000].max() <= 3  # The check, the first labels, and the inertia.
    assert times_read[-1] > 20


def test_parallel_seeding_takes_few_passes():
    source = Sliced(blobs(20_000))
    kmcore.seeding.kmeans_parallel(source, 40, memory_limit=800_000, random_state=0)
    assert source.passes() < 9


@pytest.mark.parametrize("kind", ["array", "memmap", "hdf5", "zarr"])
@pytest.mark.parametrize("limit", [None, 200_000])
def test_out(tmp_path, kind, limit, request):
    def new(name, dtype):
        if kind == "hdf5":
            file = pytest.importorskip("h5py").File(tmp_path / name, "w")
            request.addfinalizer(file.close)
            return file.create_dataset(name, 3000, dtype)
        if kind == "zarr":
            return pytest.importorskip("zarr").create_array({}, shape=3000, dtype=dtype)
        return (
            np.memmap(tmp_path / name, dtype, "w+", shape=3000)
            if kind == "memmap"
            else np.zeros(3000, dtype)
        )

    X, out = blobs(), new("fit", "u1")
    model = KMeans(9, random_state=0, max_iter=2, memory_limit=limit).fit(X, out=out)
    assert model.labels_ is out
    labels, sq_distances = kmcore.assign(X, model.cluster_centers_)
    assert_array_equal(out[:], labels)
    assert hasattr(pickle.loads(pickle.dumps(model)), "labels_") == (kind == "array")
    assert_array_equal(model.predict(X, out=new("predict", "i8"))[:], labels)
    outs = new("labels", "i4"), new("sq_distances", "f8")
    found = kmcore.assign(X, model.cluster_centers_, memory_limit=limit, out=outs)
    assert found[0] is outs[0]
    assert found[1] is outs[1]
    assert_array_equal(outs[0][:], labels)
    assert_array_equal(outs[1][:], sq_distances)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros(2999, int), r"shape \(2999,\)"),
        (np.zeros(3000, np.int8), "int8, which cannot hold"),
        (np.zeros(3000, np.float32), "float32, which cannot hold"),
        (np.broadcast_to(0, 3000), "cannot be written"),
        ([0] * 3000, "got list"),
    ],
)
def test_a_bad_out_is_refused_before_any_read(out, message):
    source = Sliced(blobs())
    with pytest.raises((TypeError, ValueError), match=message):
        KMeans(200, memory_limit=900_000).fit(source, out=out)
    with pytest.raises((TypeError, ValueError), match=message):
        KMeans.from_centers(blobs()[:200]).predict(source, out=out)
    assert not source.reads


def test_out_never_overwrites_an_input():
    X, y = blobs().astype(int), np.arange(3000) % 2
    with pytest.raises(ValueError, match="shares memory"):
        KMeans(2).fit(X, out=X[:, 3])
    with pytest.raises(ValueError, match="shares memory"):
        SeededKMeans().fit(X, y, out=y)


def test_a_copy_on_write_map_keeps_its_changes(tmp_path):
    np.save(tmp_path / "X.npy", blobs())
    X = np.load(tmp_path / "X.npy", mmap_mode="c")
    X += 100
    KMeans(3, memory_limit=100_000).fit(X)
    assert_array_equal(X, blobs() + 100)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"memory_limit": 20_000}, MemoryError, "the labels and one chunk .* to out="),
        ({"memory_limit": 200_000, "max_samples": 2000}, MemoryError, "max_samples=2000"),
        ({"memory_limit": 200_000, "refine": True}, ValueError, "refine needs its rows in memory"),
        ({"memory_limit": 200_000, "n_clusters": 3001}, ValueError, "n_samples=3000"),
        *(
            ({"memory_limit": limit}, ValueError, "memory_limit must be")
            for limit in (0, -1, True, "lots", "5 ib", np.nan, [1])
        ),
    ],
)
def test_refusals_come_before_any_read(settings, error, message):
    source = Sliced(blobs())
    with pytest.raises(error, match=message):
        KMeans(**{"n_clusters": 3, **settings}).fit(source)
    assert not source.reads


@pytest.mark.parametrize(
    ("text", "expected"), [("1.5 GB", 1.5e9), ("2KiB", 2048), ("7m", 7e6), ("12", 12), (1e9, 1e9)]
)
def test_sizes(text, expected):
    assert kmcore._data.Limits.of(None, text).memory == expected


def test_the_default_limit_keeps_what_a_memmap_could_do(tmp_path, monkeypatch):
    monkeypatch.setattr("kmcore._data._chunked._budget._DEFAULT_BYTES", 10_000)
    np.save(tmp_path / "X.npy", blobs())
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    for settings in {}, {"refine": True}, {"init": lambda X, k, _: X[:k], "metric": "cosine"}:
        models = [
            KMeans(9, n_init=1, random_state=0, **settings).fit(rows) for rows in (X, blobs())
        ]
        assert models[0].inertia_ == models[1].inertia_
    assert models[0].transform(X).shape == (3000, 9)


CALLS = {
    "fit": lambda X, limit, **more: KMeans(3, memory_limit=limit).fit(X, **more),
    "score": lambda X, limit, **more: KMeans.from_centers(blobs()[:3], memory_limit=limit).score(
        X, **more
    ),
    "assign": lambda X, limit: kmcore.assign(X, blobs()[:3], memory_limit=limit),
}


@pytest.mark.parametrize("limit", [None, 150_000])
@pytest.mark.parametrize("call", CALLS)
def test_faults_name_their_rows(call, limit):
    class Failing(Sliced):
        def __getitem__(self, rows):
            if rows.stop > 2900:
                raise RuntimeError("bad checksum")
            return super().__getitem__(rows)

    X = blobs()
    with pytest.raises(OSError, match=r"rows \d+ to 29\d\d of X failed.*bad checksum") as caught:
        CALLS[call](Failing(X), limit)
    assert isinstance(caught.value.__cause__, RuntimeError)
    with pytest.raises(ValueError, match="masked entry at row 2876, column 5"):
        CALLS[call](Sliced(np.ma.masked_equal(X, X[2876, 5])), limit)
    short = Sliced(X[:2950])
    short.shape = X.shape
    with pytest.raises(ValueError, match="dtype and shape promise"):
        CALLS[call](short, limit)
    if call != "assign":
        with pytest.raises(ValueError, match="negative at row 2876"):
            CALLS[call](Sliced(X), limit, sample_weight=Sliced(2875.5 - np.arange(3000)))
        with pytest.raises(ValueError, match=r"sample_weight has shape \(5,\)"):
            CALLS[call](Sliced(X), limit, sample_weight=np.ones(5))
        with pytest.raises(ValueError, match="zero for every row"):
            CALLS[call](Sliced(X), limit, sample_weight=0)
    X[2876, 5] = np.nan
    with pytest.raises(ValueError, match=r"NaN .* row 2876, column 5"):
        CALLS[call](Sliced(X), limit)


def test_rows_that_change_during_the_fit():
    def change(iteration):
        X[2000] = 1e9

    X = blobs()
    with pytest.raises(ValueError, match="changed during the fit"):
        KMeans(9, memory_limit=100_000, callback=change).fit(Sliced(X))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(9), "must be 2-D"),
        (np.zeros((0, 2)), "is empty"),
        (np.zeros((9, 2), complex), "Complex"),
        (np.full((9, 2), "1"), "holds text"),
    ],
)
def test_sources_that_are_no_tables_of_numbers(array, message):
    for call in CALLS.values():
        with pytest.raises(ValueError, match=message):
            call(Sliced(array), None)


def test_sparse_chunks_are_refused():
    with pytest.raises(TypeError, match="sparse chunks"):
        KMeans(2).fit(Sliced(scipy.sparse.csr_array(blobs())))


@pytest.mark.parametrize("name", [entry.name for entry in ESTIMATORS if not entry.reads_chunks])
def test_other_estimators_refuse_by_name(name, tmp_path):
    h5py, da = pytest.importorskip("h5py"), pytest.importorskip("dask.array")
    X, source = blobs(60), Sliced(blobs(60))
    with h5py.File(tmp_path / "X", "w") as file:
        for rows, title in [
            (file.create_dataset("X", data=X), "an HDF5 dataset"),
            (da.from_array(X), "a Dask array"),
            (source, "a Sliced"),
        ]:
            with pytest.raises(
                TypeError, match=f"^{name} needs its rows in memory, but X is {title}"
            ):
                getattr(kmcore, name)().fit(rows, np.arange(60) % 2)
    assert not source.reads


@pytest.mark.parametrize("scale", [0, 1e-145])
def test_underflow_is_judged_on_all_rows_and_not_on_each_chunk(scale):
    X = blobs().astype(float) * 1e-145
    model = KMeans.from_centers(blobs()[:3], memory_limit=150_000)
    model.cluster_centers_ = blobs()[:3].astype(float) * scale
    for method in "predict", "score":
        with pytest.raises(ValueError, match="would underflow"):
            getattr(model, method)(Sliced(X))
    X[2900] = 1e-130
    found = model.predict(Sliced(X)), model.score(Sliced(X))
    model.set_params(memory_limit=None)
    assert_array_equal(found[0], model.predict(X))
    assert found[1] == model.score(X)


@pytest.mark.parametrize(("estimator", "n_columns"), [("KMeans", 1), ("CoarseQuantizer", 12)])
@pytest.mark.parametrize("container", ["memmap", "dask"])
def test_the_need_that_an_error_states_is_enough(tmp_path, estimator, n_columns, container):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(size=(90_000, n_columns)))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    if container == "dask":
        X = pytest.importorskip("dask.array").from_array(X, chunks=20_000)
    model = getattr(kmcore, estimator)(5, memory_limit="3MB", random_state=0)
    with pytest.raises(MemoryError) as error:
        model.fit(X)
    need = re.search(r"need (.*?B), but", str(error.value))[1]
    assert model.set_params(memory_limit=need).fit(X).cluster_centers_.shape == (5, n_columns)
