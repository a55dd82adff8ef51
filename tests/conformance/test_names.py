"""Every argument that holds rows, columns or centers is checked by its names and its index."""

import inspect
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import kmcore
from conformance.estimators import BY_NAME, every_estimator
from kmcore import constraints, metrics, plot, seeding

pytestmark = pytest.mark.filterwarnings("ignore:ROCK found")

# Three groups, whose centers lie elsewhere once the columns are swapped.
TRUTH = np.arange(60) % 3
CENTERS = np.array([[0.0, 20], [10, 50], [40, 10]])
ROWS = CENTERS[TRUTH] + np.random.default_rng(0).integers(0, 3, (60, 2))
FRAME = pd.DataFrame(ROWS, np.random.default_rng(0).permutation(60), ["lat", "lon"])
SOME = np.where(np.arange(60) < 6, TRUTH, -1)

CONTAINERS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "table": pa.table,
    "batch": pa.record_batch,
    "numbered": lambda columns: pd.DataFrame(columns).rename(columns={"lat": 7, "lon": 3}),
}
PER_ROW = {
    "sample_weight": np.ones(60),
    "size_weight": np.ones(60),
    "x_squared_norms": np.ones(60),
    "known_labels": SOME,
    "must_link_groups": SOME,
    "labels": TRUTH,
}

each_container = pytest.mark.parametrize("container", CONTAINERS)


def named(container, rows, order=("lat", "lon")):
    return CONTAINERS[container]({name: rows[:, int(name == "lon")] for name in order})


def swapped(container, rows):
    return named(container, rows, ("lon", "lat"))


def fit(name, X, **params):
    entry = BY_NAME[name]
    return entry.make(3, **params).fit(X, SOME if entry.needs_labels else None)


def takes(function, argument):
    return argument in inspect.signature(function).parameters


def methods_with_rows(model):
    found = inspect.getmembers(type(model), inspect.isfunction)
    return [getattr(model, key) for key, each in found if key[0] != "_" and takes(each, "X")]


@each_container
@every_estimator
def test_every_frame_fits_as_an_array_does_and_keeps_its_columns(entry, container):
    model = fit(entry.name, named(container, ROWS))
    assert_array_equal(entry.labels_of(model, ROWS), entry.labels_of(fit(entry.name, ROWS), ROWS))
    for method in methods_with_rows(model):
        if not method.__name__.startswith("fit"):
            answer = method(named(container, ROWS))
            if entry.finds_columns_by_name:
                assert_array_equal(method(swapped(container, ROWS)), answer)
                continue
            with pytest.raises(ValueError, match="same order"):
                method(swapped(container, ROWS))


def check_arguments_of_rows(function, **given):
    """Pass each such argument with the index of X and with another. Return how many there are."""
    arguments = [key for key in PER_ROW if takes(function, key)]
    for key in arguments:
        function(FRAME, **{**given, key: pd.Series(PER_ROW[key], FRAME.index)})
        with pytest.raises(ValueError, match=f"{key} has another index than X"):
            function(FRAME, **{**given, key: pd.Series(PER_ROW[key])})
    return len(arguments)


@every_estimator
def test_methods_check_the_index(entry):
    count = 0
    for method in methods_with_rows(fit(entry.name, FRAME)):
        needs_y = entry.needs_labels and takes(method, "known_labels")
        count += check_arguments_of_rows(method, **({"known_labels": SOME} if needs_y else {}))
    assert count or not entry.weights


@pytest.mark.parametrize("module", [metrics, plot, seeding])
def test_functions_check_the_index(module):
    functions = [getattr(module, name) for name in module.__all__]
    count = 0
    for function in functions:
        given = {"n_clusters": 3, "ax": Figure().add_subplot()}
        given |= {"must_link": [(0, 1)], "pairs_by": "position"}
        if takes(function, "X"):
            given = {key: value for key, value in given.items() if takes(function, key)}
            count += check_arguments_of_rows(function, **given)
    assert count >= 4


@pytest.mark.parametrize(
    "call",
    [
        lambda own, other: kmcore.choose_k(FRAME, [2, 3], sample_weight=other + 1),
        lambda own, other: kmcore.SeededKMeans().fit(FRAME, other),
        lambda own, other: kmcore.GaussianMixture().fit(FRAME, other.where(other > 0)),
        metrics.adjusted_rand_score,
        lambda own, other: constraints.violations(own, size_weight=other + 1),
        lambda own, other: constraints.violations(own, known_labels=other),
        lambda own, other: constraints.check(60, 3, known_labels=own, must_link_groups=other),
        lambda own, other: kmcore.ConstrainedKMeans(3).fit(
            ROWS, must_link=pd.concat([own, own], axis=1), must_link_weight=other
        ),
    ],
)
def test_other_arguments_check_the_index(call):
    with pytest.raises(ValueError, match="another index"):
        call(pd.Series(TRUTH, FRAME.index), pd.Series(TRUTH))


def test_the_first_advice_gives_the_right_score():
    right = metrics.silhouette_score(ROWS, TRUTH)
    for labels in pd.Series(TRUTH), pd.Series(TRUTH, FRAME.index).sort_values():
        with pytest.raises(ValueError, match="another index") as caught:
            metrics.silhouette_score(FRAME, labels)
        advice = re.search(r"labels\.\w+\(.*?\)", str(caught.value)).group()
        assert (
            metrics.silhouette_score(FRAME, eval(advice, {"X": FRAME, "labels": labels})) == right
        )


def centers_in(name, parameter, call=False, **params):
    def use(X, centers):
        given = (lambda *_, **__: centers) if call else centers
        return fit(name, X, **{parameter: given}, **params).labels_

    return pytest.param(use, id=f"{name}-{parameter}-{call}")


def marks(X, centers):
    ax = plot.clusters(X, TRUTH, centers, ax=Figure().add_subplot())
    return np.asarray(ax.collections[-1].get_offsets())


LLOYD_LIKE = ["KMeans", "MiniBatchKMeans", "SeededKMeans", "ConstrainedKMeans", "FuzzyCMeans"]


@each_container
@pytest.mark.parametrize(
    "use",
    [
        *(centers_in(name, "init") for name in [*LLOYD_LIKE, "KModes", "KPrototypes"]),
        *(centers_in(name, "init", call=True) for name in LLOYD_LIKE),
        centers_in("KMeans", "init", max_samples=30),
        centers_in("MiniBatchKMeans", "init", init_size=30),
        centers_in("ConstrainedKMeans", "fixed_centers"),
        centers_in("GaussianMixture", "means_init"),
        lambda X, centers: kmcore.assign(X, centers)[1],
        lambda X, centers: kmcore.KMeans.from_centers(centers).fit(X).labels_,
        metrics.centroid_index,
        marks,
    ],
)
def test_centers_are_matched_by_name(use, container):
    X, centers = named(container, ROWS), ROWS[:3]
    assert_array_equal(use(X, swapped(container, centers)), use(ROWS, centers))
    assert_array_equal(use(X, pd.DataFrame(centers)), use(ROWS, centers))
    with pytest.raises(ValueError, match=r"has the columns \['lat', 'height'\]"):
        use(X, pd.DataFrame(centers, columns=["lat", "height"]))


def test_settings_for_each_column_are_matched_by_name():
    mask = pd.Series({"lon": True, "lat": False})
    for model in (
        kmcore.KPrototypes(2).fit(FRAME, categorical=mask),
        fit("AutoClass", FRAME, categorical=mask),
    ):
        assert model.is_categorical_.tolist() == [False, True]
    bounds = pd.DataFrame([[0, 60], [0, 45]], ["lon", "lat"])
    assert kmcore.STING(5, bounds=bounds).fit(FRAME).bounds_.tolist() == [[0, 45], [0, 60]]
    assert kmcore.STING(grid_columns=pa.array(["lon"])).fit(FRAME).grid_columns_.tolist() == [1]
    precisions, params = np.tile([1, 1e-3], (3, 1)), {"covariance_type": "diag", "max_iter": 0}
    model = fit("GaussianMixture", FRAME, precisions_init=swapped("polars", precisions), **params)
    np.testing.assert_allclose(model.precisions_, precisions)


def test_bounds_for_each_cluster_are_matched_by_name():
    def sizes(bounds, known_labels=None, **params):
        model = BY_NAME["ConstrainedKMeans"].make(3, size_max=bounds, **params)
        labels = model.fit(ROWS, known_labels=known_labels).labels_
        assert_array_equal(np.bincount(model.predict_constrained(ROWS)), np.bincount(labels))
        return np.bincount(labels).tolist()

    classes, bounds = np.array(["a", "b", "c", ""])[SOME], [30, 10, 20]
    by_name = pd.Series(bounds, ["c", "a", "b"])
    assert sizes(pd.Series(bounds, [2, 0, 1])) == sizes(by_name, classes) == [10, 20, 30]
    assert sizes(by_name, fixed_centers=pd.DataFrame(CENTERS, ["a", "b", "c"])) == [10, 20, 30]
    assert sizes(by_name) == sizes(pd.Series(bounds), classes) == sizes(pa.array(bounds)) == bounds
    with pytest.raises(ValueError, match="size_max has the index"):
        sizes(pd.Series(bounds, ["other", "a", "b"]), classes)


def test_arrow_columns_of_every_type():
    table = pa.table(
        {
            "half": pa.array(np.array([1, 2], np.float16)),
            "flag": [True, False],
            "large": [2**60 + 1, 3],
            "coded": pa.array([4, 5]).dictionary_encode(),
            "money": pa.array([6, 7], pa.decimal128(5, 2)),
            "chunks": pa.chunked_array([[8], [9]], pa.uint8()),
        }
    )
    centers = kmcore.KMeans.from_centers(table).cluster_centers_
    assert centers.tolist() == [[1, 1, 2**60, 4, 6, 8], [2, 0, 3, 5, 7, 9]]
    assert fit("KMeans", named("table", ROWS.astype(np.float32))).cluster_centers_.dtype == "f4"
    for cells, message in ([1, None], r"NaN.*row 1.*'a'"), (["x", "y"], "Column 'a'.* text"):
        with pytest.raises(ValueError, match=message):
            kmcore.KMeans(1).fit(pa.table({"a": cells}))
    model = kmcore.KPrototypes(2).fit(table.append_column("text", [["x", None]]))
    assert np.flatnonzero(model.is_categorical_).tolist() == [1, 3, 6]


@pytest.mark.parametrize("name", ["KMeans", "KModes"])
def test_the_index_that_arrow_keeps_is_no_feature(name):
    assert fit(name, pa.Table.from_pandas(FRAME)).feature_names_in_.tolist() == ["lat", "lon"]


@pytest.mark.parametrize(
    "array", [pa.array, lambda cells: pa.chunked_array([cells[:2], cells[2:]])]
)
def test_arrow_arrays_as_labels_weights_and_pairs(array):
    X, big = [[0], [1], [8], [9]], 2**60 + 1
    model = kmcore.SeededKMeans().fit(X, array([big, None, None, big + 1]), array([1, 3, 1, 1]))
    assert model.classes_.tolist() == [big, big + 1]
    assert model.cluster_centers_.tolist() == [[0.75], [8.5]]
    broken = constraints.violations(model.labels_, must_link=array([[0, 1], [2, 3], [1, 2]]))
    assert broken.must_link.tolist() == [[1, 2]]


@pytest.mark.parametrize("name", ["KMeans", "KModes", "GaussianMixture"])
@pytest.mark.parametrize("index", ["id", ["id", "group"]])
def test_a_named_index_in_an_arrow_table_is_no_feature(name, index):
    frame = FRAME.assign(id=np.arange(60) * 1000, group=TRUTH)[
        ["lat", "lon", *np.atleast_1d(index)]
    ].set_index(index)
    table, model = pa.Table.from_pandas(frame), getattr(kmcore, name)(3, random_state=0)
    expected = model.fit_predict(frame)
    assert_array_equal(model.predict(table), expected)
    assert_array_equal(model.fit_predict(table), expected)
    assert model.feature_names_in_.tolist() == ["lat", "lon"]


def test_centers_in_a_list_of_series_are_matched_by_name():
    centers = [FRAME[group == TRUTH].mean()[["lon", "lat"]] for group in range(3)]
    assert_array_equal(kmcore.KMeans(3, init=centers).fit_predict(FRAME), TRUTH)
    assert_array_equal(kmcore.assign(FRAME, centers)[0], TRUTH)


@pytest.mark.parametrize("name", ["KMeans", "KMedoids", "GaussianMixture", "STING"])
def test_rows_in_a_list_of_series_must_be_in_order(name):
    model, rows = getattr(kmcore, name)(3).fit(FRAME), [row for _, row in FRAME.iterrows()]
    assert_array_equal(model.predict(rows), model.predict(FRAME))
    with pytest.raises(ValueError, match="Row 0 of X is a series with the index"):
        model.predict([rows[0][::-1]])
    with pytest.raises(ValueError, match="Row 60 of X is a series with the index"):
        model.fit([*rows, rows[0][::-1]])


def test_series_without_names_go_by_position():
    rows = [pd.Series(row, [at % 2, 1 - at % 2]) for at, row in enumerate(ROWS)]
    assert_array_equal(kmcore.KMeans(3, init=CENTERS).fit_predict(rows), TRUTH)


def test_labels_in_an_arrow_table_with_an_index():
    y = pa.Table.from_pandas(pd.DataFrame({"y": SOME}, FRAME.index))
    assert_array_equal(kmcore.SeededKMeans().fit_predict(FRAME, y), TRUTH)
