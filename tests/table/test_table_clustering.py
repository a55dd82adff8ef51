"""TableClustering finds planted segments in messy tables, and only those."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2_contingency

import kmcore
from kmcore import TableClustering
from kmcore.metrics import adjusted_rand_score as ari
from kmcore.table._relevance import _dependence

USED = ["spend", "age", "joined", "tier"]


def customers(n=600, k=3):
    rng = np.random.default_rng(k)
    truth = rng.integers(k, size=n)
    tiers = np.where(rng.random(n) < 0.8, truth, rng.integers(k, size=n))
    days = np.round(900 * (truth % 2) + rng.normal(0, 150, n)).astype("m8[D]")
    frame = pd.DataFrame(
        {
            "id": [f"C{i}" for i in range(n)],
            "spend": np.exp(1.5 * truth + rng.normal(0, 0.3, n)),
            "age": np.round(25 + 15 * ((truth + 1) % k) + rng.normal(0, 3, n)),
            "joined": (np.datetime64("2015-01-01") + days).astype("M8[s]"),
            "tier": np.array(list("abcdef"))[tiers],
            "coin": rng.choice(["heads", "tails"], n),
            "luck": rng.lognormal(size=n),
            "shop": "north",
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.03), truth


FRAME, TRUTH = customers()


@pytest.fixture(scope="module")
def model():
    return TableClustering().fit(FRAME)


@pytest.mark.parametrize(("n", "k"), [(150, 2), (600, 4), (6000, 6)])
def test_it_finds_the_segments_and_their_number(n, k):
    frame, truth = customers(n, k)
    model = TableClustering(max_samples=2000).fit(frame)
    assert (model.n_clusters_, model.has_structure_) == (k, True)
    assert ari(truth, model.labels_) > 0.95
    assert (np.diff(np.bincount(model.labels_[model.labels_ >= 0])) <= 0).all()
    assert_array_equal(model.predict(frame), model.labels_)


def test_it_explains_every_column(model):
    uses = pd.DataFrame(model.columns_.table).set_index("column")
    assert [*uses.index] == [*FRAME]
    assert [*uses.index[uses["weight"] > 0]] == [*uses.index[uses["kind"] != "ignore"]] == USED
    for name, words in {
        "id": "an id",
        "spend": "tail",
        "coin": "no signal",
        "shop": "const",
    }.items():
        assert words in model.columns_[name].reason
    shown = TableClustering(2).fit(FRAME.rename(columns={"age": "<b>\n"})).columns_
    assert "<b>" not in shown._repr_html_()
    assert len(str(shown).splitlines()) == 1 + FRAME.shape[1]


def test_users_overrule_it():
    asked = {"coin": "category", "age": "category", 1: "ignore"}
    uses = TableClustering(3, columns=asked).fit(FRAME).columns_
    assert [uses[name].kind for name in ("coin", "age", "spend")] == [*asked.values()]
    with pytest.raises(kmcore.ParameterError, match="'agee'"):
        TableClustering(columns={"agee": "number"}).fit(FRAME)
    with pytest.raises(ValueError, match=r"No column.*'shop': 'constant'"):
        TableClustering().fit(FRAME[["id", "shop"]])


@pytest.mark.parametrize("cloud", ["independent", "correlated and skewed", "heavy tails"])
def test_one_cloud_has_no_structure(cloud):
    rng = np.random.default_rng(0)
    rows = {
        "independent": FRAME[["coin", "luck"]].assign(level=rng.poisson(2, 600)),
        "correlated and skewed": np.exp(rng.normal(size=(600, 1)) + rng.normal(0, 0.5, (600, 4))),
        "heavy tails": rng.standard_cauchy((600, 2)),
    }
    with pytest.warns(kmcore.ConvergenceWarning, match="no clear structure"):
        model = TableClustering(max_clusters=6).fit(rows[cloud])
    assert (model.n_clusters_, model.has_structure_) == (1, False)


def test_one_column_with_two_peaks_is_enough():
    sides = np.arange(600) % 2
    frame = FRAME[["coin", "luck"]].assign(x=6 * sides + np.random.default_rng(0).normal(size=600))
    assert ari(sides, TableClustering().fit_predict(frame)) > 0.95


def test_a_column_that_repeats_another_is_no_signal(model):
    copies = {
        "side": FRAME["coin"].map({"heads": "H", "tails": "T"}),
        "side code": FRAME["coin"].map({"heads": 1, "tails": 2}),
        "luck with tax": (1.19 * FRAME["luck"]).round(3),
        "born": 2025 - FRAME["age"],
    }
    repeated = TableClustering().fit(FRAME.assign(**copies))
    assert_array_equal(repeated.predict(FRAME), model.labels_)
    reasons = [repeated.columns_[name].reason for name in copies]
    assert reasons == [f"it repeats {name!r}" for name in ("coin", "coin", "luck", "age")]
    asked = TableClustering(3, columns={"born": "number"}).fit(FRAME.assign(**copies)).columns_
    assert (asked["born"].kind, asked["age"].reason) == ("number", "it repeats 'born'")


def test_the_sample_may_lack_a_used_column():
    frame = FRAME[["spend"]].assign(rare=["x", "y"] + [None] * 598)
    model = TableClustering(3, columns={"rare": "category"}, max_samples=60)
    alone = TableClustering(3, max_samples=60).fit_predict(frame[["spend"]])
    assert_array_equal(model.fit_predict(frame)[2:], alone[2:])


def test_a_row_of_totals_changes_nothing():
    frame = FRAME[:60].assign(visits=np.arange(60) % 7)
    totalled = pd.concat([frame, frame[["spend", "age", "visits"]].sum().to_frame().T])
    labels = TableClustering().fit_predict(totalled)
    assert ari(labels[:-1], TableClustering().fit_predict(totalled[:-1])) == 1
    assert labels[-1] in labels[:-1]


def test_a_typo_gets_no_cluster_and_a_rare_flag_does_no_harm():
    frame = FRAME.assign(age=[1e9, *FRAME["age"][1:]], rare=np.arange(600) == 5)
    assert ari(TRUTH, TableClustering(3).fit_predict(frame)) > 0.95
    flags = (np.arange(6000) == 5)[:, None] * 1.0
    assert np.flatnonzero(TableClustering(2).fit_predict(flags)).tolist() == [5]


def test_containers_spellings_and_units_change_nothing(model):
    text = FRAME.astype(str).assign(tier=FRAME["tier"].str.upper())
    units = FRAME.assign(spend=FRAME["spend"] * 1e-9, age=FRAME["age"] * 12 - 7)
    for frame in pl.from_pandas(FRAME), pa.Table.from_pandas(FRAME), text, units:
        assert_array_equal(TableClustering().fit_predict(frame), model.labels_)


def test_new_rows(model):
    assert_array_equal(model.predict(FRAME[USED[::-1]].assign(extra=1)), model.labels_)
    unseen = model.predict(FRAME.assign(tier="new"))
    assert_array_equal(unseen, model.predict(FRAME.assign(tier=None)))
    assert ari(unseen, model.labels_) > 0.9
    assert model.predict(FRAME[:2].assign(**dict.fromkeys(USED))).tolist() == [-1, -1]
    with pytest.raises(ValueError, match="lacks the column 'age'"):
        model.predict(FRAME.drop(columns="age"))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(FRAME), model.labels_)


def test_a_row_goes_to_the_center_that_is_nearest_in_its_own_cells():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((300, 4)) < 0.2, np.nan, rng.normal(size=(300, 4)))
    rows = rows[~np.isnan(rows).all(axis=1)]
    model = TableClustering(5).fit(rows)
    present = np.where(np.isnan(rows), np.nan, model.encode(rows))
    nearest = np.nansum((present[:, None] - model._model_.centers) ** 2, axis=2).argmin(axis=1)
    assert ari(nearest, model.labels_) == 1


def test_the_information_of_two_columns_is_that_of_the_g_test():
    rng = np.random.default_rng(0)
    first = rng.integers(-1, 3, 5000)
    second = np.where(rng.random(5000) < 0.3, first, rng.integers(-1, 4, 5000))
    counts = pd.crosstab(first, second).to_numpy()[1:, 1:]
    test = chi2_contingency(counts, lambda_="log-likelihood")
    shared = _dependence([first, second], 5000, 1)[0][0, 1]
    assert_allclose(shared, (test.statistic - test.dof) / 10_000, rtol=2e-3)


def test_labels_are_kept_and_bring_back_a_column_that_they_follow():
    known = FRAME["coin"].where(FRAME.index < 80)
    model = TableClustering().fit(FRAME, known_labels=known)
    is_filled = FRAME["coin"].notna()
    assert (model.n_clusters_, model.has_structure_) == (2, None)
    assert (model.predict_classes(FRAME) == FRAME["coin"])[is_filled].mean() > 0.99
    assert (model.cluster_classes_[model.labels_] == known)[known.notna()].all()
    assert model.predict_classes(FRAME[:1].assign(**dict.fromkeys(FRAME))).tolist() == [None]


def test_pairs_are_met_by_the_frames_index():
    frame = FRAME.set_index(FRAME.index.map("r{}".format))
    (a, b, *_), (c, *_) = (frame.index[group == TRUTH] for group in (0, 1))
    labels = TableClustering().fit_predict(frame, must_link=[(a, c)], cannot_link=[(a, b)])
    assert ari(TRUTH, labels) > 0.9
    labels = pd.Series(labels, frame.index)
    assert labels[c] == labels[a] != labels[b]
    with pytest.raises(kmcore.InfeasibleConstraintsError):
        TableClustering(3).fit(frame, must_link=[(a, b)], cannot_link=[(a, b)])


@pytest.mark.parametrize(
    ("settings", "least", "most"),
    [
        ({"n_clusters": 3, "balanced": True}, [200] * 3, [200] * 3),
        ({"size_max": [100, 200, 300]}, [100, 200, 300], [100, 200, 300]),
        ({"size_max": 130, "max_clusters": 5}, [1] * 5, [130] * 5),
        ({"size_min": 280}, [280] * 2, [320] * 2),
    ],
)
def test_sizes_are_met_without_counting_blank_rows(settings, least, most):
    labels = TableClustering(**settings).fit_predict(FRAME.reindex(range(-3, 600)))
    assert labels[:3].tolist() == [-1] * 3
    sizes = np.bincount(labels[3:])
    assert ((least <= sizes) & (sizes <= most)).all()


def test_the_chosen_number_leaves_room_for_the_cannot_links():
    apart = [(i, j) for i in range(5) for j in range(i)]
    assert len(set(TableClustering(max_clusters=6).fit_predict(FRAME, cannot_link=apart)[:5])) == 5


def test_too_few_distinct_rows_warn_once():
    with pytest.warns(kmcore.ConvergenceWarning, match=r"distinct clusters \(2\)") as caught:
        TableClustering(3).fit([["a"], ["b"]] * 40)
    assert len(caught) == 1


def test_the_segments_of_the_german_credit_table_are_stable():
    path = Path(os.environ.get("KMCORE_DATA", ""), "categorical", "credit_german_mixed.csv.gz")
    if not path.exists():
        pytest.skip("needs KMCORE_DATA")
    frame = pd.read_csv(path).drop(columns="class")
    before = TableClustering(4).fit_predict(frame)
    export = frame.assign(id=range(1000), exported="2025-06-30")
    export = export.mask(np.random.default_rng(0).random(export.shape) < 0.03)
    assert ari(before, TableClustering(4).fit_predict(export)) >= 0.8
    assert_array_equal(TableClustering(4).fit_predict(frame.assign(age=frame.age * 12)), before)
