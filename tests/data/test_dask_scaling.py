"""Dask clusters that are scaled down during a call, even to no workers."""

import time
from concurrent.futures import CancelledError

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from containers import fit
from data.dask_samples import CHUNKINGS, WEIGHTS, X, da, dask, distributed, start_cluster
from kmcore import KMeans
from kmcore._data._chunked import _waiting
from kmcore._data._dask import _runner


def test_partitions_follow_the_chunks_of_a_retired_worker(monkeypatch):
    def copies(client):
        return sum(map(len, client.who_has(distributed.futures_of(rows)).values()))

    def retire_during_seeding(futures):
        passes.append(copies(client))
        answers = gather(futures)
        if len(passes) == 7:
            held = client.has_what()
            victim = max(held, key=lambda worker: len(held[worker]))
            assert client.retire_workers([victim], close_workers=False, remove=True)
        return answers

    # Chunks are shorter than Dask's, and those that a new partition would cut are shorter still.
    passes, settings = [], {"n_clusters": 4, "init": "k-means++", "max_iter": 2}
    monkeypatch.setattr(_runner, "_FOLLOW_SECONDS", 0)
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        start_cluster(n_workers=3, threads_per_worker=4, processes=False) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.amm.stop()  # It would drop the copies.
        places = enumerate(np.split(X, 6))
        workers = list(client.nthreads())
        parts = [
            client.submit(np.copy, part, workers=workers[i % 3], allow_other_workers=True)
            for i, part in places
        ]
        rows = da.concatenate(
            [da.from_delayed(part, (500, 12), X.dtype) for part in parts]
        ).persist()
        gather = client.gather
        with monkeypatch.context() as patch:
            patch.setattr(client, "gather", retire_during_seeding)
            model = KMeans(memory_limit=600_000, random_state=0, **settings).fit(
                rows, None, WEIGHTS
            )
    expected = KMeans(random_state=0, **settings).fit(X, None, WEIGHTS)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert len(passes) > 12
    assert set(passes) == {6}


@pytest.mark.parametrize("weights", [WEIGHTS, da.from_array(WEIGHTS, chunks=777)])
def test_a_fit_outlasts_a_time_without_workers(weights):
    def replace(iteration):
        if iteration.n_iter == 1:
            cluster.scale(0)
            while client.nthreads():
                time.sleep(0.01)
            cluster.scale(1)

    settings = {"n_clusters": 4, "init": X[:4], "max_iter": 3}
    with (
        dask.config.set({"distributed.scheduler.no-workers-timeout": "10s"}),
        start_cluster(n_workers=1, threads_per_worker=2, processes=False) as cluster,
        distributed.Client(cluster) as client,
    ):
        found = fit(KMeans, CHUNKINGS["even"](), None, weights, callback=replace, **settings)
    assert found == fit(KMeans, X, None, WEIGHTS, **settings)


@pytest.fixture
def lone_worker(monkeypatch):
    """A client whose cluster has one worker, and a function that ends that worker."""

    def lose_worker():
        cluster.scale(0)
        while client.nthreads():
            time.sleep(0.01)

    monkeypatch.setattr(_waiting, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(_waiting, "_QUIET_SECONDS", 0.05)
    monkeypatch.setattr(_waiting, "_MOST_SECONDS", 0.3)
    with (
        start_cluster(n_workers=1, threads_per_worker=2, processes=False) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client, lose_worker


@pytest.mark.parametrize("moment", ["fit", "sizes", "out", "who_has", "gather"])
def test_a_call_without_workers_says_so_and_gives_up(lone_worker, monkeypatch, caplog, moment):
    client, lose_worker = lone_worker
    if moment in ("who_has", "gather"):
        real = getattr(client, moment)
        monkeypatch.setattr(client, moment, lambda futures: (lose_worker(), real(futures))[1])
    else:
        lose_worker()
    model, lazy = (
        KMeans.from_centers(X[:3]),
        CHUNKINGS["unknown" if moment == "sizes" else "even"](),
    )
    call = model.predict if moment in ("sizes", "out") else model.fit
    with pytest.raises(OSError, match=r"waited 0\.3 s for a Dask worker: the cluster has none"):
        call(lazy, out=np.empty(3000, int))
    assert caplog.text.count("kmcore is waiting up to 0.3 s for a Dask worker") == 1


def test_tasks_that_name_a_lost_worker_go_to_a_new_one(lone_worker, monkeypatch):
    def submit(futures, worker, function, calls):
        if replaced or not worker:
            return submit_all(futures, worker, function, calls)
        replaced.append(worker)
        lose_worker()
        # Without inputs, the task that places the first weights is ready while no worker runs.
        stranded = submit_all(futures, worker, np.copy, [[WEIGHTS[:250]]])
        while not client.run_on_scheduler(is_stranded, stranded[0].key):
            time.sleep(0.01)
        client.cluster.scale(1)
        return stranded

    def is_stranded(key, dask_scheduler):
        return any(task.key == key for task in dask_scheduler.unrunnable)

    (client, lose_worker), replaced, submit_all = lone_worker, [], _runner.Futures.submit_all
    monkeypatch.setattr(_waiting, "_MOST_SECONDS", 20)
    monkeypatch.setattr(_runner.Futures, "submit_all", submit)
    settings = {"n_clusters": 4, "init": X[:4], "max_iter": 2}
    found = fit(KMeans, CHUNKINGS["even"](), None, da.from_array(WEIGHTS, chunks=777), **settings)
    assert found == fit(KMeans, X, None, WEIGHTS, **settings)
    assert replaced


def test_chunks_that_are_tied_to_a_lost_worker_raise(lone_worker):
    client, lose_worker = lone_worker
    (worker,) = client.nthreads()
    lose_worker()
    client.cluster.scale(1)
    client.wait_for_workers(1)
    lazy = da.from_delayed(client.submit(np.copy, X, workers=worker), X.shape, X.dtype)
    with pytest.raises(TimeoutError, match="those that may run its tasks are gone"):
        KMeans(3).fit(lazy)


def test_scattered_rows_that_are_lost_raise(lone_worker):
    client, lose_worker = lone_worker
    lazy = da.from_delayed(client.scatter(X), X.shape, X.dtype)
    model = KMeans(3, init=X[:3], callback=lambda _: (lose_worker(), client.cluster.scale(1))[0])
    with pytest.raises((OSError, CancelledError)):
        model.fit(lazy)
