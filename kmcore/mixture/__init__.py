"""Mixture models."""

from kmcore.mixture._autoclass._estimator import AutoClass
from kmcore.mixture._gaussian._estimator import GaussianMixture

__all__ = ["AutoClass", "GaussianMixture"]
