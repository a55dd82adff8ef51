"""KMeans in place of scikit-learn's, and inside scikit-learn's tools."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.cluster
import sklearn.exceptions
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_clusterer
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

import kmcore
from kmcore import KMeans


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_parameters_and_defaults_are_scikit_learn_s():
    ours = inspect.signature(KMeans).parameters
    for name, theirs in inspect.signature(sklearn.cluster.KMeans).parameters.items():
        assert ours[name].kind == theirs.kind
        assert ours[name].default == (
            "auto" if name in ("algorithm", "init", "tol") else theirs.default
        )
    assert is_clusterer(KMeans())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("params", [{"tol": 0}, {"tol": 0, "max_iter": 3}])
def test_same_results_from_the_same_initialization(form, weighted, params):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(500, 4)), form(rng.normal(size=(50, 4)))
    weights = rng.uniform(0.5, 2, 500) if weighted else None
    ours, theirs = (
        library.KMeans(7, init=X[:7], **params).fit(form(X), sample_weight=weights)
        for library in (kmcore, sklearn.cluster)
    )
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.converged_ == ("max_iter" not in params)
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.transform(new), theirs.transform(new), rtol=1e-10)
    new_weights = np.arange(50.0) if weighted else None
    expected = theirs.score(new, sample_weight=new_weights)
    assert ours.score(new, sample_weight=new_weights) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("tol", [1e-4, 1e-3, 1e-2, 1])
def test_tol_stops_where_scikit_learn_does(form, tol):
    X = 1000 * np.random.default_rng(0).normal(size=(2000, 3))
    ours, theirs = (
        library.KMeans(9, init=X[:9], tol=tol).fit(form(X)) for library in (kmcore, sklearn.cluster)
    )
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_)


def test_fit_predict_and_fit_transform_forward_the_weights(blobs):
    X, groups = blobs
    weights = (groups < 2).astype(float)
    fitted = KMeans(4, random_state=0).fit(X, sample_weight=weights)
    assert not np.array_equal(fitted.labels_, clone(fitted).fit_predict(X))
    assert_array_equal(clone(fitted).fit_predict(X, sample_weight=weights), fitted.labels_)
    assert_array_equal(clone(fitted).fit_predict(X, None, weights), fitted.labels_)
    assert_array_equal(clone(fitted).fit_transform(X, None, weights), fitted.transform(X))


@pytest.mark.parametrize("make", [int, np.int32, np.random.RandomState, np.random.default_rng])
def test_kinds_of_random_state(blobs, make):
    first, again, other = (
        KMeans(12, random_state=make(seed)).fit(blobs[0]).cluster_centers_ for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_random_state_none_follows_the_global_seed(blobs):
    state = np.random.get_state()
    results = []
    for _ in range(2):
        np.random.seed(5)
        results.append([KMeans(12).fit(blobs[0]).cluster_centers_ for _ in range(2)])
    np.random.set_state(state)
    assert_array_equal(results[0], results[1])
    assert not np.array_equal(*results[0])


@pytest.mark.parametrize(("n_init", "n_calls"), [("auto", 10), (3, 3)])
def test_callable_init_and_the_best_of_the_restarts(form, blobs, n_init, n_calls):
    X, initializations = form(blobs[0]), []

    def init(rows, n_clusters, random_state):
        assert rows.shape == X.shape
        chosen = rows[random_state.permutation(rows.shape[0])[:n_clusters]]
        initializations.append(chosen)
        assert random_state.randint(1) == 0  # Only a RandomState has this method.
        return chosen

    model = KMeans(9, init=init, n_init=n_init, random_state=0).fit(X)
    inertias = [KMeans(9, init=initial).fit(X).inertia_ for initial in initializations]
    assert len(set(inertias)) == len(initializations) == n_calls
    assert model.inertia_ == min(inertias)


@pytest.mark.parametrize(("init", "n_init"), [("random", 10), ("k-means++", 1)])
def test_automatic_n_init(blobs, init, n_init):
    def inertias(n_init):
        models = (KMeans(12, init=init, n_init=n_init, random_state=seed) for seed in range(8))
        return [model.fit(blobs[0]).inertia_ for model in models]

    assert inertias("auto") == inertias(n_init)
    assert sum(inertias(10)) < sum(inertias(1))


@pytest.mark.parametrize("verbose", [1, 2, True])
def test_verbose_shows_a_bar_and_changes_nothing(blobs, capsys, verbose):
    quiet = KMeans(9, random_state=0).fit(blobs[0])
    assert capsys.readouterr() == ("", "")
    loud = KMeans(9, random_state=0, verbose=verbose).fit(blobs[0])
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "100%|" in printed.err
    assert_array_equal(loud.cluster_centers_, quiet.cluster_centers_)


@pytest.mark.parametrize("method", ["predict", "transform", "score", "get_feature_names_out"])
def test_use_before_fit(method):
    with pytest.raises(sklearn.exceptions.NotFittedError, match="KMeans is not fitted"):
        getattr(KMeans(), method)([[0.0]])


def test_the_warning_is_scikit_learn_s_and_points_at_the_caller():
    with pytest.warns(sklearn.exceptions.ConvergenceWarning) as caught:
        KMeans(2).fit_predict(np.ones((4, 1)))
    assert [warning.filename for warning in caught] == [__file__]


def test_repr_shows_changed_parameters_on_one_line():
    assert repr(KMeans()) == "KMeans()"
    assert repr(KMeans(3, tol=0.0)) == repr(sklearn.cluster.KMeans(3, tol=0.0))
    assert repr(KMeans(init=np.zeros((8, 99)))).count("0.") == 4
    assert "\n" not in repr(KMeans(init=np.zeros((8, 99))))


def test_an_unknown_parameter_changes_nothing():
    model = KMeans(3)
    with pytest.raises(ValueError, match=r"Invalid parameter 'k' .* n_clusters"):
        model.set_params(n_clusters=5, k=5)
    assert model.n_clusters == 3


def test_a_refit_drops_stale_names(blobs):
    model = KMeans(4).fit(pd.DataFrame(blobs[0], columns=list("abc")))
    assert model.feature_names_in_.tolist() == list("abc")
    model.fit(blobs[0][:, :2])
    assert not hasattr(model, "feature_names_in_")
    assert model.n_features_in_ == 2


def test_pipeline(blobs):
    X, weights = blobs[0], np.arange(200.0)
    pipeline = make_pipeline(StandardScaler(), KMeans(6, random_state=0))
    labels = pipeline.fit_predict(X, kmeans__sample_weight=weights)
    alone = KMeans(6, random_state=0).fit(StandardScaler().fit_transform(X), sample_weight=weights)
    assert_array_equal(labels, alone.labels_)
    assert_array_equal(pipeline.predict(X), alone.labels_)
    assert "KMeans" in estimator_html_repr(pipeline)
    assert "n_clusters=6" in repr(pipeline)


@pytest.mark.parametrize(
    ("container", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)]
)
def test_set_output_survives_cloning_inside_a_composite(blobs, container, kind):
    frame = kind(dict(zip("abc", blobs[0].T, strict=True)))
    composite = ColumnTransformer([("near", KMeans(2, random_state=0), ["a", "b"])])
    output = clone(composite.set_output(transform=container)).fit_transform(frame)
    assert isinstance(output, kind)
    assert list(output.columns) == ["near__kmeans0", "near__kmeans1"]
    assert_array_equal(output.to_numpy(), KMeans(2, random_state=0).fit_transform(blobs[0][:, :2]))


def test_set_output_overrides_the_global_setting(blobs):
    with sklearn.config_context(transform_output="pandas"):
        model = KMeans(2).set_output(transform="default").set_output(transform=None)
        assert type(model.fit_transform(blobs[0])) is np.ndarray
    with pytest.raises(ValueError, match="transform must be one of"):
        model.set_output(transform="arrow")


@pytest.mark.usefixtures("routing")
def test_grid_search_in_two_processes_routes_weights(blobs):
    X, weights = blobs[0], np.arange(200.0)
    model = KMeans(random_state=0).set_fit_request(sample_weight=True)
    model.set_score_request(sample_weight="test_weight")
    search = GridSearchCV(model, {"n_clusters": [2, 4]}, cv=KFold(2), n_jobs=2)
    search.fit(X, sample_weight=weights, test_weight=weights[::-1])

    assert search.best_params_ == {"n_clusters": 4}
    by_hand = KMeans(4, random_state=0).fit(X[100:], sample_weight=weights[100:])
    expected = by_hand.score(X[:100], sample_weight=weights[::-1][:100])
    assert search.cv_results_["split0_test_score"][1] == expected


@pytest.mark.usefixtures("routing")
def test_routing_in_a_pipeline(blobs):
    X, weights = blobs[0], np.arange(200.0)
    model = KMeans(4, random_state=0)
    with pytest.raises(sklearn.exceptions.UnsetMetadataPassedError):
        make_pipeline(model).fit(X, sample_weight=weights)

    ignoring = clone(model.set_fit_request(sample_weight=False))
    model.set_fit_request(sample_weight=True)
    scaler = StandardScaler(with_mean=False, with_std=False).set_fit_request(sample_weight=True)
    for step, used in (model, weights), (ignoring, None):
        make_pipeline(scaler, step).fit_predict(X, sample_weight=weights)
        assert step.inertia_ == KMeans(4, random_state=0).fit(X, sample_weight=used).inertia_


def test_wrong_requests():
    with pytest.raises(RuntimeError, match="enable_metadata_routing=True"):
        KMeans().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(TypeError, match="no argument 'weights'"):
            KMeans().set_fit_request(weights=True)
        with pytest.raises(ValueError, match="True, False, None or"):
            KMeans().set_score_request(sample_weight="not a name")
