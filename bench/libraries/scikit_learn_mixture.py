"""scikit-learn's Gaussian mixture."""

from functools import partial

from sklearn.mixture import GaussianMixture

from bench.libraries import mixture
from bench.libraries.scikit_learn import describe

__all__ = ["default_fit", "describe", "same_work"]

default_fit = partial(mixture.default_fit, GaussianMixture)
same_work = partial(mixture.same_work, GaussianMixture)
