"""Pickles and model files that released versions wrote open whole, and answer as they did then.

tools/write_pickles.py wrote each archive, with the release of that format installed.
"""

import functools
import io
import json
import math
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import kmcore
from pickles.answers import FOLDER, plain, questions


@functools.cache
def read(archive, member):
    with zipfile.ZipFile(FOLDER / archive) as files:
        content = files.read(member)
    return json.loads(content) if member.endswith(".json") else content


CASES = [
    (path.name, name)
    for path in sorted(FOLDER.glob("format_*.zip"))
    for name in read(path.name, "expected.json")
]


def rows_of(archive, name):
    stored = read(archive, "rows.json")[name]
    if "frame" in stored:
        return pd.DataFrame(stored["frame"])
    if "sparse" in stored:
        return sparse.csr_array(np.array(stored["sparse"]))
    return stored["list"] if "list" in stored else np.array(stored["cells"], stored["dtype"])


def assert_holds(actual, expected, path, tolerance):
    """Assert that nothing is lost or changed. A later release may add attributes."""
    if isinstance(expected, dict):
        for key, item in expected.items():
            assert key in actual, f"{path}.{key} is lost"
            assert_holds(actual[key], item, f"{path}.{key}", tolerance)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for place, pair in enumerate(zip(actual, expected, strict=True)):
            assert_holds(*pair, f"{path}[{place}]", tolerance)
    elif isinstance(expected, float) and math.isnan(expected):
        assert math.isnan(actual), path
    elif isinstance(expected, float):
        assert math.isclose(actual, expected, rel_tol=tolerance), path
    else:
        assert actual == expected, path


def bounds_demands(model):
    """Such a model refuses rows without demands, which it would count against those bounds."""
    has_demands = model.loads_ is not None and model.loads_.dtype.kind == "f"
    return has_demands and (model.size_min, model.size_max) != (None, None)


def assert_answers(thing, archive, expected):
    assert_holds(plain(thing), expected["state"], "state", 0)
    if expected["rows"]:
        asks = dict(questions(thing, rows_of(archive, expected["rows"])))
        for question, answer in expected["answers"].items():
            if question == "predict_constrained" and bounds_demands(thing):
                with pytest.raises(ValueError, match="size_weight"):
                    asks[question]()
                continue
            # A few answers pass through the platform's logarithm, whose last bits vary.
            assert_holds(plain(asks[question]()), answer, question, 1e-12)


@pytest.mark.parametrize(("archive", "name"), CASES)
def test_opens_whole_and_survives_another_save(archive, name):
    expected = read(archive, "expected.json")[name]
    stored = read(archive, f"{name}.pickle")
    assert_answers(pickle.loads(stored), archive, expected)
    assert_answers(pickle.loads(pickle.dumps(pickle.loads(stored))), archive, expected)
    if zipfile.Path(FOLDER / archive, f"{name}.kmcore").exists():  # From format 2 on.
        assert_answers(kmcore.load(io.BytesIO(read(archive, f"{name}.kmcore"))), archive, expected)


@pytest.mark.parametrize(("archive", "name"), [case for case in CASES if "-unfitted" in case[1]])
def test_has_every_parameter_of_today(archive, name):
    model = pickle.loads(read(archive, f"{name}.pickle"))
    assert model.get_params().keys() == getattr(kmcore, name.split("-")[0])().get_params().keys()
