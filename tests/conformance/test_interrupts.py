"""Ctrl-C soon stops a long call, and leaves the model and the rows as they were."""

import contextlib
import faulthandler
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

import kmcore
from conformance.estimators import HARD_EDGES, N_VERTICES, every_case
from conformance.samples import windows
from conformance.states import answers, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")

SMALL = 10.0 * (np.arange(20) % 2)[:, None] + np.random.default_rng(0).integers(0, 2, (20, 3))


@contextlib.contextmanager
def stopped_by_ctrl_c(delay, patience):
    """Send SIGINT after `delay` seconds, and require KeyboardInterrupt within `patience` more.

    Both count the CPU time of the process, which does not depend on the machine's load.
    """
    due, sent, is_over = time.process_time() + delay, [], threading.Event()

    def send():
        while not is_over.wait(0.01):
            if time.process_time() >= due:
                sent.append(time.process_time())
                if os.name == "posix":
                    os.kill(os.getpid(), signal.SIGINT)
                else:  # There os.kill would end the process.
                    signal.raise_signal(signal.SIGINT)
                return

    sender = threading.Thread(target=send)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    # A call that never looks for signals can only be ended with its process.
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    sender.start()
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            try:
                yield
            finally:
                is_over.set()
                sender.join()
    finally:
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGINT, handler)
    assert time.process_time() - sent[0] < patience


def checksum(X):
    """Return a hash of the memory behind the rows."""
    values = X.data if hasattr(X, "indptr") else X
    is_window = values.ndim == 2 and values.strides[0] == values.strides[1]
    return hash((np.r_[values[:, 0], values[-1]] if is_window else values).tobytes())


@pytest.mark.sampled(every=4)
@every_case("job", lambda entry: entry.long_fits)
def test_a_fit(entry, job):
    X, model = job.rows(), entry.make(n_threads=2).fit(SMALL, entry.labels(len(SMALL)))
    expected, params, rows = answers(model, SMALL), model.get_params(), checksum(X)
    model.set_params(**(job.params(X) if callable(job.params) else job.params))
    y, before = entry.labels(X.shape[0]), dict(vars(model))

    with stopped_by_ctrl_c(job.delay, job.patience):
        model.fit(X, y, **job.arguments)

    assert vars(model).keys() == before.keys()
    assert [name for name, value in vars(model).items() if value is not before[name]] == []
    assert_same(answers(model.set_params(**params), SMALL), expected)
    assert checksum(X) == rows


def test_the_optimum_of_one_column():
    X = 10 ** np.random.default_rng(0).uniform(-100, 100, (4_000_000, 1))
    with stopped_by_ctrl_c(0.5, 0.5):
        kmcore.KMeans(2_000_000, n_threads=2).fit(X)


def test_assign():
    X = windows(2_000_000, 64)
    rows = checksum(X)
    with stopped_by_ctrl_c(0.7, 3):
        kmcore.assign(X, X[:200_000], n_threads=2)
    assert checksum(X) == rows


def test_a_fuzzy_score():
    X = windows(2_000_000, 128)
    model = kmcore.FuzzyCMeans(2, n_threads=2).fit(X[:9])
    model.cluster_centers_ = X[:20_000]
    with stopped_by_ctrl_c(0.7, 3):
        model.score(X)


def test_a_check_of_constraints():
    with stopped_by_ctrl_c(0.4, 2):
        kmcore.constraints.check(N_VERTICES, 7, cannot_link=HARD_EDGES, search_budget=10**15)
