"""The plot of HDBSCAN's condensed tree."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import kmcore
from kmcore import HDBSCAN, plot

SIZES = [30, 50, 80]
X = np.random.default_rng(0).normal(np.repeat([[0, 0], [9, 0], [0, 30]], SIZES, axis=0))


def draw(model, **settings):
    return plot.condensed_tree(model, ax=Figure().add_subplot(), **settings)


def test_bands_are_as_wide_as_their_rows():
    ax = draw(HDBSCAN(25, 5).fit(X))
    widths = [np.ptp(band.get_paths()[0].vertices[:, 0]) for band in ax.collections]
    assert sorted(widths) == pytest.approx([30, 50, 80, 80, 160])
    assert sorted(tick.get_text() for tick in ax.get_xticklabels()) == ["0", "1", "2"]


def test_a_large_tree_shows_its_largest_branches():
    ax = draw(HDBSCAN(2).fit(X), max_leaves=4)
    assert "the 4 largest branches" in ax.get_xlabel()


def test_duplicates_stay_on_the_axis():
    low, high = draw(HDBSCAN().fit(np.repeat(X[:3], 9, axis=0))).get_ylim()
    assert 0 < low < high < np.inf


def test_other_models_are_refused():
    with pytest.raises(TypeError, match="must be an HDBSCAN"):
        draw(kmcore.KMeans())
    with pytest.raises(kmcore.NotFittedError):
        draw(HDBSCAN())
