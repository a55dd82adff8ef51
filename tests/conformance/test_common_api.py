"""Every estimator has a rule for each parameter, and the attributes and methods that all share."""

import importlib
import inspect
import pickle
import traceback
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kmcore
from conformance.estimators import BY_NAME
from kmcore._estimator._params import rules_of
from kmcore._parameters import DEFERRED
from kmcore._threads import thread_limit, threads_or_jobs
from kmcore.metrics import adjusted_rand_score

TRUTH = np.arange(90) % 3
X = 10.0 * TRUTH[:, None] + np.random.default_rng(0).integers(0, 3, (90, 2))
NOISE = np.random.default_rng(0).normal(size=(300, 2))
ESTIMATORS = [name for name in kmcore.__all__ if hasattr(getattr(kmcore, name), "fit_predict")]
PACKAGES = ["", ".constraints", ".grid", ".metrics", ".selection"]

LLOYD_LIKE = ["KMeans", "SeededKMeans", "ConstrainedKMeans", "MiniBatchKMeans", "BisectingKMeans"]
# The attribute that each optimizer's objective equals, and its sign.
OBJECTIVES = {
    **dict.fromkeys([*LLOYD_LIKE, "KMedoids"], ("inertia_", 1)),
    **dict.fromkeys(["KModes", "KPrototypes"], ("cost_", 1)),
    "GaussianMixture": ("lower_bound_", -1),
    "AutoClass": ("score_", -1),
}

each_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def fit(model, **params):
    wishes = {"n_clusters": 3, "n_components": 3, "n_members": 3, "random_state": 0}
    wishes["shape"] = 1, 3
    model.set_params(**{key: wishes[key] for key in model.get_params() if key in wishes} | params)
    return model.fit(X, TRUTH if model.__sklearn_tags__().target_tags.required else None)


def fit_quietly(model, **params):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kmcore.ConvergenceWarning)
        return fit(model, **params)


@each_estimator
def test_every_parameter_has_a_rule_that_the_fit_applies(name):
    kind = getattr(kmcore, name)
    rules = rules_of(kind.__mro__)
    assert rules.keys() == kind().get_params().keys()
    for parameter, (rule, default) in rules.items():
        assert rule.check(parameter, default) == default  # A fit does not check the defaults.
        # No parameter takes this, so even a check that waits for the data must refuse it.
        with pytest.raises((TypeError, ValueError), match=parameter) as caught:
            fit(kind(), **{parameter: object()})
        assert rule is DEFERRED or caught.type is kmcore.ParameterError


@each_estimator
def test_numpy_scalars_act_as_plain_values_and_stay_as_given(name):
    expected = fit_quietly(getattr(kmcore, name)())
    given = {
        key: np.min_scalar_type(value).type(value) if type(value) is int else np.array(value)[()]
        for key, value in expected.get_params().items()
        if type(value) in (bool, int, float, str)
    }
    model = fit_quietly(getattr(kmcore, name)(), **given)
    assert_array_equal(BY_NAME[name].labels_of(model, X), BY_NAME[name].labels_of(expected, X))
    assert all(getattr(model, key) is value for key, value in given.items())


@each_estimator
def test_common_attributes(name):
    model = getattr(kmcore, name)()
    assert not any(hasattr(model, key) for key in ("n_clusters_", "objective_", "cluster_centers_"))
    fit_quietly(model)
    assert model.n_clusters_ == BY_NAME[name].labels_of(model, X).max() + 1
    if name in OBJECTIVES:
        attribute, sign = OBJECTIVES[name]
        assert model.objective_ == sign * getattr(model, attribute)
        assert model.objective_ < fit(type(model)(), **one_cluster(model)).objective_
        assert model.cluster_centers_.shape == (3, 2)
    for method in "score", "partial_fit":
        assert hasattr(model, f"set_{method}_request") == hasattr(model, method)
    assert hasattr(model, "gamma_") == (name == "KPrototypes")


@pytest.mark.parametrize("name", [n for n in ESTIMATORS if hasattr(getattr(kmcore, n), "search")])
def test_search_ranks_the_centers_and_begins_with_the_predicted_one(name):
    model = fit_quietly(getattr(kmcore, name)())
    labels, distances = model.search(X, n_nearest=3)
    assert (labels.dtype, distances.dtype) == (np.int32, np.float64)
    assert_array_equal(labels[:, 0], model.predict(X))
    assert (np.sort(labels) == [0, 1, 2]).all()
    assert (np.diff(distances) >= 0).all()
    assert_array_equal(model.search(X), (labels[:, :1], distances[:, :1]))
    for count in 0, 4:
        with pytest.raises(ValueError, match="n_nearest"):
            model.search(X, count)
    with pytest.raises(kmcore.NotFittedError):
        type(model)().search(X)


def one_cluster(model):
    return {"n_components" if hasattr(model, "n_components") else "n_clusters": 1}


@each_estimator
def test_a_subclass_may_assign_any_fitted_property(name):
    model = fit_quietly(type("Mine", (getattr(kmcore, name),), {})())
    members = inspect.getmembers(type(model), lambda member: isinstance(member, property))
    keys = [key for key, _ in members if key.endswith("_") and key[0] != "_"]
    assert "n_clusters_" in keys
    for key in keys:
        setattr(model, key, "mine")
        assert getattr(model, key) == "mine"


def test_the_centers_of_a_mixed_table_are_means_and_commonest_categories():
    rows = [["cat", 3.5 + i / 10, None] for i in range(12)] + [
        ["dog", 20 + i, None] for i in range(8)
    ]
    model = kmcore.AutoClass(2, categorical=[0, 2], random_state=0).fit(rows)
    (cat,), (dog,) = model.means_
    assert model.cluster_centers_.tolist() == [["cat", cat, None], ["dog", dog, None]]


@pytest.mark.parametrize(
    ("name", "parameter", "value", "setting"),
    [
        ("KMedoids", "max_samples", 30, {"method": "clara"}),
        ("KMedoids", "n_draws", 2, {"method": "clara"}),
        ("STIRR", "p", 2, {"combiner": "p-norm"}),
        ("DBSCAN", "p", 1, {"metric": "minkowski"}),
        ("AutoClass", "max_clusters", 4, {"n_clusters": "auto"}),
        ("KMeans", "n_local_trials", 2, {"init": "k-means++"}),
    ],
)
def test_a_parameter_that_cannot_act_warns(name, parameter, value, setting):
    kind, base = getattr(kmcore, name), {"init": "random"} if name == "KMeans" else {}
    with pytest.warns(UserWarning, match=f"{parameter}={value} has no effect without") as caught:
        model = fit(kind(**base), **{parameter: value})
    assert caught[0].filename == __file__
    assert_array_equal(model.labels_, fit(kind(**base)).labels_)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit_quietly(kind(), **{parameter: value}, **setting)


@pytest.mark.parametrize("name", ["KModes", "KPrototypes"])
def test_n_jobs_limits_the_threads(name, monkeypatch):
    module, seen = inspect.getmodule(kmcore.KModes._assign), []
    pack = module.pack
    monkeypatch.setattr(module, "pack", lambda *given: seen.append(given[-1]) or pack(*given))
    fit(getattr(kmcore, name)(n_jobs=7)).predict(X)
    assert seen == [7]


def test_n_jobs_counts_as_in_joblib():
    most = thread_limit(None)
    limits = [threads_or_jobs(None, jobs) for jobs in (None, -1, -2, -9999, 3)]
    assert limits == [most, most, max(1, most - 1), 1, 3]
    assert threads_or_jobs(2, 5) == 2


def test_categorical_in_the_constructor_or_in_fit():
    model = kmcore.KPrototypes(3, categorical=[1])
    assert model.fit(X).is_categorical_.tolist() == [False, True]
    assert model.fit(X, categorical=[0]).is_categorical_.tolist() == [True, False]


@pytest.mark.parametrize("estimator", [None, "segment-mean", kmcore.KMedoids()])
def test_an_ensemble_under_the_cosine_goes_by_direction(estimator):
    rng = np.random.default_rng(0)
    rows = (np.eye(3)[TRUTH] + rng.normal(0, 0.05, (90, 3))) * 10 ** rng.uniform(-3, 3, (90, 1))
    rows = np.vstack([rows, np.zeros(3)])
    model = kmcore.SelectiveEnsemble(3, estimator=estimator, n_members=5, random_state=0)
    assert adjusted_rand_score(TRUTH, model.set_params(metric="cosine").fit_predict(rows)[:90]) == 1
    assert_array_equal(model.predict(8 * rows), model.labels_)
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)


@pytest.mark.parametrize(
    ("name", "count"), [("MiniBatchKMeans", "n_steps_"), ("FuzzyCMeans", "n_iter_")]
)
def test_a_callback_sees_each_step_and_can_stop_the_fit(name, count):
    def run(callback):
        return getattr(kmcore, name)(5, random_state=0, callback=callback).fit(NOISE)

    seen = []
    whole = run(seen.append)
    assert_array_equal(whole.cluster_centers_, run(None).cluster_centers_)
    assert [step.n_iter for step in seen] == list(range(getattr(whole, count)))
    assert seen[0].shift == np.inf
    assert_allclose(seen[2].shift, np.square(seen[2].centers - seen[1].centers).sum())
    for last in 0, 2:
        model = run(lambda step, last=last: step.n_iter == last)
        assert (getattr(model, count), model.converged_) == (last, False)
        assert_array_equal(model.cluster_centers_, seen[last].centers)
        assert_array_equal(model.labels_, model.predict(NOISE))


@each_estimator
def test_notebooks_show_every_parameter(name):
    model = getattr(kmcore, name)(n_threads="<b>&")
    table = ElementTree.fromstring(model._repr_html_())
    shown = {row[0].text: row[1][0].text for row in table.iter("tr")}
    assert shown == {key: repr(value) for key, value in model.get_params().items()}
    assert next(iter(shown)) == "n_threads"
    assert "".join(table[0].itertext()) == f"{name} (not fitted)"


@pytest.mark.parametrize("package", PACKAGES)
def test_public_classes_show_their_source_and_pickle_by_public_names(package):
    module = importlib.import_module(f"kmcore{package}")
    kinds = [kind for name in module.__all__ if isinstance(kind := getattr(module, name), type)]
    assert kinds
    for kind in kinds:
        assert f"class {kind.__name__}(" in inspect.getsource(kind)
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            stored = pickle.dumps(kind, protocol)
            assert b"._" not in stored.replace(b"__builtin__", b"")
            assert pickle.loads(stored) is kind


def test_a_traceback_shows_the_public_name():
    assert traceback.format_exception(kmcore.ParameterError("x")) == ["kmcore.ParameterError: x\n"]


@pytest.mark.parametrize("attribute", ["means_", "covariances_", "precisions_cholesky_"])
@pytest.mark.parametrize("covariance_type", ["tied", "diag"])
def test_a_frame_that_is_assigned_to_a_mixture_is_matched_by_name(attribute, covariance_type):
    frame = pd.DataFrame(X * [1, 5], columns=["a", "b"])
    model = kmcore.GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(frame)
    expected, values = model.score_samples(frame), getattr(model, attribute)
    is_square = len(values) == 2
    swapped = pd.DataFrame((values[::-1] if is_square else values)[:, ::-1], columns=["b", "a"])
    setattr(model, attribute, swapped)
    assert_allclose(model.score_samples(frame), expected)
    setattr(model, attribute, swapped.rename(columns={"a": "c"}))
    with pytest.raises(ValueError, match=f"{attribute} has the columns"):
        model.predict(frame)


@pytest.mark.parametrize("name", ["KModes", "KPrototypes", "AutoClass", "STIRR"])
def test_a_table_as_a_list_of_series(name):
    frame = pd.DataFrame({"kind": np.array(["x", "y", "z"])[TRUTH], "size": X[:, 0]})
    model, rows = getattr(kmcore, name)(3, random_state=0), [row for _, row in frame.iterrows()]
    expected = model.fit_predict(frame)
    assert_array_equal(model.predict(rows), expected)
    assert_array_equal(model.fit_predict(rows), expected)
    with pytest.raises(ValueError, match="Row 90 of X is a series with the index"):
        model.fit([*rows, rows[0][::-1]])


def test_a_group_is_no_list_of_baskets(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "rows.h5", "w") as file:
        file["rows"] = X
        with pytest.raises(TypeError, match=r"Pick a dataset in it, as in X\['rows'\]"):
            kmcore.ROCK(baskets=True).fit(file)
