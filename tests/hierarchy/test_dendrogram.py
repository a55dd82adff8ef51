"""The picture of a tree."""

import io

import numpy as np
import pytest
from scipy.cluster import hierarchy

from kmcore import AgglomerativeClustering, DivisiveClustering, KMeans, NotFittedError, plot

matplotlib = pytest.importorskip("matplotlib", reason="kmcore.plot needs matplotlib.")


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure(layout="constrained").add_subplot()


def leaves_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_names_stay_text_in_scipys_order(ax):
    names = ["$1 to $2", r"$\bad{$", "_hidden", r"a\$b"]
    model = DivisiveClustering(2).fit([[0], [10], [1], [13]])
    assert plot.dendrogram(model, names=names, ax=ax) is ax
    assert leaves_of(ax) == [names[row] for row in hierarchy.leaves_list(model.linkage_matrix_)]
    assert ax.lines[0].get_xdata()[0] == (3 + 13) / 2
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    assert all(name in file.getvalue() for name in names)


def test_a_large_tree_shows_its_top(ax, blobs):
    plot.dendrogram(AgglomerativeClustering(4).fit(blobs[0]), max_leaves=4, ax=ax)
    assert leaves_of(ax) == ["(50 rows)"] * 4
    assert len(np.unique(ax.collections[0].get_colors(), axis=0)) == 4 + 1


def test_a_deep_tree_names_only_the_leaves_that_have_room(ax):
    model = AgglomerativeClustering(linkage="single").fit(np.arange(1500)[:, None] ** 2)
    plot.dendrogram(model, max_leaves=1500, ax=ax)
    assert len(ax.collections[0].get_segments()) == 2 * 1499
    assert 10 < len(leaves_of(ax)) < 60


def test_bad_input(ax):
    with pytest.raises(TypeError, match="got KMeans"):
        plot.dendrogram(KMeans(), ax=ax)
    with pytest.raises(NotFittedError):
        plot.dendrogram(DivisiveClustering(), ax=ax)
    with pytest.raises(ValueError, match="names has 2 entries"):
        plot.dendrogram(DivisiveClustering().fit(np.eye(3)), names="ab", ax=ax)


def test_the_line_is_at_the_threshold(ax):
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=2)
    model.fit([[0], [1], [10]])
    assert plot.dendrogram(model, ax=ax).lines[-1].get_xdata()[0] == 2
    model.set_params(distance_threshold=50)
    assert plot.dendrogram(model, ax=ax).lines[-1].get_xdata()[0] == 5
