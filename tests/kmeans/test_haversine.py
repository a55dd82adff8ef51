"""k-means on latitudes and longitudes, against scikit-learn's distances and NumPy's angles."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

from kmcore import ConstrainedKMeans, KMeans, MiniBatchKMeans
from kmcore._haversine import places_of, unit_vectors

RNG = np.random.default_rng(0)
TRUTH = np.arange(150) % 3
# Towns on the date line, around the north pole, and in Kenya.
PLACES = np.radians(np.array([[-17, 180], [89, 0], [0, 37]])[TRUTH] + RNG.uniform(-1, 1, (150, 2)))
PLACES[TRUTH == 1, 1] = RNG.uniform(-np.pi, np.pi, 50)
PLACES[:, 1] = (PLACES[:, 1] + np.pi) % (2 * np.pi) - np.pi


def test_angles_come_back_from_unit_vectors():
    vectors = unit_vectors(RNG.uniform(-1, 1, (2000, 2)) * [np.pi / 2, np.pi])
    x, y, z = vectors.T
    expected = np.column_stack((np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)))
    np.testing.assert_allclose(places_of(vectors), expected, rtol=1e-15)
    assert places_of(np.array([[0.0, 0, -1]])).tolist() == [[-np.pi / 2, 0]]


@pytest.mark.parametrize("kind", [KMeans, ConstrainedKMeans])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_date_line_and_the_pole_are_no_seams(kind, dtype):
    rows, weights = PLACES.astype(dtype), 1.0 + np.arange(150) % 4
    model = kind(3, metric="haversine", random_state=0).fit(rows, sample_weight=weights)
    assert (model.labels_ == model.labels_[TRUTH]).all()
    sums = np.eye(3)[model.labels_].T * weights @ unit_vectors(rows)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    np.testing.assert_allclose(unit_vectors(model.cluster_centers_), sums, atol=1e-14)

    model = pickle.loads(pickle.dumps(model))
    angles = haversine_distances(rows.astype(float), model.cluster_centers_)
    np.testing.assert_allclose(model.transform(rows), angles, rtol=1e-10)
    np.testing.assert_allclose(model.search(rows, 2)[1], np.sort(angles)[:, :2], rtol=1e-10)
    assert (model.predict(rows) == model.labels_).all()
    inertia = weights @ (1 - np.cos(angles.min(axis=1)))
    assert (model.inertia_, -model.score(rows, None, weights)) == pytest.approx((inertia, inertia))
    assert model.n_features_in_ == 2


@pytest.mark.exhaustive
def test_files_and_dask_give_the_same_bits(tmp_path):
    array = pytest.importorskip("dask.array")
    np.save(tmp_path / "places.npy", PLACES)
    model = KMeans(3, metric="haversine", random_state=0)
    centers, labels = model.fit(PLACES).cluster_centers_, model.labels_
    mapped = np.load(tmp_path / "places.npy", mmap_mode="r")
    for rows, limit in (mapped, None), (mapped, "50MB"), (array.from_array(PLACES, (40, 1)), None):
        assert (model.set_params(memory_limit=limit).fit(rows).cluster_centers_ == centers).all()
        assert (np.asarray(model.labels_) == labels).all()
        assert (np.asarray(model.transform(rows)).argmin(axis=1) == labels).all()


def test_init_and_callback_deal_in_places():
    frame, seen = pd.DataFrame(PLACES, columns=["lat", "lon"]), []
    for init in frame[["lon", "lat"]][:3], lambda rows, k, random_state: rows[:k]:
        model = KMeans(3, metric="haversine", init=init, n_init=1, callback=seen.append).fit(frame)
        assert (model.labels_ == TRUTH).all()
        assert model.feature_names_in_.tolist() == ["lat", "lon"]
    np.testing.assert_allclose(seen[0].centers, PLACES[:3])
    assert (KMeans(3, metric="haversine", init=seen[0]).fit_predict(PLACES) == TRUTH).all()
    assert (KMeans.from_centers(PLACES[:3], metric="haversine").predict(PLACES) == TRUTH).all()


def test_constraints_on_the_globe():
    rows, radius = PLACES[TRUTH == 0], np.radians(0.9)
    depot = [[np.radians(-17.5), np.radians(180.5)]]
    model = ConstrainedKMeans(4, metric="haversine", random_state=0)
    model.set_params(size_max=14, max_radius=radius, fixed_centers=depot).fit(rows)
    assert model.cluster_centers_[:1].tolist() == depot
    angles = haversine_distances(rows, model.cluster_centers_)
    for labels in model.labels_, model.predict_constrained(rows):
        assert np.bincount(labels).max() <= 14
        assert angles[np.arange(50), labels].max() <= radius


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (KMeans(2), np.degrees(PLACES), "Convert degrees"),
        (KMeans(2), np.ones((9, 3)), "X has 3 columns"),
        (KMeans(2, init=[[0, 0], [50, 0]]), PLACES, "init has the latitude 50 at row 1"),
        (ConstrainedKMeans(2, learn_metric=True), PLACES, "learn_metric=True would distort"),
        (MiniBatchKMeans(2), PLACES, "KMeans, ConstrainedKMeans and KMedoids take this metric"),
    ],
)
def test_bad_input(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(metric="haversine").fit(rows)
