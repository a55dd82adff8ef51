"""Every estimator passes scikit-learn's estimator checks."""

import warnings

import numpy as np
import pytest
from sklearn.utils import estimator_checks

import kmcore
from conformance.estimators import ESTIMATORS, TOO_MANY_CLASSES, every_case

pytestmark = [
    pytest.mark.filterwarnings("ignore:Estimator .* does not inherit"),
    pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning"),
    # Some checks set n_clusters themselves.
    pytest.mark.filterwarnings("ignore:max_clusters=3 has no effect"),
    # The checks pass random floats, which make poor categories.
    pytest.mark.filterwarnings("ignore:Column .* distinct values"),
    pytest.mark.filterwarnings("ignore:.*so they seldom match"),
    pytest.mark.filterwarnings("ignore:CACTUS found no region"),
    pytest.mark.filterwarnings("ignore:ROCK found"),
]

TRANSFORMER_CHECKS = [
    "check_get_feature_names_out_error",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_set_output_transform_polars",
    "check_global_output_transform_pandas",
    "check_global_set_output_transform_polars",
]


@every_case("params", lambda entry: entry.sklearn.variants, every=3)
def test_check_estimator(entry, params):
    with warnings.catch_warnings():
        if entry.sklearn.may_warn:
            warnings.simplefilter("ignore", kmcore.ConvergenceWarning)
        results = estimator_checks.check_estimator(
            entry.kind(**params), expected_failed_checks=dict(entry.sklearn.excused), on_skip=None
        )
    assert sum(result["status"] == "passed" for result in results) > entry.sklearn.least


def further_checks(entry):
    """Yield those that check_estimator leaves out, or keeps for scikit-learn's own mixins."""
    if not entry.finds_columns_by_name:
        yield "check_dataframe_column_names_consistency"
    # These fit numbers without labels, and ask for a number of clusters.
    has_count = "n_clusters" in entry.kind().get_params() or "DBSCAN" in entry.name
    if (
        has_count
        and entry.columns != "categorical"
        and not entry.needs_labels
        and entry.stores_labels
    ):
        yield from ("check_clustering", "check_clusterer_compute_labels_predict")
    if hasattr(entry.kind, "partial_fit"):
        yield "check_estimators_partial_fit_n_features"
    if hasattr(entry.kind, "transform"):
        yield from TRANSFORMER_CHECKS


@pytest.mark.parametrize(
    ("entry", "check"),
    [
        pytest.param(entry, check, id=f"{entry.name}-{check}")
        for entry in ESTIMATORS
        for check in further_checks(entry)
    ],
)
def test_further_checks(entry, check):
    getattr(estimator_checks, check)(entry.name, entry.kind(**entry.sklearn.variants[0]))


@pytest.mark.parametrize("check", TOO_MANY_CLASSES)
@pytest.mark.parametrize(
    "kind",
    [entry.kind for entry in ESTIMATORS if TOO_MANY_CLASSES.keys() <= entry.sklearn.excused.keys()],
)
def test_the_checks_with_too_many_classes_pass_with_one(kind, check):
    class OneClass(kind):
        def fit(self, X, y):
            return super().fit(X, np.where(y == y[0], 0, -1))

    getattr(estimator_checks, check)(kind.__name__, OneClass())
