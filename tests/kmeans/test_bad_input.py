"""Wrong input gets an error that names the cause, and changes nothing."""

import numpy as np
import pandas as pd
import pytest

import kmcore
from bad_input import BAD_ROWS, GOOD, with_cell
from kmcore import KMeans


@pytest.fixture
def fitted():
    """A fitted model, whose fitted attributes the test must leave as they are."""

    def state():
        return {name: repr(value) for name, value in vars(model).items() if name.endswith("_")}

    model = KMeans(2, random_state=0).fit(GOOD)
    before = state()
    yield model
    assert state() == before


@pytest.mark.parametrize("case", BAD_ROWS)
def test_bad_rows(case):
    X, error, message = BAD_ROWS[case]
    for use in (
        KMeans.from_centers,
        lambda rows: kmcore.assign(rows, GOOD),
        lambda centers: kmcore.assign(GOOD, centers),
    ):
        with pytest.raises(error, match=message):
            use(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (name, value)
        for name, values in {
            "n_clusters": [0, -1, 2.0, "2", None, True, 5, 2**70],
            "init": ["kmeans++", None, 3, np.zeros((3, 2)), np.zeros((2, 3)), np.zeros(2)],
            "n_init": [0, 1.5, "many", None, np.array([1, 2])],
            "max_iter": [0, 1.5, None, 2**70],
            "tol": [-1, np.nan, np.inf, "small", None],
            "verbose": [-1, "yes"],
            "random_state": [-1, 1.5, "seed", 2**64],
            "copy_x": ["no", None],
            "algorithm": ["full", None],
            "metric": ["manhattan", None],
            "max_samples": [0, -1, "all"],
            "n_local_trials": [0, 1.5],
            "n_threads": [0, -2, 1.5],
        }.items()
        for value in values
    ],
)
def test_bad_parameters(fitted, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fitted.set_params(**{name: value}).fit(GOOD)


@pytest.mark.parametrize("wrap", [np.asarray, lambda initial: lambda X, k, random_state: initial])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_initial_centers_that_are_not_finite(fitted, form, wrap, value):
    with pytest.raises(ValueError, match=r"init.* row 1, column 1"):
        fitted.set_params(init=wrap(with_cell(value)[1:3])).fit(form(GOOD))


def test_a_callable_init_that_returns_a_wrong_shape(fitted):
    with pytest.raises(ValueError, match="init"):
        fitted.set_params(init=lambda X, k, random_state: X[:3]).fit(GOOD)


def test_a_failure_in_a_later_restart_keeps_the_earlier_fit(fitted):
    initializations = iter([np.eye(3)[:2]])
    fitted.set_params(
        init=lambda X, k, random_state: next(initializations, [[np.nan] * 3] * 2), n_init=2
    )
    with pytest.raises(ValueError, match="NaN"):
        fitted.fit(pd.DataFrame(np.eye(3), columns=list("abc")))


@pytest.mark.parametrize("method", ["predict", "transform", "score"])
def test_a_wrong_number_of_columns(fitted, form, method):
    with pytest.raises(ValueError, match="X has 3 features, but KMeans is expecting 2"):
        getattr(fitted, method)(form(np.ones((4, 3))))


@pytest.mark.parametrize("centers", [np.ones((2, 3)), np.ones(2), np.full((2, 2), np.nan), None])
@pytest.mark.parametrize("method", ["predict", "transform", "score"])
def test_centers_replaced_by_something_unusable(form, centers, method):
    model = KMeans(2).fit(GOOD)
    model.cluster_centers_ = centers
    with pytest.raises((ValueError, TypeError), match="centers"):
        getattr(model, method)(form(GOOD))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"centers": np.ones((2, 3))}, "columns|features"),
        ({"n_nearest": 0}, "n_nearest"),
        ({"n_nearest": 3}, "n_nearest"),
        ({"metric": "manhattan"}, "metric"),
        ({"n_threads": 0}, "n_threads"),
    ],
)
def test_bad_arguments_of_assign(form, arguments, message):
    with pytest.raises(ValueError, match=message):
        kmcore.assign(**{"X": form(GOOD), "centers": GOOD[:2], **arguments})
