"""kmcore's Gaussian mixture."""

from functools import partial

from bench.libraries import mixture
from bench.libraries.kmcore import describe
from kmcore import GaussianMixture

__all__ = ["default_fit", "describe", "same_work"]

default_fit = partial(mixture.default_fit, GaussianMixture)
same_work = partial(mixture.same_work, GaussianMixture)
