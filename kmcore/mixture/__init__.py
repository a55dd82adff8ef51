"""Mixture models."""

from kmcore.mixture._autoclass import AutoClass
from kmcore.mixture._gaussian import GaussianMixture

__all__ = ["AutoClass", "GaussianMixture"]
