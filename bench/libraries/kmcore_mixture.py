"""kmcore's Gaussian mixture."""

from functools import partial

from bench.libraries import mixture
from bench.libraries.kmcore import describe
from kmcore import GaussianMixture

__all__ = ["describe", "same_work"]

same_work = partial(mixture.same_work, GaussianMixture)
