"""scikit-learn's Gaussian mixture."""

from functools import partial

from sklearn.mixture import GaussianMixture

from bench.libraries import mixture
from bench.libraries.scikit_learn import describe

__all__ = ["describe", "same_work"]

same_work = partial(mixture.same_work, GaussianMixture)
