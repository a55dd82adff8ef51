"""Dask arrays, on the local schedulers and on a cluster of two processes on this machine."""

import gc
import os
import pickle
import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore
from containers import blobs, fit
from kmcore import KMeans, MiniBatchKMeans, SeededKMeans

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

X = blobs()
X[2000:2003] = 0
WEIGHTS = np.random.default_rng(1).random(3000) * (np.arange(3000) > 700)

CHUNKINGS = {
    "one": lambda: da.from_array(X, chunks=-1),
    "even": lambda: da.from_array(X, chunks=(250, -1)),
    "uneven and empty": lambda: da.from_array(X, chunks=((0, 1, 1700, 0, 0, 299, 1000, 0), -1)),
    "split columns": lambda: da.from_array(X, chunks=(1100, 5)),
    "unknown": lambda: unknown(np.insert(X, [0, 0, 900], 999, axis=0), (2, 1500, 1501)),
}
every_chunking = pytest.mark.parametrize("chunking", CHUNKINGS)


def unknown(rows, heights):
    lazy = da.from_array(rows, chunks=(heights, 7))
    return lazy[lazy[:, 0] != 999]


def start_cluster(**settings):
    return distributed.LocalCluster(
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
        **settings,
    )


@pytest.fixture(scope="module")
def processes():
    with start_cluster(n_workers=2, threads_per_worker=1) as cluster:
        yield cluster


@pytest.fixture
def client(processes):
    with distributed.Client(processes) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


@every_chunking
@pytest.mark.parametrize("limit", [None, 300_000])
@pytest.mark.parametrize("name", ["threads", "synchronous"])
def test_local_schedulers(name, limit, chunking):
    weights, settings = da.from_array(WEIGHTS, chunks=777), {"n_clusters": 4, "max_iter": 3}
    with dask.config.set(scheduler=name):
        found = fit(KMeans, CHUNKINGS[chunking](), None, weights, memory_limit=limit, **settings)
    assert found == fit(KMeans, X, None, WEIGHTS, **settings)


@every_chunking
def test_chunkings_on_a_cluster(client, chunking):
    weights, settings = da.from_array(WEIGHTS, chunks=777), {"n_clusters": 4, "max_iter": 3}
    found = fit(KMeans, CHUNKINGS[chunking](), None, weights, **settings)
    assert found == fit(KMeans, X, None, WEIGHTS, **settings)


@pytest.mark.parametrize(("n_workers", "n_threads"), [(1, 1), (3, 4)])
def test_other_numbers_of_workers(n_workers, n_threads):
    start = np.repeat(X[:3], 3, axis=0)  # Six clusters are empty.
    settings = {"n_workers": n_workers, "threads_per_worker": n_threads, "processes": False}
    with start_cluster(**settings) as cluster, distributed.Client(cluster):
        found = fit(KMeans, CHUNKINGS["even"](), init=start, max_iter=3)
    assert found == fit(KMeans, X, init=start, max_iter=3)


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (KMeans, {"init": "k-means||", "metric": "cosine"}),
        (KMeans, {"init": "random", "n_init": 2, "memory_limit": 80_000}),
        (KMeans, {"init": "segment-mean"}),
        (KMeans, {"max_samples": 500, "refine": True}),
        (SeededKMeans, {"metric": "cosine"}),
        (MiniBatchKMeans, {"batch_size": 50}),
    ],
)
def test_estimators_on_a_cluster(client, estimator, settings):
    rows = X * np.float32([9] + [1] * 11)  # The principal component is then soon found.
    y = np.where(np.arange(3000) % 99, -1, np.arange(3000) % 2)
    settings = {"n_clusters": 4, "max_iter": 2, **settings}
    lazy = da.from_array(rows, chunks=(800, -1))
    found = fit(estimator, lazy, da.from_array(y, chunks=500), WEIGHTS, **settings)
    assert found == fit(estimator, rows, y, WEIGHTS, **settings | {"memory_limit": None})


@pytest.mark.parametrize("chunking", ["uneven and empty", "unknown"])
def test_answers_are_lazy(scheduler, chunking):
    lazy, model = CHUNKINGS[chunking](), SeededKMeans().fit(X, ["a", "b"] + [None] * 2998)
    pairs = [
        (model.predict(lazy), model.predict(X)),
        (model.transform(lazy), model.transform(X)),
        (model.predict_classes(lazy), model.predict_classes(X)),
        *zip(*(kmcore.assign(rows, X[:5], n_nearest=2) for rows in (lazy, X)), strict=True),
    ]
    assert model.score(lazy, None, WEIGHTS) == model.score(X, None, WEIGHTS)
    model.cluster_centers_[:] = 0  # What was asked for earlier does not follow.
    for ours, theirs in pairs:
        assert isinstance(ours, da.Array)
        assert ours.dtype == theirs.dtype
        assert_array_equal(ours.compute(), theirs, strict=True)


def test_labels_go_to_out_or_stay_out_of_a_pickle(scheduler):
    lazy, out = CHUNKINGS["unknown"](), np.full(3000, 99, np.uint8)
    model = KMeans(3, init=X[:3], max_iter=1).fit(lazy)
    assert isinstance(model.labels_, da.Array)
    copy = pickle.loads(pickle.dumps(model))
    assert not hasattr(copy, "labels_")
    assert_array_equal(copy.predict(X), model.labels_.compute())
    assert model.fit(lazy, out=out).labels_ is out
    assert_array_equal(out, copy.predict(X))
    assert np.isnan(lazy.shape[0])


def test_faults_name_their_rows(scheduler):
    def fail(block, block_id=None):
        if block_id[0] == 9:
            raise KeyError("no such object")
        return block

    rows = X.copy()
    rows[[2345, 2600, 2999], 7] = np.nan
    model = KMeans(3, init=X[:3], memory_limit=150_000)
    with pytest.raises(ValueError, match=r"NaN .* row 2345, column 7"):
        model.fit(da.from_array(rows, chunks=(250, -1)))
    with pytest.raises(OSError, match=r"rows 2250 to 2499 of X failed.*no such object"):
        model.fit(CHUNKINGS["even"]().map_blocks(fail, dtype=X.dtype))
    with pytest.raises(ValueError, match=r"float32 of shape .* promise float64"):
        model.fit(CHUNKINGS["even"]().map_blocks(np.copy, dtype=np.float64))
    lazy = da.from_array(rows[:2500], chunks=(250, -1))
    with pytest.raises(ValueError, match="row 2345, column 7"):
        KMeans.from_centers(X[:3]).predict(lazy).compute()
    with pytest.raises(ValueError, match=r"chunk 9.* row 95, column 7"):
        KMeans.from_centers(X[:3]).predict(lazy[lazy[:, 0] != 999]).compute()


def test_only_totals_travel_and_nothing_is_left(client):
    def received(dask_worker):
        return sum(transfer["total"] for transfer in dask_worker.transfer_incoming_log)

    def threads_used():
        from kmcore._native import engine

        return engine.peak_threads()

    rows = da.from_array(blobs(60_000, 32), chunks=(7500, -1)).persist()
    distributed.wait(rows)
    before = sum(client.run(received).values())
    KMeans(9, init="k-means||", max_iter=5, random_state=0).fit(rows)
    assert sum(client.run(received).values()) - before < rows.nbytes / 50
    assert client.submit(threads_used, pure=False).result() == 1
    gc.collect()
    deadline = time.monotonic() + 20
    while sum(map(len, client.has_what().values())) > rows.npartitions:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_large_centers_go_once_for_all_tasks(client):
    rows = blobs(400, 4000)
    settings = {"n_clusters": 330, "init": rows[:330], "max_iter": 1}
    lazy = da.concatenate([da.from_array(half).persist() for half in np.split(rows, 2)])
    assert fit(KMeans, lazy, **settings) == fit(KMeans, rows, **settings)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_worker_is_killed_during_the_fit(client):
    def kill(iteration):
        if iteration.n_iter == 3:
            held = client.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            killed.append(client.run(os.getpid)[victim])
            os.kill(killed[0], signal.SIGKILL)

    killed, settings = [], {"n_clusters": 30, "init": X[:30], "tol": 0}
    found = fit(KMeans, CHUNKINGS["even"](), None, WEIGHTS, callback=kill, **settings)
    assert found == fit(KMeans, X, None, WEIGHTS, **settings)
    assert found[-1] == 8
    assert len(killed) == 1
    assert killed[0] not in client.run(os.getpid).values()
