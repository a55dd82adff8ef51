"""Comparing models all the way down, and listing what their pickles name."""

import copyreg
import io
import pickle

import numpy as np
from scipy import sparse

import kmcore
from kmcore._estimator import Stored
from pickles.answers import plain

QUERIES = ["predict", "predict_proba", "predict_classes", "transform", "score", "score_samples"]


def answers(model, X):
    """Return what a fitted model says about some rows, by method."""
    found = {name: getattr(model, name)(X) for name in QUERIES if hasattr(model, name)}
    return found | ({"sample": model.sample(99)} if hasattr(model, "sample") else {})


def assert_same(actual, expected, apart_from=(), path=""):
    """Compare types and bits, private attributes included, apart from some names."""
    assert type(actual) is type(expected), path
    if isinstance(expected, Stored | Exception):
        assert_same(getattr(actual, "args", None), getattr(expected, "args", None), (), path)
        assert_same(vars(actual), vars(expected), apart_from, path)
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key in expected.keys() - apart_from:
            assert_same(actual[key], expected[key], apart_from, f"{path}.{key}")
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, apart_from, path)
    elif sparse.issparse(expected):
        assert_same(actual.toarray(), expected.toarray(), (), path)
    elif isinstance(expected, np.ndarray) and expected.dtype.kind in "biuf":
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), path
        is_same = actual.tobytes() == expected.tobytes()
        assert is_same, path
    else:
        np.testing.assert_equal(plain(actual), plain(expected), path)


def reloaded(model):
    """Return the model that `kmcore.load` makes of what `kmcore.save` writes."""
    kmcore.save(model, file := io.BytesIO())
    return kmcore.load(file)


def names_in_pickle(value):
    """Return the classes and functions, outside NumPy and SciPy, that unpickling a value needs."""
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.partition(".")[0] not in ("numpy", "scipy"):
                found.add(f"{module}.{name}")
            return super().find_class(module, name)

    pickler = pickle.Pickler(file := io.BytesIO())
    # Importing Dask registers its own way to pickle every class of error that exists by then.
    pickler.dispatch_table = {
        kind: reduce
        for kind, reduce in copyreg.dispatch_table.items()
        if not reduce.__module__.startswith("tblib")
    }
    pickler.dump(value)
    Recorder(io.BytesIO(file.getvalue())).load()
    return found - {"builtins.str"}  # It rebuilds the name of a class's public package.
