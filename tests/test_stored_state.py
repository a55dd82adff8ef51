"""The stored state of every estimator and result is whole, plain, and named as it was before."""

import copy
import functools
import importlib
import json
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import kmcore
from conformance.estimators import BY_NAME
from conformance.states import assert_same, names_in_pickle, reloaded
from kmcore._estimator import Stored, record
from pickles.answers import FOLDER

ARCHIVE = FOLDER / "format_1.zip"
NAMES = Path(__file__).with_name("stored_names.json")
PACKAGES = ["kmcore.constraints", "kmcore.grid", "kmcore.metrics", "kmcore.seeding"]

with zipfile.ZipFile(ARCHIVE) as files:
    OLD = {n.removesuffix(".pickle"): files.read(n) for n in files.namelist() if ".pickle" in n}

TRUTH = np.arange(90) % 3
X = 10.0 * TRUTH[:, None] + np.random.default_rng(0).integers(0, 3, (90, 3))

RESULTS = {
    "Choice": lambda: kmcore.choose_k(X, range(1, 5), n_references=0, random_state=0),
    "Violations": lambda: kmcore.constraints.violations(TRUTH, must_link=[(0, 1)]),
    "Verdict": lambda: kmcore.constraints.check(90, 3, cannot_link=[(0, 1)]),
    "Regions": lambda: thing("STING").query(),
    "SubspaceCluster": lambda: kmcore.CLIQUE(3, min_count=5).fit(X).clusters_[0],
}
CASES = [*OLD, *BY_NAME, *(f"new-{name}" for name in RESULTS), "AutoClass-correlated"]
CASES += ["KMedoids-gower", "SeededKMeans-learned", "ConstrainedKMeans-learned"]

# Dictionaries whose keys come from the data, and so are no stored names.
KEYED_BY_DATA = {"dense_units", "label_maps", "metadata_requests"}


def fit(entry):
    model = entry.make(3)
    labels = np.where(np.arange(90) < 9, TRUTH, -1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kmcore.ConvergenceWarning)
        return model.fit(pd.DataFrame(X, columns=[3, 5, 7]), labels)


@functools.cache
def thing(case):
    """Return an object of format 1, or one that is made now. A model has filled its caches."""
    if case in OLD:
        return pickle.loads(OLD[case])
    if case.startswith("new-"):
        return RESULTS[case.removeprefix("new-")]()
    if case == "AutoClass-correlated":
        rows = np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=1)
        rows[:80, 0] = 0
        return kmcore.AutoClass(2, covariance_type="full", n_init=1, random_state=0).fit(rows)
    if case == "KMedoids-gower":
        return kmcore.KMedoids(3, metric="gower", random_state=0).fit(X)
    if case.endswith("-learned"):
        kind = getattr(kmcore, case.removesuffix("-learned"))
        return kind(learn_metric=True).fit(X, known_labels=TRUTH)
    model = fit(BY_NAME[case])
    if hasattr(model, "predict"):
        model.predict(X)
    return model


def assert_public(value):
    for path in names_in_pickle(value):
        module, _, name = path.rpartition(".")
        assert module.partition(".")[0] == "kmcore"
        assert "._" not in module
        assert name in importlib.import_module(module).__all__


def internal_names(value, path):
    """Yield the path of every stored name, and check on the way that the values are plain."""
    if type(value) is dict:
        for key, item in value.items():
            inner = f"{path}.{'*' if path.rpartition('.')[2] in KEYED_BY_DATA else key}"
            if not path.endswith(("label_maps.*", "metadata_requests.*")):
                yield inner
                yield from internal_names(item, inner)
    elif type(value) in (list, tuple):
        for item in value:
            yield from internal_names(item, path)
    else:
        is_array = isinstance(value, np.ndarray | np.generic) or sparse.issparse(value)
        assert is_array or value is None or type(value) in (bool, int, float, str), path


def stored_names():
    """Return the names in the states of all cases, by class."""
    names = {}
    for value in map(thing, CASES):
        if isinstance(value, Stored):
            state = value.__getstate__()
            assert state.pop("_kmcore_format") == 2
            internal = set(internal_names(state.pop("_kmcore_internal"), ""))
            assert not [name for name in state if name.startswith("_")], type(value)
            names.setdefault(type(value).__name__, set()).update(state, internal)
    return {kind: sorted(names[kind]) for kind in sorted(names)}


def test_the_stored_names_are_pinned():
    """A name that starts with a dot is internal. See docs/internals/stored-state.md."""
    assert stored_names() == json.loads(NAMES.read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES)
def test_a_pickle_is_whole_and_names_nothing_private(case):
    value = thing(case)
    assert_public(value)
    for twin in pickle.loads(pickle.dumps(value)), copy.copy(value), copy.deepcopy(value):
        assert_same(twin, value)
    if isinstance(value, Stored):
        assert_same(reloaded(value), value)


@pytest.mark.parametrize("package", PACKAGES)
def test_public_functions_and_classes_pickle_by_their_public_paths(package):
    module = importlib.import_module(package)
    assert_public([getattr(module, name) for name in module.__all__])


def test_a_named_tuple_pickles_its_fields_by_name():
    assert b"precision" in pickle.dumps(thing("BCubed"))


def test_a_cache_is_not_stored():
    cluster = pickle.loads(OLD["SubspaceCluster"])
    before = pickle.dumps(cluster)
    assert cluster.boxes
    assert pickle.dumps(cluster) == before


@pytest.mark.parametrize(
    ("name", "former"),
    [
        ("AutoClass", {"covariance_type": "diag", "class_shape": "gaussian"}),
        ("CACTUS", {"method": "published"}),
        ("CLIQUE", {"adaptive": False}),
        ("KPrototypes", {"standardize": False}),
        ("ROCK", {"refine": False}),
        ("STING", {"adaptive": False}),
        ("STIRR", {"normalize": False}),
    ],
)
def test_format_1_gets_the_parameters_that_refit_as_before(name, former):
    cases = [case for case in OLD if case.startswith(f"{name}-")]
    assert f"{name}-unfitted" in cases
    for case in cases:
        assert {key: getattr(thing(case), key) for key in former} == former


def test_format_1_opens_when_its_private_modules_are_gone(run_python):
    output = run_python(f"""
        import pickle, sys, zipfile, kmcore
        from kmcore._public_names import _FORMAT_1_MODULES
        for name in kmcore.__all__:
            getattr(kmcore, name)
        for name in _FORMAT_1_MODULES:
            sys.modules.pop(name, None)
            sys.modules[name.rpartition(".")[0]].__path__ = []
        for name in [name for name in sys.modules if name.startswith("kmcore") and "._" in name]:
            del sys.modules[name]
        with zipfile.ZipFile({str(ARCHIVE)!r}) as files:
            names = [name for name in files.namelist() if name.endswith(".pickle")]
            loaded = {{name: pickle.loads(files.read(name)) for name in names}}
        print(len(loaded), hasattr(sys.modules["kmcore.grid._mesh"], "__file__"))
        print(loaded["SubspaceCluster.pickle"].boxes[0] == loaded["Box.pickle"])
    """)
    assert output.split() == [str(len(OLD)), "False", "True"]


def test_a_field_without_a_stored_name_is_refused():
    class Pair(NamedTuple):
        first: int
        second: int = 0

    with pytest.raises(TypeError, match=r"\['second'\] of Pair"):
        record(Pair, "first")
