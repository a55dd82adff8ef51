"""GaussianMixture against scikit-learn's, against SciPy's densities, and against its promises."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score

from kmcore import ConvergenceWarning, GaussianMixture, NotFittedError
from kmcore._native import engine

pytestmark = pytest.mark.filterwarnings("ignore:.*did not converge")

KINDS = ["full", "tied", "diag", "spherical"]
INITS = ["auto", "kmeans", "k-means++", "random", "random_from_data"]
ARRAYS = ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]
every_kind = pytest.mark.parametrize("kind", KINDS)


def groups(n_rows=500, d=5, gap=2.0, seed=0):
    """Three correlated groups, which overlap unless the gap is large."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % 3
    shapes = np.eye(d) + rng.normal(size=(3, d, d)) / (2 * np.sqrt(d))
    noise = np.einsum("ij,ijk->ik", rng.normal(size=(n_rows, d)), shapes[labels])
    return noise + gap * rng.normal(size=(3, d))[labels]


def fixed_run(X, kind, **params):
    """Parameters that fix the initialization, and the number of iterations."""
    d = X.shape[1]
    matrix = 0.2 * np.eye(d) + 0.1 / np.add.outer(np.arange(1, d + 1), np.arange(d))
    precisions = {
        "full": np.array([matrix, 2 * matrix, matrix / 2]),
        "tied": matrix,
        "diag": np.outer([1, 2, 0.5], np.diag(matrix)),
        "spherical": np.array([0.3, 0.6, 0.15]),
    }
    given = {
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[:3],
        "precisions_init": precisions[kind],
    }
    return {"n_components": 3, "covariance_type": kind, "tol": 0, "max_iter": 8} | given | params


def assert_same_fit(ours, theirs, tolerance=1e-9):
    history = ["lower_bounds_"] if hasattr(theirs, "lower_bounds_") else []  # Not in 1.6.
    for name in [*ARRAYS, *history, "lower_bound_", "n_iter_", "converged_"]:
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), tolerance, tolerance, err_msg=name
        )


def matrices(model):
    k, d = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(model.covariances_, (k, d, d))
    return np.array([np.eye(d) * variances for variances in model.covariances_])


def log_terms(model, X):
    pairs = zip(model.means_, matrices(model), strict=True)
    return (
        np.log(model.weights_)
        + np.array([stats.multivariate_normal.logpdf(X, *p) for p in pairs]).T
    )


@every_kind
@pytest.mark.parametrize(("d", "gap"), [(1, 2), (5, 2), (8, 40), (19, 0.5), (70, 0.3)])
def test_the_same_initialization_gives_the_fit_of_scikit_learn(kind, d, gap):
    X, new = groups(900, d, gap), groups(70, d, gap)
    params = fixed_run(X, kind, tol=1e-4, max_iter=12, reg_covar=1e-3)
    ours, theirs = GaussianMixture(**params).fit(X), mixture.GaussianMixture(**params).fit(X)
    assert_same_fit(ours, theirs, 1e-7)
    assert_array_equal(ours.labels_, theirs.predict(X))
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), 1e-7, 1e-9)


def test_it_has_the_parameters_of_scikit_learn():
    assert mixture.GaussianMixture().get_params().keys() <= GaussianMixture().get_params().keys()
    assert next(iter(inspect.signature(GaussianMixture).parameters)) == "n_components"


@every_kind
def test_densities_are_scipys_and_follow_edited_attributes(kind):
    X = groups()
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    model.means_ += 1
    model.weights_ = model.weights_[::-1]
    rows = np.vstack((X, 30 * X))
    terms = log_terms(model, rows)
    assert_allclose(model.score_samples(rows), special.logsumexp(terms, axis=1), 1e-12)
    assert_allclose(model.predict_proba(rows), special.softmax(terms, axis=1), 1e-9, 1e-300)


def test_a_lower_triangular_factor_stands_for_the_same_model():
    X = groups()
    model = GaussianMixture(3, random_state=0).fit(X)
    scores = model.score_samples(X)
    model.precisions_cholesky_ = np.linalg.cholesky(model.precisions_)
    assert_allclose(model.score_samples(X), scores, 1e-12)


def test_logarithms_and_exponentials_are_accurate():
    rng = np.random.default_rng(0)
    values = np.concatenate((10 ** rng.uniform(-300, 300, 5000), rng.uniform(0.5, 2, 5000), [1]))
    assert_allclose(engine.logarithms(values), np.log(values), 5e-16)
    # The odds on the second of these components are exp(x - 1 / 2).
    given = {"weights_init": [0.5, 0.5], "means_init": [[0], [1]], "precisions_init": [1, 1]}
    x = np.arange(-700 * 16, 0)[:, None] / 16
    model = GaussianMixture(2, covariance_type="spherical", max_iter=0, **given).fit(x)
    near = x[-64:]
    assert_allclose(model.predict_proba(x)[:, 1:], special.expit(x - 0.5), 1e-10)
    assert_allclose(model.predict_proba(near)[:, 1:], special.expit(near - 0.5), 1e-14)


@every_kind
@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("n_labelled", [0, 30])
def test_without_regularization_the_likelihood_never_falls(kind, offset, n_labelled):
    X, weights = groups(gap=1) + offset, np.random.default_rng(0).random(500)
    known = np.where(np.arange(500) < n_labelled, np.arange(500) % 2, -1)
    model = GaussianMixture(
        4, covariance_type=kind, reg_covar=0, tol=0, max_iter=150, random_state=0
    )
    gains = np.diff(model.fit(X, sample_weight=weights, known_labels=known).lower_bounds_)
    assert len(gains) == 149
    assert gains.min() > -1e-13
    assert gains.sum() > 1e-3


@every_kind
def test_weights_act_like_repeated_rows(kind):
    X, counts = groups(), np.random.default_rng(0).integers(4, size=500)
    repeated = np.repeat(X, counts, axis=0)
    plain = GaussianMixture(**fixed_run(X, kind)).fit(repeated)
    for scale in (1e-200, 1e200, 1):
        model = GaussianMixture(**fixed_run(X, kind)).fit(X, sample_weight=scale * counts)
        assert_same_fit(model, plain)
    for method in ("score", "bic", "aic"):
        assert_allclose(
            getattr(model, method)(X, sample_weight=counts), getattr(plain, method)(repeated)
        )


@every_kind
@pytest.mark.parametrize("init", INITS)
def test_every_initialization_finds_the_blobs(blobs, kind, init):
    X, truth = blobs
    params = {"covariance_type": kind, "init_params": init, "n_init": 10, "random_state": 0}
    model = GaussianMixture(4, reg_covar=0, **params)
    if init == "random":  # It starts at a saddle: all components alike, but not equal.
        model.set_params(max_iter=0).fit(X)
        assert np.abs(model.means_ - X.mean(axis=0)).min() > 0
        assert np.abs(model.means_ - X.mean(axis=0)).max() < 1.5
        assert_allclose(model.weights_, 0.25, atol=0.04)
    else:
        assert adjusted_rand_score(model.set_params(reg_covar=1e-6).fit_predict(X), truth) == 1


def test_all_attributes_come_from_the_best_restart():
    X = groups()
    params = {"init_params": "random_from_data", "max_iter": 25, "random_state": 0}
    fits = [GaussianMixture(6, n_init=count, **params).fit(X) for count in range(1, 9)]
    bounds = [fit.lower_bound_ for fit in fits]
    assert bounds == sorted(bounds)
    winner = bounds.index(bounds[-1])
    assert 0 < winner < 7
    assert_same_fit(fits[-1], fits[winner], 0)
    assert_array_equal(fits[-1].labels_, fits[-1].predict(X))
    assert fits[-1].score(X) >= bounds[-1] == fits[-1].lower_bounds_[-1]


@every_kind
def test_warm_starts_continue_the_run(kind):
    X = groups()
    warm = GaussianMixture(**fixed_run(X, kind, max_iter=1, tol=1e-3, warm_start=True))
    whole = GaussianMixture(**fixed_run(X, kind, max_iter=100, tol=1e-3)).fit(X)
    steps = [(warm.fit(X).lower_bound_, warm.converged_) for _ in range(whole.n_iter_)]
    assert_allclose([bound for bound, _ in steps], whole.lower_bounds_, 1e-12)
    assert [converged for _, converged in steps] == [False] * (whole.n_iter_ - 1) + [True]
    with pytest.raises(ValueError, match=r"means_ has shape \(3, 5\)"):
        warm.set_params(n_components=4).fit(X)


@every_kind
def test_no_iterations_leave_the_initialization_and_each_given_part_replaces_its_own(kind):
    X = groups()
    params = fixed_run(X, kind, max_iter=0)
    common = {"covariance_type": kind, "init_params": "kmeans", "max_iter": 0, "random_state": 0}
    free = GaussianMixture(3, **common).fit(X)
    assert (free.n_iter_, free.lower_bound_, free.converged_) == (0, -np.inf, False)
    for part in ("weights", "means", "precisions"):
        model = GaussianMixture(3, **common, **{f"{part}_init": params[f"{part}_init"]}).fit(X)
        for name in ("weights", "means", "precisions"):
            expected = params[f"{name}_init"] if name == part else getattr(free, f"{name}_")
            assert_allclose(getattr(model, f"{name}_"), expected)
        assert_allclose(np.linalg.inv(matrices(model))[0, 0, 0], model.precisions_.flat[0])


def test_a_labelled_step_is_the_textbooks():
    X, known = groups(), np.where(np.arange(500) < 60, np.arange(500) // 20, -1)
    terms = log_terms(GaussianMixture(**fixed_run(X, "full", max_iter=0)).fit(X), X)
    terms[:60][known[:60, None] != np.arange(3)] = -np.inf
    shares = special.softmax(terms, axis=1)
    model = GaussianMixture(**fixed_run(X, "full", max_iter=1, reg_covar=0)).fit(
        X, known_labels=known
    )
    assert_allclose(model.lower_bound_, special.logsumexp(terms, axis=1).mean())
    assert_allclose(model.weights_, shares.mean(axis=0))
    assert_allclose(model.covariances_, [np.cov(X.T, aweights=s, ddof=0) for s in shares.T])
    assert_array_equal(model.labels_, np.where(known < 0, model.predict(X), known))
    assert (model.predict(X[:60]) != known[:60]).any()


@pytest.mark.parametrize("init", ["auto", "kmeans", "k-means++"])
def test_labels_name_their_components_and_the_others_are_found(blobs, init):
    X, truth = blobs
    names = np.array(["d", None, "a", None])[truth]
    known = np.where(np.arange(200) < 12, names, None)
    model = GaussianMixture(4, init_params=init, random_state=0).fit(X, known_labels=known)
    assert model.classes_.tolist() == ["a", "d"]
    assert_array_equal(model.predict_classes(X), names)
    assert adjusted_rand_score(model.labels_, truth) == 1
    numbers = np.where(pd.isna(known), -1, truth)
    assert_array_equal(
        model.fit_predict(X, known_labels=numbers)[truth % 2 == 0], truth[truth % 2 == 0]
    )


@every_kind
def test_samples_follow_the_model(kind):
    model = GaussianMixture(**fixed_run(groups(), kind, random_state=0)).fit(groups())
    rows, labels = model.sample(60_001)
    assert_array_equal(rows, model.sample(60_001)[0])
    assert_array_equal(labels, np.sort(labels))
    assert stats.chisquare(np.bincount(labels), 60_001 * model.weights_).pvalue > 1e-3
    for component, covariance in enumerate(matrices(model)):
        steps = rows[labels == component] - model.means_[component]
        white = np.linalg.solve(np.linalg.cholesky(covariance), steps.T)
        assert_allclose(np.cov(white), np.eye(5), atol=0.05)
        assert stats.kstest(white.ravel(), "norm").pvalue > 1e-3
    assert model.sample()[0].shape == (1, 5)


class TestHardCases:
    @every_kind
    @pytest.mark.parametrize(("dtype", "gap"), [(np.float32, 5000), (np.float64, 1e12)])
    def test_unit_variances_far_apart(self, kind, dtype, gap):
        X = np.random.default_rng(0).normal(size=(4000, 3))
        X = (X + gap * (np.arange(4000) % 2)[:, None]).astype(dtype)
        model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
        assert_allclose(matrices(model), [np.eye(3)] * 2, atol=0.1)
        assert {getattr(model, name).dtype for name in ARRAYS} == {np.dtype(dtype)}
        assert model.predict_proba(X).dtype == model.sample()[0].dtype == dtype
        assert_array_equal(model.predict(X.astype(np.float64)), model.labels_)

    @every_kind
    def test_an_initialization_far_from_the_rows_loses_no_digits(self, kind):
        X = groups()
        model = GaussianMixture(covariance_type=kind, max_iter=1)
        expected = model.fit(X).covariances_
        assert_allclose(model.set_params(means_init=[[1e100] * 5]).fit(X).covariances_, expected)

    @every_kind
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_a_fill_value_is_alone(self, blobs, kind, dtype):
        X, truth = np.vstack(([[1e30] * 3], blobs[0])).astype(dtype), blobs[1]
        model = GaussianMixture(5, covariance_type=kind, init_params="k-means++", random_state=0)
        assert adjusted_rand_score(model.fit_predict(X), [4, *truth]) == 1
        assert_allclose(model.means_[model.labels_[1]], X[1:][truth == truth[0]].mean(0), atol=1e-4)
        assert matrices(model).max() < 0.5

    @every_kind
    def test_any_scale_or_an_error_that_names_the_range(self, blobs, kind):
        X, truth = blobs
        model = GaussianMixture(4, covariance_type=kind, reg_covar=0, random_state=0)
        for scale in (1e-130, 1e130):
            assert adjusted_rand_score(model.fit_predict(X * scale), truth) == 1
        assert_allclose(model.fit(X * 1e-130).predict_proba(X * 1e130).sum(axis=1), 1)
        for rows in (X * 1e160, X * 1e-170, np.float32(X * 1e25)):
            with pytest.raises(ValueError, match="range"):
                model.fit(rows)

    @every_kind
    def test_too_few_distinct_rows(self, kind):
        X = np.tile([[0.1, 1], [2, 3], [7, 5]], (7, 1))
        model = GaussianMixture(5, covariance_type=kind, random_state=0)
        with pytest.warns(ConvergenceWarning, match="2 of the 5 components") as caught:
            model.fit(X)
        assert len(caught) == 1
        assert_array_equal(model.means_[model.labels_], X)
        with pytest.raises(ValueError, match=r"ill-defined.*reg_covar"):
            model.set_params(reg_covar=0).fit(X)

    def test_a_repeated_column_needs_regularization(self):
        X = groups()[:, [0, 1, 0]] * [1, 1, 3]
        assert np.isfinite(GaussianMixture(2, random_state=0).fit(X).lower_bound_)
        with pytest.raises(ValueError, match="component 0 is ill-defined"):
            GaussianMixture(2, reg_covar=0, random_state=0).fit(X)

    def test_a_row_without_weight_takes_no_component(self):
        model = GaussianMixture(2, random_state=0)
        model.fit([[0], [1], [10], [11], [500]], sample_weight=[1, 1, 1, 1, 0])
        assert_allclose(np.sort(model.means_.ravel()), [0.5, 10.5])

    def test_layouts_and_containers(self):
        X = np.round(groups() * 8)
        frozen = X.copy()
        frozen.flags.writeable = False
        expected = GaussianMixture(3, random_state=0).fit(X)
        others = X.tolist(), X.astype(np.int16), X.astype(">f8"), np.asfortranarray(X), frozen
        for rows in (*others, X[::-1].copy()[::-1], np.hstack((X, X))[:, :5], pd.DataFrame(X)):
            assert_same_fit(GaussianMixture(3, random_state=0).fit(rows), expected, 0)

    def test_a_job_beyond_memory_is_refused(self):
        with pytest.raises(MemoryError, match="components of 1000000 columns"):
            GaussianMixture(2).fit(np.zeros((2, 10**6), np.float32))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_components": 0}, "n_components must be"),
        ({"n_components": 501}, "n_samples=500 should be >= n_components=501"),
        ({"covariance_type": "round"}, "covariance_type must be"),
        ({"init_params": "k-means"}, "init_params must be"),
        ({"reg_covar": -1}, "reg_covar must be"),
        ({"n_init": "auto"}, "n_init must be"),
        ({"verbose_interval": 0}, "verbose_interval must be"),
        ({"weights_init": [0.5, 0.6]}, "adds up to 1.1"),
        ({"weights_init": [1.5, -0.5]}, r"negative at \[1\]"),
        ({"weights_init": "even"}, "array of real numbers"),
        ({"means_init": [[0, 0]]}, r"means_init has shape \(1, 2\)"),
        ({"means_init": [[0, 0], [0, np.nan]]}, "NaN.*row 1, column 1"),
        ({"precisions_init": np.eye(2)}, r"ask for \(2, 2, 2\)"),
        ({"precisions_init": [np.eye(2), [[1, 0.5], [0, 1]]]}, "symmetric"),
        ({"precisions_init": [np.eye(2), [[1, 2], [2, 1]]]}, r"\[1\] is not positive definite"),
        ({"precisions_init": [1, 0], "covariance_type": "spherical"}, "not positive definite"),
        ({"precisions_init": [1, np.inf], "covariance_type": "spherical"}, r"infinity at \[1\]"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**{"n_components": 2} | params).fit(groups(d=2))


def test_other_refusals():
    with pytest.raises(TypeError, match="sparse"):
        GaussianMixture().fit(sparse.csr_array(groups()))
    with pytest.raises(ValueError, match="3 classes, but n_components=2"):
        GaussianMixture(2).fit(groups(), known_labels=np.arange(500) % 3)
    with pytest.raises(NotFittedError):
        GaussianMixture().sample()


def test_warning_and_progress(capsys):
    X = groups()
    with pytest.warns(ConvergenceWarning, match="max_iter=8"):
        model = GaussianMixture(**fixed_run(X, "full", verbose=1, verbose_interval=2)).fit(X)
    assert f"lower_bound={model.lower_bound_:.3g}" in capsys.readouterr().err


def test_another_covariance_type_does_not_reread_the_fit(blobs):
    X = blobs[0]
    model = GaussianMixture(3, covariance_type="diag", random_state=0).fit(X)
    score = model.score(X)
    assert model.set_params(covariance_type="tied", warm_start=True).score(X) == score
    with pytest.raises(ValueError, match="warm_start cannot go on from 'diag'"):
        model.fit(X)
