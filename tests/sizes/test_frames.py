"""Bounds, demands and masks as a planner has them: in frames with names, and in kilometers."""

import pickle

import numpy as np
import pytest

from kmcore import ConstrainedKMeans, InfeasibleConstraintsError, constraints

pd = pytest.importorskip("pandas")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 2))
DEMANDS = pd.DataFrame({"stops": 1, "kg": 1.5 * RNG.integers(1, 20, 80)})
CAPS = pd.Series([10, 30, 50], index=["bike", "car", "van"])


def test_the_index_of_the_bounds_names_the_clusters():
    allowed = pd.DataFrame(True, range(80), ["van", "car", "bike"])
    allowed.loc[:39, ["car", "bike"]] = False
    bounds = {"size_max": CAPS, "size_min": (CAPS - 5)[::-1]}
    labels = ConstrainedKMeans(**bounds, random_state=0).fit_predict(X, allowed=allowed)
    assert (labels[:40] == 2).all()
    assert (np.bincount(labels) >= CAPS - 5).all()
    assert constraints.check(80, 3, **bounds, allowed=allowed)
    assert len(constraints.violations(labels, **bounds, allowed=allowed).allowed) == 0
    with pytest.raises(ValueError, match="allowed has the columns"):
        constraints.check(80, 3, **bounds, allowed=allowed.rename(columns={"car": "cab"}))


@pytest.mark.parametrize("kind", [dict, pd.Series])
@pytest.mark.parametrize("n_clusters", [2, 3, "auto"])
def test_bounds_may_be_keyed_by_capacity(kind, n_clusters):
    named, plain = (
        ConstrainedKMeans(n_clusters, size_max=bound, random_state=0).fit(X, size_weight=DEMANDS)
        for bound in (kind({"kg": 700, "stops": 41}), [[41, 700]])
    )
    assert (named.labels_ == plain.labels_).all()


def test_a_new_batch_is_matched_to_the_capacities_of_the_fit():
    model = ConstrainedKMeans(2, size_max=pd.DataFrame({"kg": [700], "stops": [40]}))
    model = pickle.loads(pickle.dumps(model.fit(X[:60], size_weight=DEMANDS[:60])))
    new = DEMANDS[60:]
    for demands in new, new[["kg", "stops"]], new.to_numpy():
        labels = model.predict_constrained(X[60:], size_weight=demands, loads="fitted")
        assert (model.loads_[:, 0] + np.bincount(labels, minlength=2) == 40).all()
    with pytest.raises(InfeasibleConstraintsError, match="hold 20 in all"):
        model.predict_constrained(X[:21], size_weight=DEMANDS[:21], loads="fitted")


def test_a_mask_may_have_nullable_columns():
    allowed = pd.DataFrame(np.eye(2)[np.arange(80) % 2]).astype("boolean")
    assert (ConstrainedKMeans().fit_predict(X, allowed=allowed) == np.arange(80) % 2).all()
    allowed.iloc[0, 0] = pd.NA
    with pytest.raises(ValueError, match="only True and False"):
        ConstrainedKMeans().fit(X, allowed=allowed)


def test_errors_quote_the_bounds_as_given():
    with pytest.raises(InfeasibleConstraintsError, match=r"holds more than 28\."):
        ConstrainedKMeans("auto", size_max=28).fit(X, size_weight=DEMANDS["kg"])
    allowed = np.tile([True, False], (80, 1))
    assert "no row may go there" in constraints.check(80, 2, size_min=5, allowed=allowed).reason


def test_a_radius_in_kilometers_is_refused():
    with pytest.raises(ValueError, match="divide kilometers by 6371"):
        ConstrainedKMeans(2, metric="haversine", max_radius=50).fit(X / 10)
