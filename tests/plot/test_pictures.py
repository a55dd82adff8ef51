"""The pictures show the right things, in users' own words, and change nothing else."""

import io
import itertools
import sys

import numpy as np
import pytest

from kmcore import choose_k, metrics, plot

matplotlib = pytest.importorskip("matplotlib", reason="kmcore.plot needs matplotlib.")
pd = pytest.importorskip("pandas")

NAMES = ["$1 to $2", r"$\bad{$", "_hidden", r"a\$b"]


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure(layout="constrained").add_subplot()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def as_svg(ax):
    """Draw the figure with its text as text. Mathematics would be split into single letters."""
    for text in ax.texts:
        text.set_path_effects([])  # A halo turns letters into outlines.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    return file.getvalue()


@pytest.mark.parametrize("draw", [plot.clusters, plot.silhouettes, plot.profiles])
@pytest.mark.parametrize("count", [4, 20])
def test_names_stay_text(draw, count, ax):
    names = [*NAMES, *(f"c{n}" for n in range(4, count))]
    X = pd.DataFrame(np.arange(8.0 * count).reshape(-1, 2), columns=["$x$", "_y $^$"])
    assert draw(X, np.repeat(names, 4), ax=ax) is ax
    svg = as_svg(ax)
    for name in [*NAMES, *([] if draw is plot.silhouettes else X.columns)]:
        assert f">{name}" in svg


@pytest.mark.parametrize("width", [3, 30])
def test_rows_and_centers_lie_in_the_principal_plane(form, width, ax):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, width)) * np.r_[9, 5, np.ones(width - 2)] + 7
    X = X @ np.linalg.qr(rng.normal(size=(width, width)))[0]
    plot.clusters(form(X), np.arange(200) % 2, X[:3], ax=ax)
    left, values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = np.abs(left * values)[:, :2]
    rows, centers = (np.abs(np.asarray(dots.get_offsets())) for dots in ax.collections)
    np.testing.assert_allclose(np.sort(rows, axis=0), np.sort(expected, axis=0), atol=1e-4)
    np.testing.assert_allclose(centers, expected[:3], atol=1e-4)
    assert f"{values[0] ** 2 / (values**2).sum():.0%}" in ax.get_xlabel()


def test_chosen_columns_and_noise(ax):
    X = pd.DataFrame([[0, 1, 2], [2, 3, 6], [9, 9, 9], [50, 50, 50]], columns=list("abc"))
    plot.clusters(X, [7, 7, 3, np.nan], columns=("c", 0), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel(), legend_of(ax)) == ("c", "a", ["3", "7", "noise"])
    assert ax.collections[1].get_offsets().tolist() == [[9, 9], [4, 1]]


@pytest.mark.parametrize("labels", [[0, 0, 0], [-1, -1, -1], [0, 1, 2]])
@pytest.mark.parametrize("X", [[[0], [1], [5]], np.ones((3, 4))])
def test_degenerate_rows_draw(X, labels, ax):
    as_svg(plot.clusters(X, labels, X, ax=ax))
    assert len(ax.collections[0].get_offsets()) == 3
    assert np.isfinite(ax.collections[1].get_offsets()).all()


def test_many_rows_become_an_image_that_keeps_a_lone_row(ax):
    X, labels = np.random.default_rng(0).random((100_000, 2)), np.zeros(100_000, int)
    X[0], labels[0] = (10, 0.5), 1
    image = plot.clusters(X, labels, ax=ax).images[0].get_array()
    far = image[:, image.shape[1] // 2 :].reshape(-1, 4)
    (cell,) = far[far[:, 3] > 0].tolist()
    assert matplotlib.colors.to_hex(cell) == "#ff7f0e"
    assert cell[3] >= 0.3
    assert len(as_svg(ax)) < 200_000


def test_a_hundred_clusters_keep_names_apart_and_neighbors_distinct(ax):
    X = np.random.default_rng(0).permutation(np.argwhere(np.ones((10, 10)))).astype(float)
    dots = plot.clusters(X, np.arange(100), ax=ax).collections[0]
    cells = zip(dots.get_offsets().tolist(), dots.get_facecolors().tolist(), strict=True)
    assert all(
        a != b
        for (p, a), (q, b) in itertools.combinations(cells, 2)
        if np.hypot(*np.subtract(p, q)) < 1.5
    )
    assert len(ax.texts) == 100

    ax.clear()
    plot.profiles(X, np.arange(100), ax=ax).figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) >= 25
    assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


@pytest.mark.parametrize("size", [None, 80])
def test_silhouettes_mark_the_score(blobs, size, ax):
    X, labels = blobs[0], np.where(np.arange(200) < 8, -1, blobs[1])
    plot.silhouettes(X, labels, sample_size=size, ax=ax)
    score = metrics.silhouette_score(X, labels, sample_size=size, random_state=0, noise="drop")
    assert ax.lines[0].get_xdata()[0] == pytest.approx(score)
    assert len(ax.collections) == 4
    assert ("of 192 rows" in ax.get_xlabel()) == bool(size)


def test_profiles_show_the_columns_that_differ(blobs, form, ax):
    X, labels = blobs
    wide = np.c_[np.random.default_rng(0).normal(size=200) * 1e3, X.clip(0), np.ones(200)]
    plot.profiles(form(wide), labels, feature_names=list("vwxyz"), max_features=3, ax=ax)
    means = np.array([wide[labels == each, 1:4].mean(axis=0) for each in range(4)])
    expected = (means - wide.mean(axis=0)[1:4]) / wide.std(axis=0)[1:4]
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
    assert [label.get_text() for label in ax.get_xticklabels()] == list("wxy")
    assert [float(text.get_text()) for text in ax.texts] == pytest.approx(means.ravel(), rel=0.01)


def test_profiles_of_categories_dates_and_blanks(ax):
    frame = pd.DataFrame(
        {
            "spend": [1, 3, None, None, None, None],
            "plan": ["$a$", "$a$", "b", "c", None, "c"],
            "paid": [True, True, True, False, False, True],
            "joined": pd.to_datetime(["2020-01-01"] * 3 + ["2021-05-03"] * 3),
            "site": "x",
        }
    )
    plot.profiles(frame, [0, 0, 0, 1, 1, 1], ax=ax)
    svg = as_svg(ax)
    for name in "spend", "plan: $a$", "plan: b", "plan: c", "paid: True", "joined":
        assert f">{name}" in svg
    assert [text.get_text() for text in ax.texts] == [
        *("2", "67%", "33%", "0%", "100%", "2020\n01-01"),
        *("", "0%", "0%", "100%", "33%", "2021\n05-03"),
    ]
    assert ax.images[0].get_array()[1, 3] == pytest.approx((1 - 0.4) / np.sqrt(0.4 * 0.6))


def test_broken_pairs_are_red(ax):
    X = pd.DataFrame([[0, 0], [1, 0], [5, 5], [6, 5], [9, 9]], index=list("abcde"))
    pairs = {
        "must_link": [("a", "b"), ("b", "c")],
        "cannot_link": [("c", "d"), *zip("ab", "ee", strict=True)],
    }
    plot.constraints(X, [0, 0, 1, 1, -1], **pairs, max_pairs=1, ax=ax)
    lines = [each for each in ax.collections if hasattr(each, "get_segments")]
    red = [each.get_segments()[0].tolist() for each in lines if each.get_color()[0][0] > 0.5]
    assert red == [[[1, 0], [5, 5]], [[5, 5], [6, 5]]]
    assert legend_of(ax) == [
        "must-link, met: 1",
        "must-link, broken: 1",
        "cannot-link, met: 2\n(1 drawn)",
        "cannot-link, broken: 1",
    ]


def test_choice(blobs, ax):
    result = choose_k(blobs[0], range(2, 7), random_state=0)
    assert legend_of(plot.choice(result, ax=ax))[-2:] == ["BIC: 4", "best k: 4"]
    assert all(np.nanmax(line.get_ydata()) == line.get_ydata()[3] == 1 for line in ax.lines[:10:2])
    ax.clear()
    assert (plot.choice(result, "sse", ax=ax).lines[0].get_ydata() == result.table["sse"]).all()
    assert ax.get_title() == ""


@pytest.mark.parametrize("criterion", [None, "gap", "bic"])
def test_choice_with_infinite_scores_or_no_structure(criterion, ax):
    as_svg(plot.choice(choose_k([[0], [1], [7]] * 9, random_state=0), criterion, ax=ax))
    plot.choice(choose_k(np.ones((9, 1)), random_state=0), criterion, ax=ax)
    assert ax.get_title() == "No structure found"


def test_global_state_is_left_alone(run_python):
    output = run_python(
        """
        import sys, numpy as np, kmcore
        from kmcore import plot
        print("matplotlib" in sys.modules)
        import matplotlib
        from matplotlib.figure import Figure
        before, X, y = dict(matplotlib.rcParams), np.eye(9), np.arange(9) % 3
        for draw in plot.clusters, plot.silhouettes, plot.profiles:
            draw(X, y, ax=Figure().add_subplot())
        plot.constraints(X, y, must_link=[(0, 1)], cannot_link=[], ax=Figure().add_subplot())
        plot.choice(kmcore.choose_k(X, random_state=0), ax=Figure().add_subplot())
        print("matplotlib.pyplot" in sys.modules, dict(matplotlib.rcParams) == before)
        print(plot.clusters(X, y).figure.number, plot.clusters(X, y).figure.number)
        """,
        MPLBACKEND="agg",
    )
    assert output.split() == ["False", "False", "True", "1", "2"]


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot.clusters([[0]], [0])


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (plot.clusters, {"labels": [0, 1]}, "each of the 4 rows"),
        (plot.clusters, {"labels": None}, "labels has shape"),
        (plot.clusters, {"centers": np.eye(2)}, "2 clusters in 4 columns"),
        (plot.clusters, {"columns": "ab"}, "two names or positions"),
        (plot.clusters, {"columns": (0, 4)}, "columns holds 4"),
        (plot.clusters, {"ax": [1, 2]}, "one matplotlib Axes"),
        (plot.silhouettes, {"labels": [0] * 4}, "Number of labels is 1"),
        (plot.profiles, {"labels": [-1] * 4}, "no cluster to profile"),
        (plot.profiles, {"feature_names": ["a"]}, "each of the 4 columns"),
        (plot.constraints, {}, "no pairs to draw"),
        (plot.constraints, {"must_link": [(0, 4)]}, "from 0 to 3"),
    ],
)
def test_bad_input(draw, arguments, message, ax):
    with pytest.raises((ValueError, TypeError), match=message):
        draw(**{"X": np.eye(4), "labels": [0, 0, 1, 1], "ax": ax, **arguments})
    assert not ax.has_data()


def test_centers_with_other_columns_are_refused(ax):
    X = pd.DataFrame({"a": [0, 1], "b": [5, 9]})
    with pytest.raises(ValueError, match=r"columns \['b', 'c'\], but X has \['a', 'b'\]"):
        plot.clusters(X, [0, 1], X.set_axis(["b", "c"], axis=1), ax=ax)


def test_numbers_can_name_columns(ax):
    X = pd.DataFrame([[0, 1, 2], [3, 4, 5]], columns=[2019, 2020, 2021])
    plot.clusters(X, [0, 1], columns=(2021, 0), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("2021", "2019")
    assert sorted(ax.collections[0].get_offsets().tolist()) == [[2, 0], [5, 3]]


def test_profiles_tell_means_apart_far_from_the_origin(ax):
    plot.profiles([[48.851, 0.12345, 2020], [48.856, 1234.4, 2021]], [0, 1], ax=ax)
    cells = [text.get_text() for text in ax.texts]
    assert cells == ["48.851", "0.123", "2,020", "48.856", "1,234", "2,021"]
