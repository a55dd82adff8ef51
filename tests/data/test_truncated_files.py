"""A mapped file that shrinks during a call gives an OSError, and the process lives on."""

import os
import signal
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore
from containers import blobs
from kmcore import KMeans, MiniBatchKMeans, SeededKMeans
from kmcore._cli import main
from kmcore._native import engine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's mremap")

X = blobs(20_000)
OFFSET = 70_004


def mapped(path, values, mode="r", order="C"):
    path.write_bytes(bytes(OFFSET) + values.tobytes(order))
    return np.memmap(path, values.dtype, mode, OFFSET, values.shape, order)


def before_the_engine_reads(monkeypatch, action):
    """Act once, after a chunk's check and before its values are read."""

    def extent(values, n_threads):
        if len(values) > 100 and not done:
            done.append(action())
        return real(values, n_threads)

    real, done = engine.extent, []
    monkeypatch.setattr(engine, "extent", extent)


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("limit", [None, 2_000_000])
@pytest.mark.parametrize("kept", [0, 0.5, 0.99999])
@pytest.mark.parametrize("victim", ["X", "y", "sample_weight", "out"])
def test_every_argument_of_a_fit(tmp_path, victim, kept, limit):
    def truncate(iteration):
        os.truncate(tmp_path / victim, OFFSET + int(kept * arrays[victim].nbytes))

    y = np.arange(len(X)) % 4 - 1
    arrays = {"X": X, "y": y, "sample_weight": np.ones(len(X)), "out": y}
    arrays = {name: mapped(tmp_path / name, each, "r+") for name, each in arrays.items()}
    model = SeededKMeans(5, max_iter=2, memory_limit=limit, callback=truncate, n_threads=2)
    with pytest.raises(OSError, match=f"{victim} was truncated"):
        model.fit(**arrays)
    assert not hasattr(model, "cluster_centers_")


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("limit", [None, 2_000_000])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-2], np.s_[:, 1:9:2]])
@pytest.mark.parametrize(("mode", "order"), [("r", "C"), ("c", "C"), ("r+", "F")])
def test_a_deleted_file_that_is_restored(tmp_path, mode, order, view, limit):
    def truncate(iteration):
        file.truncate(OFFSET + 200_000)

    whole, expected = mapped(tmp_path / "X", X, mode, order), X.copy()
    if mode != "r":
        whole[:50, 1] = expected[:50, 1] = 7
    model = KMeans(5, max_iter=2, memory_limit=limit, random_state=0, n_threads=2)
    with open(tmp_path / "X", "r+b", buffering=0) as file:
        content = file.read()
        os.remove(tmp_path / "X")
        with pytest.raises(OSError, match="was truncated"):
            model.set_params(callback=truncate).fit(whole[view])
        os.pwrite(file.fileno(), content, 0)
    assert_array_equal(whole, expected)
    model.set_params(callback=None)
    assert model.fit(whole[view]).inertia_ == model.fit(expected[view]).inertia_


@pytest.mark.parametrize(
    "call",
    [
        lambda rows: KMeans(3, memory_limit=2_000_000).fit(rows),
        lambda rows: KMeans(3, refine=True).fit(np.asarray(rows)),
        lambda rows: MiniBatchKMeans(3).fit(rows),
        lambda rows: MiniBatchKMeans(3).partial_fit(rows),
        lambda rows: KMeans.from_centers(X[:3]).predict(rows),
        lambda rows: KMeans.from_centers(X[:3]).transform(rows),
        lambda rows: KMeans.from_centers(X[:3]).score(rows),
        lambda rows: kmcore.assign(rows, X[:3]),
        lambda rows: kmcore.seeding.kmeans_plusplus(rows, 3),
    ],
)
def test_a_truncation_within_a_chunk(tmp_path, monkeypatch, call):
    rows = mapped(tmp_path / "X", X)
    before_the_engine_reads(monkeypatch, lambda: os.truncate(tmp_path / "X", 0))
    with pytest.raises(OSError, match="X was truncated: it has 0 bytes"):
        call(rows)


def test_a_file_that_is_whole_again_before_the_next_check(tmp_path, monkeypatch):
    def rewrite():
        os.truncate(tmp_path / "X", 0)
        rows.sum()
        mapped(tmp_path / "X", X)

    rows = mapped(tmp_path / "X", X)
    before_the_engine_reads(monkeypatch, rewrite)
    with pytest.raises(OSError, match="could not be read or written"):
        KMeans(3).fit(rows)
    assert_array_equal(rows, X)


def test_rows_before_the_cut_can_be_used(tmp_path):
    rows, model = mapped(tmp_path / "X", X), KMeans.from_centers(X[:3])
    os.truncate(tmp_path / "X", OFFSET + X[:100].nbytes)
    assert_array_equal(model.predict(rows[:100]), model.predict(X[:100]))
    with pytest.raises(OSError, match="was truncated"):
        model.predict(rows[:101])


def test_the_command_line(tmp_path, monkeypatch, capsys):
    np.save(tmp_path / "X.npy", X)
    before_the_engine_reads(monkeypatch, lambda: os.truncate(tmp_path / "X.npy", 5000))
    assert main([str(tmp_path / "X.npy"), "-k", "3", "--labels", str(tmp_path / "out.npy")]) == 1
    assert "X.npy was truncated" in capsys.readouterr().err
    assert os.listdir(tmp_path) == ["X.npy"]


@pytest.mark.parametrize(
    "calls", ["model.fit(X); fault()", "model.set_params(callback=fault).fit(X)"]
)
def test_the_fault_of_another_mapping_is_passed_on(run_python, calls):
    code = f"""
        import os, resource, numpy as np, kmcore
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        X, other = (np.memmap(name, float, "w+", shape=(999, 2)) for name in "ab")
        os.truncate("b", 0)
        model, fault = kmcore.KMeans(1), lambda *_: other.sum()
        if os.fork() == 0:
            {calls}
            os._exit(0)
        print(os.WTERMSIG(os.wait()[1]))
    """
    assert int(run_python(code)) == signal.SIGBUS
