"""FuzzyCMeans against the textbook's formulas, a general optimizer, and its promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score

from kmcore import ConvergenceWarning, FuzzyCMeans, KMeans


def rows(n_rows=300, d=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, d)) + 3 * rng.normal(size=(4, d))[np.arange(n_rows) % 4]
    return X * (rng.random(X.shape) < 0.8)


def sq_distances(X, centers):
    return np.square(X[:, None] - centers).sum(axis=2)


def log_memberships(X, centers, m):
    return special.log_softmax(-np.log(sq_distances(X, centers)) / (m - 1), axis=1)


@pytest.mark.parametrize("m", [1.001, 1.3, 2, 3.5, 60, 2000])
@pytest.mark.parametrize("d", [1, 11])
def test_a_step_is_the_textbooks(form, m, d):
    X, weights = rows(d=d), np.random.default_rng(1).random(300)
    # In plain arithmetic, every weight of the last center underflows at both ends of the m range.
    initial = np.vstack((X[:3] + np.array([[0.1], [0.2], [0.3]]), np.full(d, 500)))
    powers = special.softmax(m * log_memberships(X, initial, m) + np.log(weights)[:, None], axis=0)
    centers = powers.T @ X
    model = FuzzyCMeans(4, m=m, init=initial, max_iter=1)
    assert_allclose(model.fit(form(X), sample_weight=weights).cluster_centers_, centers, 1e-9, 1e-9)
    new = X + 0.01
    memberships = np.exp(log_memberships(new, model.cluster_centers_, m))
    assert_allclose(model.predict_proba(form(new)), memberships, 1e-8, 1e-300)
    objective = weights @ (memberships**m * sq_distances(new, model.cluster_centers_)).sum(axis=1)
    assert_allclose(model.score(form(new), sample_weight=weights), -objective, 1e-8)
    assert model.objective_ == -model.score(form(X), sample_weight=weights)
    assert_array_equal(model.memberships_, model.predict_proba(form(X)))
    assert_array_equal(model.labels_, model.predict(form(X)))
    assert_allclose(model.inertia_, weights @ sq_distances(X, model.cluster_centers_).min(axis=1))


def test_iris_reaches_the_minimum_that_a_general_optimizer_finds():
    X, classes = load_iris(return_X_y=True)
    initial = np.array([X[classes == each].mean(axis=0) for each in range(3)])
    # With the best memberships put in, the objective for m = 2 depends on the centers alone.
    best = optimize.minimize(
        lambda centers: (1 / (1 / sq_distances(X, centers.reshape(3, 4))).sum(axis=1)).sum(),
        initial.ravel(),
    )
    model = FuzzyCMeans(3, random_state=0).fit(X)
    assert model.converged_
    assert_allclose(model.objective_, best.fun, 1e-6)
    assert_allclose(
        np.sort(model.cluster_centers_, axis=0), np.sort(best.x.reshape(3, 4), 0), atol=3e-3
    )


@pytest.mark.parametrize("trust", [0.25, 1, 30])
def test_the_labelled_steps_are_those_of_pedrycz_and_waletzky(form, trust):
    X, known = rows(), np.where(np.arange(300) < 40, np.arange(300) % 2 * 2, -1)
    initial, hot = X[:4] + 0.1, known[:, None] == np.arange(4)
    factor = trust * (known >= 0)[:, None]

    def step(centers):
        u = (np.exp(log_memberships(X, centers, 2)) + factor * hot) / (1 + factor)
        return u, u**2 + factor * (u - hot) ** 2

    centers = np.array(
        [X[known == 0].mean(axis=0), initial[1], X[known == 2].mean(axis=0), initial[3]]
    )
    for _ in range(5):
        powers = step(centers)[1]
        centers = powers.T @ X / powers.sum(axis=0)[:, None]
    model = FuzzyCMeans(4, m=2, init=initial, max_iter=5, tol=0, label_weight=trust)
    model.fit(form(X), known_labels=known)
    memberships, powers = step(centers)
    assert_allclose(model.cluster_centers_, centers)
    assert_allclose(model.memberships_, memberships)
    assert_allclose(model.objective_, (powers * sq_distances(X, centers)).sum())
    assert_array_equal(model.labels_, memberships.argmax(axis=1))


def test_labels_name_their_clusters_and_the_others_are_found(blobs):
    X, truth = blobs
    names = np.array(["d", None, "a", None])[truth]
    known = np.where(np.arange(200) < 12, names, None)
    for params in ({}, {"m": 1.5}, {"m": 1.5, "label_weight": 0}):
        model = FuzzyCMeans(4, random_state=0, **params).fit(X, known_labels=known)
        assert_array_equal(model.predict_classes(X), names)
        assert adjusted_rand_score(model.labels_, truth) == 1


def test_near_one_it_is_k_means():
    X = rows()
    crisp = KMeans(4, init=X[:4], tol=0).fit(X)
    model = FuzzyCMeans(4, m=1 + 1e-9, init=X[:4], tol=0).fit(X)
    assert_allclose(model.cluster_centers_, crisp.cluster_centers_)
    assert_array_equal(model.memberships_, np.eye(4)[crisp.labels_])


@pytest.mark.parametrize("m", [1.5, 2])
def test_the_objective_never_rises_and_weights_act_like_repeats(m):
    X, counts = rows(), np.random.default_rng(0).integers(4, size=300)
    model = FuzzyCMeans(6, m=m, init=X[:6], tol=0)
    objectives = [model.set_params(max_iter=count).fit(X).objective_ for count in range(1, 20)]
    assert (np.diff(objectives) < 0).all()
    plain = FuzzyCMeans(6, m=m, init=X[:6]).fit(np.repeat(X, counts, axis=0))
    for scale in (1e-200, 1, 1e200):
        model = FuzzyCMeans(6, m=m, init=X[:6]).fit(X, sample_weight=scale * counts)
        assert_allclose(model.cluster_centers_, plain.cluster_centers_)
        assert_allclose(model.objective_, scale * plain.objective_)
        assert model.n_iter_ == plain.n_iter_ < 300


@pytest.mark.parametrize("init", ["k-means++", "random", "segment-mean", "segment-middle"])
def test_named_initializations_do_not_stick_to_rows(blobs, init):
    X, truth = blobs
    model = FuzzyCMeans(4, m=3, init=init, random_state=0).fit(X)
    assert not (model.memberships_ == 1).any()
    if init in ("k-means++", "random"):
        assert adjusted_rand_score(model.labels_, truth) == 1


def test_centers_that_run_together_cause_a_warning():
    X, digits = load_digits(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="ran together"):
        model = FuzzyCMeans(10, m=2, random_state=0).fit(X)
    assert_allclose(model.memberships_, 0.1, atol=1e-3)
    assert adjusted_rand_score(model.set_params(m=1.2).fit_predict(X), digits) > 0.5


def embeddings(d=384, k=8):
    rng, truth = np.random.default_rng(0), np.arange(600) % k
    X = rng.normal(size=(600, d)) + 0.6 * rng.normal(size=(k, d))[truth] + 1
    return X / np.linalg.norm(X, axis=1, keepdims=True), truth


def documents():
    rng, truth = np.random.default_rng(0), np.arange(600) % 4
    words = np.where(
        rng.random((600, 40)) < 0.5,
        100 * truth[:, None] + rng.integers(100, size=(600, 40)),
        rng.integers(3000, size=(600, 40)),
    )
    cells = np.arange(600).repeat(40), words.ravel()
    return sparse.csr_array((np.ones(words.size), cells)), truth


def two_families():
    """One axis holds most of the variance, and hides that m=2 is too large within each family."""
    rng, truth = np.random.default_rng(0), np.arange(600) % 6
    X = rng.normal(size=(600, 100)) + 0.6 * rng.normal(size=(6, 100))[truth]
    X[:, 0] += 40 * (truth % 2)
    return X, truth


class TestDefaultFuzzifier:
    @pytest.mark.parametrize(
        "make", [lambda: load_digits(return_X_y=True), embeddings, documents, two_families]
    )
    def test_it_keeps_centers_apart_in_many_columns(self, make):
        X, truth = make()
        model = FuzzyCMeans(truth.max() + 1, n_init=3, random_state=0).fit(X)
        assert 1 < model.m_ < 2
        assert adjusted_rand_score(model.labels_, truth) > 0.6
        assert model.memberships_.max(axis=1).mean() > 0.6
        again = FuzzyCMeans(truth.max() + 1, m=model.m_, n_init=3, random_state=0).fit(X)
        assert_array_equal(again.memberships_, model.predict_proba(X))

    def test_it_lies_halfway_to_the_stability_limit_in_any_units(self, form):
        X, _ = embeddings(60, 4)
        units = X - X.mean(axis=0)
        units /= np.linalg.norm(units, axis=1, keepdims=True)
        limit = 1 / (1 - 2 * np.linalg.eigvalsh(units.T @ units / len(X))[-1])
        m = FuzzyCMeans(4, random_state=0).fit(form(X)).m_
        assert m - 1 == pytest.approx((limit - 1) / 2, rel=0.1)
        for other in (X * 1e-6, X * 1e6, X + 100, np.column_stack((X, np.ones(600))), X.round(5)):
            assert FuzzyCMeans(4, random_state=0).fit(form(other)).m_ == m

    def test_it_is_two_where_two_works(self, blobs):
        assert FuzzyCMeans(4, random_state=0).fit(blobs[0]).m_ == 2
        assert FuzzyCMeans(3, random_state=0).fit(load_iris().data).m_ == 2

    def test_labels_guide_it(self):
        X, truth = embeddings()
        known = np.where(np.arange(600) < 24, truth, -1)
        model = FuzzyCMeans(8).fit(X, known_labels=known)
        assert_array_equal(model.predict_classes(X), truth)
        plain = model.predict_proba(X[:24])
        assert_allclose(model.memberships_[:24], (plain + np.eye(8)[truth[:24]]) / 2)
        fits = (model.set_params(m=1.1, tol=0, max_iter=count) for count in range(1, 6))
        assert (np.diff([fit.fit(X, known_labels=known).objective_ for fit in fits]) < 0).all()


def test_restarts_keep_the_best():
    X = rows()
    fits = [FuzzyCMeans(9, m=1.3, n_init=count, random_state=0).fit(X) for count in range(1, 7)]
    objectives = [fit.objective_ for fit in fits]
    assert objectives == sorted(objectives, reverse=True)
    assert objectives[0] > objectives[-1] == -fits[-1].score(X)


@pytest.mark.parametrize("m", [1.2, 2, 1e6])
def test_a_row_on_centers_belongs_to_those_alone(form, m):
    model = FuzzyCMeans(3, m=m, random_state=0).fit(rows(d=2))
    assert np.isfinite(model.cluster_centers_).all()
    model.cluster_centers_ = np.array([[1.0, 0], [5, 5], [1, 0]])
    assert model.predict_proba(form([[1, 0], [5, 5]])).tolist() == [[0.5, 0, 0.5], [0, 1, 0]]


class TestHardCases:
    def test_too_few_distinct_rows(self, form):
        X = np.tile([[0.1, 1], [2, 3], [7, 5]], (7, 1))
        with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)") as caught:
            model = FuzzyCMeans(5, tol=0, random_state=0).fit(form(X))
        assert (len(caught), model.n_iter_, model.inertia_, model.objective_) == (1, 1, 0, 0)

    def test_float32_far_from_the_origin(self):
        truth = np.arange(300) % 3
        noise = np.random.default_rng(0).normal(scale=0.0003, size=(300, 2))
        X = np.float32(noise + np.array([48.85, 2.35]) + 0.005 * truth[:, None])
        model = FuzzyCMeans(3, random_state=0).fit(X)
        assert adjusted_rand_score(model.labels_, truth) == 1
        assert model.cluster_centers_.dtype == model.memberships_.dtype == np.float32
        assert_array_equal(model.predict(X.astype(np.float64)), model.labels_)
        assert_array_equal(model.predict_proba(X), model.memberships_)

    def test_sparse_rows_with_a_large_column(self):
        X = np.column_stack((rows(), np.full(300, 1e9)))
        model = FuzzyCMeans(4, random_state=0).fit(X)
        assert_allclose(model.predict_proba(sparse.csr_array(X)), model.memberships_)

    def test_a_fill_value_is_alone(self, blobs):
        X, truth = np.vstack(([[1e30] * 3], blobs[0])), blobs[1]
        model = FuzzyCMeans(5, tol=0, random_state=0).fit(X)
        assert adjusted_rand_score(model.labels_, [4, *truth]) == 1
        center = model.cluster_centers_[model.labels_[1]]
        assert_allclose(center, X[1:][truth == truth[0]].mean(axis=0), atol=0.01)

    @pytest.mark.parametrize("scale", [1e-130, 1e130])
    def test_any_scale(self, blobs, scale):
        plain, scaled = (FuzzyCMeans(4, random_state=0).fit(blobs[0] * s) for s in (1, scale))
        assert_allclose(scaled.memberships_, plain.memberships_)

    @pytest.mark.parametrize("init", ["k-means++", [[5], [-900]]])
    def test_a_row_without_weight_takes_no_cluster(self, init):
        model = FuzzyCMeans(2, init=init, tol=1e-12, random_state=0)
        model.fit([[0], [1], [10], [11], [500]], sample_weight=[1, 1, 1, 1, 0])
        assert_allclose(np.sort(model.cluster_centers_.ravel()), [0.5, 10.5], atol=1e-3)

    def test_one_cluster_and_one_for_each_row(self):
        X = rows(20)
        assert_allclose(FuzzyCMeans(1).fit(X).cluster_centers_, [X.mean(axis=0)])
        assert FuzzyCMeans(20, random_state=0).fit(X).objective_ == 0

    def test_a_job_beyond_memory_is_refused(self):
        with pytest.raises(MemoryError, match="memberships"):
            FuzzyCMeans(10**6).fit(np.zeros((10**6, 1)))


@pytest.mark.parametrize(
    ("name", "value"), [("m", 1), ("m", 0.5), ("m", np.inf), ("label_weight", -1), ("tol", -1)]
)
def test_bad_parameters(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        FuzzyCMeans(**{name: value}).fit(rows())


def test_progress(capsys):
    FuzzyCMeans(4, verbose=1, random_state=0).fit(rows())
    assert "c-means" in capsys.readouterr().err


def test_cosine_follows_the_spherical_update():
    rng = np.random.default_rng(0)
    unit = rng.normal(size=(90, 4)) + 3 * np.eye(4)[np.arange(90) % 3]
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    centers, unit[5], weights, m = np.eye(4)[:3], 0, rng.random(90), 1.7
    X = unit * rng.lognormal(size=(90, 1))
    model = FuzzyCMeans(3, m=m, init=centers, max_iter=4, tol=0, metric="cosine")
    model.fit(X, sample_weight=weights)

    def memberships():
        return special.softmax(-np.log(1 - unit @ centers.T) / (m - 1), axis=1)

    for _ in range(4):
        centers = (weights[:, None] * memberships() ** m).T @ unit
        centers /= np.linalg.norm(centers, axis=1, keepdims=True)
    distances = 1 - unit @ centers.T
    assert_allclose(model.cluster_centers_, centers)
    assert_allclose(model.memberships_, memberships())
    assert_array_equal(model.predict_proba(X), model.memberships_)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.objective_, weights @ (memberships() ** m * distances).sum(axis=1))
    assert_allclose(model.score(X, sample_weight=weights), -model.objective_)
    assert_allclose(model.inertia_, weights @ distances.min(axis=1))


@pytest.mark.parametrize("make", [embeddings, documents])
def test_the_default_fuzzifier_keeps_directions_apart(make):
    X, truth = make()
    model = FuzzyCMeans(len(set(truth)), metric="cosine", random_state=0)
    crisp = KMeans(model.n_clusters, metric="cosine", random_state=0).fit_predict(X)
    score = adjusted_rand_score(model.fit_predict(X), truth)
    assert score > adjusted_rand_score(crisp, truth) - 0.05
    with pytest.warns(UserWarning, match="ran together"):
        model.set_params(m=5).fit(X)
