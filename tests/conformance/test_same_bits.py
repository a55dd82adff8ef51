"""No estimator's result depends on its threads, its instruction set or the strides of its rows."""

import numpy as np
import pytest

from adversary import forced
from conformance.estimators import every_case
from conformance.states import answers, assert_same
from kmcore._native import engine


@pytest.mark.filterwarnings("ignore::kmcore.ConvergenceWarning")
@every_case("job", lambda entry: entry.threaded_fits, every=5)
def test_threads_instruction_sets_and_strides(entry, job):
    X = job.rows()
    n_rows = X.shape[0]
    weights = 2 * np.random.default_rng(0).random(n_rows) * (np.arange(n_rows) % 7 < 6)
    arguments = {"sample_weight": weights} if job.is_weighted else {}

    def results(rows, n_threads):
        model = entry.make(**job.params, n_threads=n_threads)
        engine.peak_threads()
        model.fit(rows, entry.labels(n_rows), **arguments)
        least = min(n_threads, job.least_threads)
        assert least <= engine.peak_threads() <= n_threads
        return model, answers(model, rows)

    expected = results(X, 1)
    assert len(np.unique(entry.labels_of(expected[0], X))) >= job.least_labels

    backwards = X[::-1].copy()[::-1] if isinstance(X, np.ndarray) else X
    others = [isa for isa in engine.instruction_sets() if isa != engine.instruction_set()]
    for isa, rows, n_threads in ("", X, 2), ("", backwards, 3), *((isa, X, 5) for isa in others):
        with forced(isa):
            found = results(rows, n_threads)
        assert_same(found, expected, {"n_threads"}, f"{isa} on {n_threads} threads: model")
