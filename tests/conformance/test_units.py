"""No default depends on the units of the data: a metamorphic test over all estimators."""

import functools

import numpy as np
import pandas as pd
import pytest

import kmcore
from conformance.estimators import BY_NAME

N_GROUPS, N_ROWS = 4, 600

# Each change gives the new rows, and the factor by which distances grow.
CHANGES = {
    "times 1e-6": lambda X: (X * 1e-6, 1e-6),
    "times 1e6": lambda X: (X * 1e6, 1e6),
    "shifted": lambda X: (X + np.array([1e4, -3e3, 50]), 1),
    "constant column": lambda X: (np.insert(X, 1, 7.0, axis=1), 1),
    "rounded": lambda X: (np.round(X, 5), 1),
    "scaled by column": lambda X: (X * np.array([1e6, 1, 1e-6]), None),
}


@functools.cache
def sample(spread):
    """Return groups of unequal sizes, their numbers, and two columns of text that follow them."""
    rng = np.random.default_rng(3)
    groups = rng.choice(N_GROUPS, N_ROWS, p=[0.4, 0.3, 0.2, 0.1])
    centers = np.array([[0, 0, 0], [10, 0, 5], [0, 10, 10], [10, 10, 15]])
    X = centers[groups] + rng.normal(scale=spread, size=(N_ROWS, 3))
    told = np.where(rng.random((2, N_ROWS)) < 0.7, groups, rng.integers(0, N_GROUPS, (2, N_ROWS)))
    return X, groups, np.array(list("abcd"))[told]


def labels_of(name, spread, change=lambda X: (X, 1)):
    X, groups, words = sample(spread)
    if name == "choose_k":
        return np.array(kmcore.choose_k(change(X)[0], range(1, 8), random_state=0).model.labels_)

    entry = BY_NAME[name]
    # Numbers that are read as categories are first cut into a few levels.
    X, factor = change(np.round(X / 5) if entry.columns == "categorical" else X)
    if entry.columns == "mixed":
        X = pd.DataFrame(X).rename(columns=str).assign(first=words[0], second=words[1])
    model = entry.make(N_GROUPS)
    if name == "AutoClass":
        model.set_params(n_clusters="auto")
    if name == "DBSCAN":  # Its radius is itself a distance.
        model.set_params(eps=spread * factor)
    y = np.where(np.arange(N_ROWS) < 40, groups, -1) if entry.needs_labels else None
    return model.fit_predict(X, y)


@functools.cache
def unchanged(name, spread):
    return labels_of(name, spread)


# Where groups overlap, every threshold that hides a unit moves some rows.
@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("spread", [1.0, 2.2], ids=["apart", "overlapping"])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        (name, change)
        for name in [*BY_NAME, "choose_k"]
        for change in CHANGES
        if change != "scaled by column" or (name in BY_NAME and BY_NAME[name].is_scale_free)
        if change not in ("shifted", "constant column")
        or not (name in BY_NAME and BY_NAME[name].has_origin)
    ],
)
def test_the_clusters_stay(name, change, spread):
    before, after = unchanged(name, spread), labels_of(name, spread, CHANGES[change])
    assert len(np.unique(before)) > 1, "one cluster would pass for any change"
    # Rounding may carry a row across a border.
    assert kmcore.metrics.matched_accuracy(before, after) >= 1 - 2 / N_ROWS
