"""Intel's extension for scikit-learn, which runs oneDAL."""

from functools import partial
from importlib.metadata import version

from sklearnex.cluster import KMeans

from bench.libraries import estimator

same_work = partial(estimator.same_work, KMeans)


def describe() -> str:
    """Return the version."""
    return f"scikit-learn-intelex {version('scikit-learn-intelex')}; its own MKL, kernel unreported"
