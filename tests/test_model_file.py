"""`save` and `load`: the documented layout, users' values, refusals and damaged files.

tests/conformance/test_pickles.py saves and loads every estimator.
"""

import datetime as dt
import errno
import io
import json
import os
import pickle
import re
import uuid
import zipfile
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import kmcore
from conformance.states import assert_same, reloaded
from kmcore._model_file._kinds import KINDS

X = np.array([[0.0, 1], [1, 1], [9, 5], [10, 5]])
MODEL = kmcore.KMeans(2, random_state=0).fit(X)
PARIS = ZoneInfo("Europe/Paris")

# Values with the trees that files hold for them. The trees must never change.
VALUES = [
    ([None, True, 2**70, -0.0, 0.1, "é\udc80"], [None, True, 2**70, -0.0, 0.1, "é\udc80"]),
    ({"tuple": 1}, {"dict": {"tuple": 1}}),
    ({(1, 2): "a"}, {"items": [[{"tuple": [1, 2]}, "a"]]}),
    ({"b", "a"}, {"set": ["a", "b"]}),
    (frozenset([1]), {"frozenset": [1]}),
    (-np.inf, {"float": ["-inf"]}),
    (np.float32(1), {"scalar": ["<f4", "0000803f"]}),
    (np.str_(""), {"scalar": ["<U1", "00000000"]}),
    (np.datetime64(1, "D"), {"scalar": ["<M8[D]", "0100000000000000"]}),
    (b"\x00a", {"bytes": ["0061"]}),
    (range(1, 5), {"range": [1, 5, 1]}),
    (slice(2), {"slice": [None, 2, None]}),
    (1 + 2j, {"complex": [1.0, 2.0]}),
    (Fraction(1, 3), {"fraction": [1, 3]}),
    (Decimal("1.50"), {"decimal": ["1.50"]}),
    (uuid.UUID(int=1), {"uuid": ["00000000-0000-0000-0000-000000000001"]}),
    (dt.date(2024, 3, 1), {"date": ["2024-03-01"]}),
    (dt.time(9, 30), {"time": ["09:30:00"]}),
    (dt.datetime(2024, 3, 1), {"datetime": ["2024-03-01T00:00:00", None]}),
    (
        dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=PARIS),
        {"datetime": ["2024-10-27T02:30:00+01:00", "Europe/Paris"]},
    ),
    (dt.timedelta(1, 2, 3), {"timedelta": [1, 2, 3]}),
    (pd.NA, {"pandas.NA": []}),
    (pd.NaT, {"pandas.NaT": []}),
    (
        pd.Timestamp(1, tz=PARIS),
        {"pandas.Timestamp": ["1970-01-01T01:00:00.000000001+01:00", "Europe/Paris", "ns"]},
    ),
    (pd.Timedelta(1), {"pandas.Timedelta": [{"scalar": ["<m8[ns]", "0100000000000000"]}]}),
    (pd.Interval(0, 1.5), {"pandas.Interval": [0, 1.5, "right"]}),
    (pd.Period("1970-03", "M"), {"pandas.Period": [2, "M"]}),
    (pd.Index([3, 5]), {"pandas.Index": [[3, 5]]}),
    (pl.DataFrame({"a": [1.5]}), {"polars.DataFrame": [{"dict": {"a": [1.5]}}]}),
    (pa.table({"a": [1.5]}), {"pyarrow.Table": [{"dict": {"a": [1.5]}}]}),
    (np.array([["a"], [None]]), {"objects": [[2, 1], ["a", None]]}),
    (kmcore.seeding.random_rows, {"seeding": "kmcore.seeding.random_rows"}),
]


def bytes_of(model):
    kmcore.save(model, file := io.BytesIO())
    return file.getvalue()


def file_with(model, number=2):
    """Write a file as docs/reference/model-files.md describes it."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(
            "model.json", json.dumps({"format": number, "kmcore": "9", "model": model})
        )
    return file


def kmeans_with(init):
    return {"object": ["kmcore.KMeans", {"init": init, "_kmcore_format": 2}]}


@pytest.mark.parametrize(("value", "tree"), VALUES)
def test_values_have_their_documented_form(value, tree):
    with zipfile.ZipFile(io.BytesIO(bytes_of(kmcore.KMeans(init=value)))) as archive:
        assert json.loads(archive.read("model.json"))["model"]["object"][1]["init"] == tree
    loaded = kmcore.load(file_with(kmeans_with(tree))).init
    assert type(loaded) is type(value)
    if isinstance(value, set | frozenset):  # Their order depends on the process's hash seed.
        loaded, value = sorted(loaded), sorted(value)
    assert repr(loaded) == repr(value)


def test_every_tag_is_documented():
    page = Path(__file__).parent.parent / "docs" / "reference" / "model-files.md"
    if not page.exists():
        pytest.skip("needs a checkout")
    assert set(KINDS) <= set(re.findall(r"`([\w.]+)`", page.read_text(encoding="utf-8")))


def test_categories_of_any_type_still_match():
    frame = pd.DataFrame(
        {
            ("a", 1): pd.cut(X[:, 0], 2),
            "day": pd.to_datetime(X[:, 1], unit="D").tz_localize(PARIS),
            "month": pd.PeriodIndex(["2024-01"] * 2 + ["2024-02"] * 2, freq="M"),
            "share": np.float32([0.1, 0.1, 0.7, np.nan]),
        }
    )
    for name in frame:
        model = kmcore.KModes(2).fit(frame[[name]])
        assert_array_equal(reloaded(model).predict(frame[[name]]), model.labels_)


@pytest.mark.parametrize(
    "params",
    [
        {"random_state": np.random.RandomState(0)},
        {"random_state": np.random.default_rng(0)},
        {"random_state": np.random.Generator(np.random.Philox(0))},
        {"init": pd.DataFrame(np.eye(3)[:2], columns=[*"cab"])},
        {"init": np.asfortranarray(np.eye(3)[:2])},
        {"init": sparse.csr_array(np.eye(3)[:2])},
        {"init": sparse.coo_matrix(np.eye(3)[:2])},
        {"size_max": pd.Series([5, 40], index=[1, 0]), "random_state": 0},
    ],
)
def test_a_loaded_model_fits_as_the_saved_one(params):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=[*"abc"])
    model = kmcore.ConstrainedKMeans(2, init="random").set_params(**params)
    assert_array_equal(reloaded(model).fit(rows).cluster_centers_, model.fit(rows).cluster_centers_)


def test_a_path_gets_the_same_bytes_every_time(tmp_path):
    for name in tmp_path / "model", str(tmp_path / "model"):
        kmcore.save(MODEL, name)
        assert_same(kmcore.load(name), MODEL)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [bytes_of(reloaded(MODEL))]


class Mine(kmcore.KMeans):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (kmcore.KMedoids(metric=lambda a, b: 0), r"KMedoids\.metric: it holds a callable"),
        (kmcore.KMeans(init=kmcore.assign), r"KMeans\.init: it holds a callable \(assign\)"),
        (kmcore.GuidedKMeans(classifier=KNeighborsClassifier()), "classifier.*another library"),
        (kmcore.SelectiveEnsemble(estimator=Mine()), r"estimator: it holds a subclass.*Mine"),
        (Mine(), "subclass"),
        (kmcore.KMeans(init=np.ma.masked_array(X)), "MaskedArray"),
        (kmcore.KMeans(init=np.zeros(2, "i4,i4")), "an array of"),
        (make_pipeline(MODEL), "got Pipeline"),
        ("model.kmcore", "estimators first; got str"),
    ],
)
def test_what_is_not_data_is_refused(model, message, tmp_path):
    with pytest.raises(TypeError, match=message):
        kmcore.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"Cannot write .*model: No space"):
        kmcore.save(MODEL, path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_wrong_destinations(tmp_path):
    with pytest.raises(ValueError, match="not a regular file"):
        kmcore.save(MODEL, tmp_path)
    with pytest.raises(OSError, match="not a writable directory"):
        kmcore.save(MODEL, tmp_path / "absent" / "model")
    with pytest.raises(FileNotFoundError):
        kmcore.load(tmp_path / "absent")
    with pytest.raises(TypeError, match="binary file; got StringIO"):
        kmcore.save(MODEL, io.StringIO())


def test_a_changed_byte_is_refused_or_harmless():
    whole = bytes_of(MODEL)
    for place in range(len(whole)):
        changed = bytearray(whole)
        changed[place] ^= 1 << place % 8
        try:
            outcome = kmcore.load(io.BytesIO(changed))
        except ValueError as error:
            outcome = str(error)
        assert "damaged" in outcome if isinstance(outcome, str) else bytes_of(outcome) == whole


@pytest.mark.parametrize("shape", [b"(9, 900000)", b"(1, 100000)", b"(9999999999999999,)"])
def test_a_damaged_header_of_a_large_array_fails_its_checksum(shape):
    centers = np.random.default_rng(0).normal(size=(3, 100_000))
    whole = bytes_of(kmcore.KMeans.from_centers(centers))
    assert (kmcore.load(io.BytesIO(whole)).cluster_centers_ == centers).all()
    changed = whole.replace(b"(3, 100000), }".ljust(30), (shape + b", }").ljust(30))
    with pytest.raises(ValueError, match=r"damaged.*CRC"):
        kmcore.load(io.BytesIO(changed))


@pytest.mark.parametrize(
    ("dtype", "least", "most", "stored"),
    [
        ("<i4", 0, 255, "|u1"),
        ("<i4", -128, 127, "|i1"),
        ("<i4", -1, 128, "<i2"),
        (">i8", -129, -1, "<i2"),
        ("<i8", 0, 2**32 - 1, "<u4"),
        ("<i8", -1, 2**31, "<i8"),
        (">i8", -(2**63), 2**63 - 1, ">i8"),
    ],
)
def test_long_arrays_of_integers_are_narrowed_and_come_back(dtype, least, most, stored):
    values = np.array([[least, most]] * 10_000, dtype, order="F")
    file = io.BytesIO(bytes_of(kmcore.KMeans(init=[values, values])))
    with np.load(file) as members:
        tree = {"array": 0} if stored == dtype else {"integers": [0, dtype]}
        assert json.loads(members["model.json"])["model"]["object"][1]["init"] == [tree, tree]
        assert members["0"].dtype == stored
    first, second = kmcore.load(file).init
    assert_array_equal(first, values, strict=True)
    assert first is second
    assert first.flags.f_contiguous


def test_a_file_that_is_cut_short_is_refused():
    whole = bytes_of(MODEL)
    for length in range(len(whole)):
        with pytest.raises(ValueError, match="damaged"):
            kmcore.load(io.BytesIO(whole[:length]))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (io.BytesIO(pickle.dumps(MODEL)), "looks like a pickle"),
        (io.BytesIO(b"a,b\n1,2\n"), "not a model"),
        (file_with(None, 3), "format 3 by kmcore 9.*Upgrade"),
        (file_with({"object": ["kmcore.Later", {}]}), "class 'kmcore.Later'.*Upgrade"),
        (file_with({"object": ["collections.Counter", {}]}), "class 'collections.Counter'"),
        (file_with({"object": ["kmcore.assign", {}]}), "class 'kmcore.assign'"),
        (file_with(kmeans_with({"seeding": "builtins.print"})), "seeding 'builtins.print'"),
        (file_with(kmeans_with({"later": []})), "kind 'later'.*Upgrade"),
        (file_with(kmeans_with({"array": 0})), "damaged"),
        (file_with([1]), "holds no model"),
    ],
)
def test_other_files_are_refused_with_their_cause(file, message):
    with pytest.raises(ValueError, match=message):
        kmcore.load(file)


def test_a_pickled_array_is_not_opened():
    file = file_with(kmeans_with({"array": 0}))
    with zipfile.ZipFile(file, "a") as archive, archive.open("0.npy", "w") as member:
        np.save(member, np.array([None]))
    with pytest.raises(ValueError, match=r"damaged.*allow_pickle"):
        kmcore.load(file)
