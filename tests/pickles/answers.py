"""What a stored object must answer, as plain values that do not depend on kmcore's classes."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent

# Methods that take rows, and methods that take nothing.
ROW_QUERIES = [
    "predict",
    "predict_proba",
    "predict_classes",
    "predict_constrained",
    "transform",
    "score",
    "score_samples",
    "row_scores",
    "members",
    "aic",
    "bic",
]
PLAIN_QUERIES = ["get_feature_names_out", "describe", "report", "cells", "query", "sample"]


def plain(value):
    """Return nested lists, dictionaries, numbers and text, with the type of every array."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "cells": plain(value.tolist())}
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, pd.DataFrame):
        return {"columns": list(value.columns), "cells": plain(value.to_numpy())}
    if hasattr(value, "toarray"):
        return plain(value.toarray())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Exception):
        return {"message": str(value), **attributes(value)}
    if dataclasses.is_dataclass(value) or hasattr(value, "get_params"):
        return attributes(value)
    return value.__name__ if callable(value) else str(value)


def attributes(thing):
    """Return the public fields and properties of an object."""
    properties = [n for n in dir(type(thing)) if isinstance(getattr(type(thing), n), property)]
    if hasattr(thing, "boxes"):
        properties.append("boxes")
    names = [name for name in [*vars(thing), *properties] if not name.startswith("_")]
    return {name: plain(getattr(thing, name)) for name in names if hasattr(thing, name)}


def questions(model, rows):
    """Yield a name and a function for each thing that a fitted estimator can be asked."""
    for name in ROW_QUERIES:
        if hasattr(model, name):
            yield name, lambda name=name: getattr(model, name)(rows)
    for name in PLAIN_QUERIES:
        if hasattr(model, name):
            yield name, getattr(model, name)
    if hasattr(model, "cut"):
        yield "cut", lambda: model.cut(5)
    if hasattr(model, "dense_units"):
        yield "dense_units", lambda: model.dense_units([0, 1])
        yield "clusters_in", lambda: model.clusters_in([0])
    if hasattr(model, "partial_fit"):  # It changes the model, and so comes last.
        yield "partial_fit", lambda: model.partial_fit(rows).predict(rows)
