"""`search`, the prepared centers behind it, and the k-d tree over many centers."""

import copy
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import adversary
import kmcore
from kmcore._native import engine


def ranked(X, centers, count):
    """Rank all centers by the reference formula, written in NumPy."""
    lanes = np.zeros((8, len(X), len(centers)))
    for j, (ours, theirs) in enumerate(zip(X.T, centers.T, strict=True)):
        lanes[j % 8] += (ours[:, None].astype(float) - theirs) ** 2
    four = lanes[:4] + lanes[4:]
    sq_distances = (four[0] + four[2]) + (four[1] + four[3])
    labels = sq_distances.argsort(axis=1, kind="stable")[:, :count]
    return labels, np.take_along_axis(sq_distances, labels, axis=1)


def assert_found(found, expected):
    assert_array_equal(found[0], expected[0])
    assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize("kind", adversary.KINDS)
@pytest.mark.parametrize(
    ("k", "d", "row_type", "center_type"),
    [(4500, 5, np.float64, np.float32), (700, 100, np.float32, np.float64)],
)
def test_search_has_the_bits_of_brute_force(kind, k, d, row_type, center_type):
    points = adversary.make(kind, 0, k + 9, d, np.float64)
    X, centers = points[k - 2 :].astype(row_type), points[:k].astype(center_type)
    labels, sq_distances = ranked(X, centers, k)
    model = kmcore.KMeans.from_centers(centers, n_threads=3)
    for isa in engine.instruction_sets():
        for name in "", "codes":
            with adversary.forced(isa, name):
                for count in 1, 7, 150:
                    expected = labels[:, :count], sq_distances[:, :count]
                    assert_found(model.search(X, count), expected)
                assert_array_equal(model.predict(X[:1]), labels[:1, 0])
                assert_found(model.search(X[-1:], 7), (labels[-1:, :7], sq_distances[-1:, :7]))
    assert_found(model.search(X, k), (labels, sq_distances))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_search_where_quantization_leaves_many_candidates(scale):
    points = np.random.default_rng(4).normal(size=(1230, 200))
    points[:, 0] *= 30  # This column makes the steps coarse for all the others.
    points = (scale * points).astype(np.float32)
    X, centers = points[:30], points[30:]
    centers[:100] = centers[-100:]
    labels, sq_distances = ranked(X, centers, 40)
    for isa in engine.instruction_sets():
        with adversary.forced(isa, "codes"):
            for count in 2, 40:
                found = kmcore.assign(X, centers, n_nearest=count)
                assert_found(found, (labels[:, :count], sq_distances[:, :count]))


def test_rows_and_centers_of_very_different_sizes():
    rng = np.random.default_rng(0)
    X, centers = rng.normal(size=(40, 20)).astype(np.float32), rng.normal(size=(300, 20))
    for scale in 1e-100, 1e-30, 1e30, 1e100:
        model = kmcore.KMeans.from_centers(centers * scale)
        assert_found(model.search(X, 3), ranked(X, centers * scale, 3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_one_model_takes_rows_of_every_form(metric):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(150, 30)) * (rng.random((150, 30)) < 0.3)
    X[3] = 0
    centers = rng.normal(size=(2500, 30)).astype(np.float32)
    model = kmcore.KMeans.from_centers(centers, metric=metric)
    for rows in X, X.astype(np.float32), sparse.csr_array(X), X.astype(np.float16), X:
        with adversary.forced(name="reference"):
            expected = kmcore.assign(rows, model.cluster_centers_, metric=metric, n_nearest=4)
        assert_found(model.search(rows, 4), expected)
        assert_array_equal(model.predict(rows), expected[0][:, 0])


ROWS = np.random.default_rng(2).normal(size=(200, 8))


def warm(model):
    for _ in range(3):
        model.predict(ROWS[:5])
    return model


def new_model(kind=kmcore.KMeans):
    return kind.from_centers(ROWS[100:])


class Mixin:
    pass


class Mixed(Mixin, kmcore.KMeans):
    pass


# What a user keeps of a model, and how that later gives an array to edit.
ROUTES = {
    "attribute": (lambda model: model, lambda kept: kept.cluster_centers_),
    "vars": (lambda model: model, lambda kept: vars(kept)["cluster_centers_"]),
    "kept array": (lambda model: model.cluster_centers_, np.asarray),
    "kept view": (lambda model: model.cluster_centers_[:50], np.asarray),
    "kept buffer": (lambda model: model.cluster_centers_.data, np.asarray),
    "kept vars": (vars, lambda kept: kept["cluster_centers_"]),
    "weak reference": (lambda model: weakref.ref(model.cluster_centers_), lambda kept: kept()),
    "shallow copy": (copy.copy, lambda kept: kept.cluster_centers_),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", [kmcore.KMeans, Mixed])
def test_an_edit_in_place_is_noticed(route, kind):
    model, (keep, reach) = new_model(kind), ROUTES[route]
    kept = keep(warm(model))
    for label in 7, 3:
        warm(model)
        reach(kept)[label] = ROWS[0]
        assert model.predict(ROWS[:5])[0] == label


def test_other_changes_are_noticed():
    model, whole = new_model(), ROWS.copy()
    warm(model).cluster_centers_ = whole[50:]
    warm(model)
    whole[60] = ROWS[0]
    assert model.predict(ROWS[:5])[0] == 10
    warm(model).set_params(metric="cosine")
    expected = kmcore.assign(ROWS, whole[50:], metric="cosine", n_nearest=2)
    assert_found(model.search(ROWS, 2), expected)
    warm(model).cluster_centers_[0, 0] = np.nan
    with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
        model.predict(ROWS[:5])
    model = warm(new_model()).fit(ROWS)
    assert_array_equal(model.predict(ROWS[:50]), model.labels_[:50])


@pytest.mark.parametrize(
    "make",
    [
        new_model,
        lambda: kmcore.KMeans(5, random_state=0).fit(ROWS),
        lambda: kmcore.MiniBatchKMeans(5, random_state=0).fit(ROWS),
        lambda: kmcore.CoarseQuantizer(5, random_state=0).fit(ROWS),
        lambda: pickle.loads(pickle.dumps(new_model(), 4)),
        lambda: pickle.loads(pickle.dumps(new_model(), 5)),
    ],
)
def test_untouched_centers_are_neither_compared_nor_packed_again(make):
    model = warm(make())
    with mock.patch.multiple(engine, same_bytes=None, PackedCenters=None, Assigner=None):
        model.predict(ROWS[:5]), model.search(ROWS, 3)


@pytest.mark.parametrize(
    "model",
    [
        kmcore.KMeans(9),
        kmcore.KMeans(9, metric="cosine"),
        kmcore.BisectingKMeans(9),
        kmcore.BisectingKMeans(9, polish=True),
        kmcore.CoarseQuantizer(9, metric="inner_product"),
        kmcore.SeededKMeans(9, learn_metric=True),
        kmcore.FuzzyCMeans(9),
        kmcore.SelfOrganizingMap((3, 3)),
    ],
    ids=repr,
)
def test_a_small_repeated_query_answers_as_a_first_one(model):
    rows = ROWS * np.arange(1, ROWS.shape[1] + 1)
    model.set_params(random_state=0).fit(rows, np.arange(len(rows)) % 3)
    expected = copy.deepcopy(model).predict(rows), copy.deepcopy(model).search(rows, 3)
    for _ in range(4):
        assert_array_equal(model.predict(rows), expected[0])
        assert_found(model.search(rows, 3), expected[1])


def test_a_small_repeated_query_is_checked_as_a_first_one():
    model = warm(new_model())
    for rows, message in [(ROWS[:, 1:], "features"), (ROWS[:0], "0"), (ROWS * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=message):
            model.predict(rows)
    with pytest.raises(ValueError, match="n_nearest"):
        model.search(ROWS[:5], len(ROWS))
    model.n_threads = 0
    with pytest.raises(ValueError, match="n_threads"):
        model.predict(ROWS[:5])


def test_a_small_query_of_a_mapped_file_is_guarded(tmp_path):
    model = warm(new_model())
    np.save(tmp_path / "rows.npy", ROWS[:5])
    rows = np.asarray(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    with mock.patch.object(engine, "MappingGuard", wraps=engine.MappingGuard) as guard:
        model.predict(rows), model.search(rows, 2)
    assert guard.call_count == 2


def test_the_cache_is_no_part_of_the_state():
    model = new_model()
    names, stored = set(vars(model)), pickle.dumps(model)
    assert set(vars(warm(model))) == names
    assert pickle.dumps(model) == stored
    assert not hasattr(copy.copy(model), "_cache_entry")


def test_threads_share_a_model():
    model, expected = new_model(), ranked(ROWS, ROWS[100:], 5)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: model.search(ROWS, 5), range(40)):
            assert_found(found, expected)


@pytest.mark.parametrize("kind", adversary.KINDS)
def test_the_tree_finds_the_nearest_center(kind):
    for d in 1, 2, 3, 8:
        points = adversary.make(kind, d, 600, d, np.float64)
        X, centers = points[450:], points[:500]
        with adversary.forced(name="tree"):
            labels, _ = kmcore.assign(X, centers)
        assert_array_equal(labels, ranked(X, centers, 1)[0][:, 0])


def test_the_tree_is_chosen_only_where_it_prunes():
    rng = np.random.default_rng(3)
    X, angles = rng.normal(size=(6000, 2)), rng.uniform(0, 2 * np.pi, 5000)
    ring = 1e3 * np.column_stack([np.cos(angles), np.sin(angles)])
    for centers, prunes in (rng.normal(size=(5000, 2)), True), (ring, False):
        assigner = engine.Assigner(engine.Rows(X), "auto", 1, 1)
        assigner.assign(centers)
        work = assigner.work
        assert (work["floats"] + work["quantized"] == 0) == prunes


@pytest.mark.parametrize("metric", ["manhattan", "precomputed"])
def test_medoids_search(metric):
    distances = cdist(ROWS, ROWS, "cityblock")
    X = distances if metric == "precomputed" else ROWS
    model = kmcore.KMedoids(6, metric=metric, random_state=0).fit(X)
    expected = distances[:, model.medoid_indices_]
    with mock.patch("kmcore._distances._RANKED_AT_ONCE", 400):
        labels, found = model.search(X, 3)
    assert_array_equal(labels, expected.argsort(axis=1)[:, :3])
    assert_allclose(found, np.sort(expected, axis=1)[:, :3])
    with pytest.raises(ValueError, match="exceeds the 6 medoids"):
        model.search(X, 7)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_medoids_answer_a_small_array_as_they_do_other_rows(metric, dtype):
    rows = (2 * ROWS).round().astype(dtype)
    model = kmcore.KMedoids(6, metric=metric, random_state=0).fit(rows)
    assert_found(model.search(rows, 4), model.search(np.asfortranarray(rows), 4))
    assert_array_equal(model.predict(rows), model.labels_)
    model.cluster_centers_[0, 0] = np.nan
    with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
        model.predict(rows)
