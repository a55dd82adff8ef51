"""Dask arrays, on the local schedulers and on a cluster of two processes on this machine."""

import gc
import os
import pickle
import signal
import time
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore
from containers import blobs, fit
from data.dask_samples import CHUNKINGS, WEIGHTS, X, da, dask, distributed, start_cluster
from kmcore import KMeans, MiniBatchKMeans, SeededKMeans

every_chunking = pytest.mark.parametrize("chunking", CHUNKINGS)


def wait_until_only(client, n_results):
    deadline = time.monotonic() + 20
    while sum(map(len, client.has_what().values())) > n_results:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def processes():
    # Dask sets OMP_NUM_THREADS=1 for its workers in this process, where later tests would see it.
    with mock.patch.dict(os.environ), start_cluster(n_workers=2, threads_per_worker=1) as cluster:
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


@pytest.mark.sampled(every=3)
@every_chunking
@pytest.mark.parametrize("limit", [None, 300_000])
@pytest.mark.parametrize("name", ["threads", "synchronous"])
def test_local_schedulers(name, limit, chunking):
    weights, settings = da.from_array(WEIGHTS, chunks=777), {"n_clusters": 4, "max_iter": 3}
    with dask.config.set(scheduler=name):
        found = fit(KMeans, CHUNKINGS[chunking](), None, weights, memory_limit=limit, **settings)
    assert found == fit(KMeans, X, None, WEIGHTS, **settings)


@pytest.mark.sampled(every=2)
@every_chunking
def test_chunkings_on_a_cluster(client, chunking):
    weights, settings = da.from_array(WEIGHTS, chunks=777), {"n_clusters": 4, "max_iter": 3}
    found = fit(KMeans, CHUNKINGS[chunking](), None, weights, **settings)
    assert found == fit(KMeans, X, None, WEIGHTS, **settings)


@pytest.mark.parametrize("chunk_rows", [777, -1])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_one_column_on_a_cluster(client, weights, chunk_rows):
    column = X[:, :1].round(1)
    found = fit(KMeans, da.from_array(column, chunks=chunk_rows), None, weights)
    assert found == fit(KMeans, column, None, weights)


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize(("n_workers", "n_threads"), [(1, 1), (3, 4)])
def test_other_numbers_of_workers(n_workers, n_threads):
    initial = np.repeat(X[:3], 3, axis=0)  # Six clusters are empty.
    settings = {"n_workers": n_workers, "threads_per_worker": n_threads, "processes": False}
    with start_cluster(**settings) as cluster, distributed.Client(cluster):
        found = fit(KMeans, CHUNKINGS["even"](), init=initial, max_iter=3)
    assert found == fit(KMeans, X, init=initial, max_iter=3)


@pytest.mark.sampled(every=5)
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


@pytest.mark.sampled(every=3)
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


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_other_center_models_answer_in_chunks(scheduler, metric):
    lazy, out = CHUNKINGS["uneven and empty"](), np.empty(3000, np.uint8)
    tree = kmcore.BisectingKMeans(9, metric=metric, random_state=0).fit(X)
    assert_array_equal(tree.predict(lazy).compute(), tree.predict(X), strict=True)
    assert_array_equal(tree.predict(lazy, out=out), tree.labels_)
    fuzzy = kmcore.FuzzyCMeans(3, random_state=0).fit(X)
    assert_array_equal(fuzzy.predict_proba(lazy).compute(), fuzzy.predict_proba(X), strict=True)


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
    def fail(chunk, block_id=None):
        if block_id[0] == 9:
            raise KeyError("no such object")
        return chunk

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
    with pytest.raises(ValueError, match="row 2345, column 7"):
        KMeans.from_centers(X[:3]).predict(lazy, out=np.empty(2500, int))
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
    wait_until_only(client, rows.npartitions)


def test_a_failed_fit_leaves_only_what_the_user_persisted(client):
    rows = X.copy()
    rows[2345, 7] = np.nan
    own = da.from_array(rows, chunks=(1000, -1)).persist()
    for lazy in (own, own + 1):
        with pytest.raises(ValueError, match="row 2345") as caught:
            KMeans(3).fit(lazy, sample_weight=WEIGHTS)
        wait_until_only(client, own.npartitions)
        assert caught.tb  # A notebook keeps it, too.
    assert_array_equal(own.compute(), rows)


def test_a_fit_succeeds_once_a_failed_chunk_is_mended(client, tmp_path):
    path, settings = tmp_path / "rows.npy", {"n_clusters": 3, "init": X[:3], "max_iter": 1}
    lazy = da.from_delayed(dask.delayed(np.load)(path), X.shape, X.dtype)
    with pytest.raises(OSError, match="rows 0 to 2999 of X failed"):
        fit(KMeans, lazy, **settings)
    np.save(path, X)
    assert fit(KMeans, lazy, **settings) == fit(KMeans, X, **settings)


def test_ctrl_c_leaves_nothing(client, monkeypatch):
    def interrupt(futures):
        distributed.wait(futures)
        raise KeyboardInterrupt

    monkeypatch.setattr(client, "gather", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        KMeans(3).fit(CHUNKINGS["even"]())
    wait_until_only(client, 0)
    assert caught.tb


def test_fits_inside_tasks_that_take_every_thread(client):
    def inertia(n_clusters, rows):
        return KMeans(n_clusters, init=X[:n_clusters], max_iter=1).fit(rows).inertia_

    def task(n_clusters):
        return inertia(n_clusters, da.from_array(X, chunks=(1000, -1)))

    futures = [client.submit(task, k, workers=w) for k, w in enumerate(client.nthreads(), 2)]
    assert [future.result(60) for future in futures] == [inertia(2, X), inertia(3, X)]


def test_chunks_that_are_frames(scheduler):
    frame = dask.delayed(pytest.importorskip("pandas").DataFrame)
    lazy = da.concatenate([da.from_delayed(frame(h), h.shape, h.dtype) for h in np.split(X, 2)])
    model = KMeans.from_centers(X[:3])
    assert model.score(lazy) == model.score(X)
    assert_array_equal(model.predict(lazy).compute(), model.predict(X))


def test_a_masked_entry_is_refused_by_a_lazy_answer(scheduler):
    rows = np.ma.array(X, mask=False)
    rows[2345, 7] = np.ma.masked
    with pytest.raises(ValueError, match="masked entry at row 2345, column 7"):
        KMeans.from_centers(X[:3]).predict(da.from_array(rows, chunks=(700, 5))).compute()


def test_a_dask_series_is_refused_by_name(scheduler):
    pytest.importorskip("dask.dataframe")
    series = da.from_array(WEIGHTS, chunks=1000).to_dask_dataframe()
    with pytest.raises(TypeError, match=r"sample_weight\.to_dask_array"):
        KMeans(3).fit(CHUNKINGS["even"](), sample_weight=series)
    with pytest.raises(TypeError, match=r"y\.to_dask_array"):
        SeededKMeans(3).fit(CHUNKINGS["even"](), series)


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


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_worker_is_killed_as_the_fit_begins(client, monkeypatch):
    def kill(futures):
        places = who_has(futures)
        if pids:
            os.kill(pids[next(iter(places.values()))[0]], signal.SIGKILL)
            pids.clear()
        return places

    pids, who_has, settings = client.run(os.getpid), client.who_has, {"n_clusters": 3}
    monkeypatch.setattr(client, "who_has", kill)
    assert fit(KMeans, CHUNKINGS["even"](), **settings) == fit(KMeans, X, **settings)
    assert not pids
