"""kmcore's errors stand in for scikit-learn's, and cross process boundaries."""

import pickle
import warnings

import pytest
import sklearn.exceptions

import kmcore
from kmcore._errors import not_fitted, warn_convergence


def test_not_fitted_is_both_libraries_error_before_and_after_pickling():
    error = not_fitted(kmcore.KMeans())
    for candidate in error, pickle.loads(pickle.dumps(error)):
        assert isinstance(candidate, kmcore.NotFittedError)
        assert isinstance(candidate, sklearn.exceptions.NotFittedError)
        assert "KMeans is not fitted" in str(candidate)


@pytest.mark.parametrize("library", [kmcore, sklearn.exceptions])
def test_either_library_s_filter_applies_to_the_warning(library):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", library.ConvergenceWarning)
        with pytest.raises(library.ConvergenceWarning, match="too few") as caught:
            warn_convergence("too few")
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), library.ConvergenceWarning)


def test_an_error_unpickles_without_scikit_learn(run_python):
    saved = pickle.dumps(not_fitted(kmcore.KMeans()))
    output = run_python(f"""
        import pickle, sys, kmcore
        error = pickle.loads({saved!r})
        print(type(error) is kmcore.NotFittedError, "sklearn" in sys.modules)
    """)
    assert output == "True False"
