"""Every estimator survives saving, pickling and copying, and its pickle names nothing private.

tests/test_stored_state.py pins the stored names, and tests/pickles opens the released formats.
"""

import copy
import functools
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from conformance.estimators import BY_NAME, every_case, every_estimator
from conformance.states import answers, assert_same, names_in_pickle, reloaded
from pickles.answers import plain, questions

pytestmark = pytest.mark.filterwarnings("ignore:ROCK found")

X = 10.0 * (np.arange(90) % 3)[:, None] + np.random.default_rng(0).integers(0, 3, (90, 3))


def fit(entry, **params):
    """Return a fitted model that has filled its caches."""
    model = entry.make(3, **params).fit(pd.DataFrame(X, columns=[3, 5, 7]), entry.labels(90))
    answers(model, X)
    return model


@functools.cache
def shared_fit(name):
    return fit(BY_NAME[name])


@every_case("params", lambda entry: [{}, *entry.variants])
def test_a_file_a_pickle_or_a_copy_is_whole_and_answers_alike(entry, params):
    model = fit(entry, **params)
    assert type(model).__module__ == "kmcore"
    assert names_in_pickle(model) <= {f"kmcore.{entry.name}", *entry.pickles_also}
    pickles = [pickle.dumps(model, protocol) for protocol in (2, pickle.HIGHEST_PROTOCOL)]
    for twin in (
        reloaded(model),
        *map(pickle.loads, pickles),
        copy.copy(model),
        copy.deepcopy(model),
    ):
        assert_same(twin, model)
        assert_same(answers(twin, X), answers(model, X))
        if hasattr(model, "predict"):
            assert_array_equal(twin.predict(X.astype(np.float32)), model.predict(X))


@every_estimator
def test_an_unfitted_model(entry):
    assert_same(pickle.loads(pickle.dumps(entry.make())), entry.make())
    assert_same(reloaded(entry.make()), entry.make())


@every_estimator
def test_a_model_answers_from_read_only_memory_maps(entry, tmp_path):
    model = shared_fit(entry.name)
    joblib.dump(model, tmp_path / "model")
    twins = joblib.load(tmp_path / "model", mmap_mode="r"), copy.deepcopy(model)
    mapped, expected = (dict(questions(twin, X)) for twin in twins)
    for question in expected.keys() & {"predict", "score", "report", "query"}:
        np.testing.assert_equal(plain(mapped[question]()), plain(expected[question]()))
    if "partial_fit" in expected:
        np.testing.assert_equal(mapped["partial_fit"](), expected["partial_fit"]())


@every_estimator
def test_a_subclass_keeps_its_own_attributes(entry):
    model = copy.copy(shared_fit(entry.name))
    model.__class__ = type("Mine", (type(model),), {})
    vars(model).update(scale_=2, _notes=[1], corner="mine", _columns_seen=3)
    assert_same(copy.deepcopy(model), model)
