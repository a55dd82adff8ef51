"""Mixture models."""

from kmcore.mixture._gaussian import GaussianMixture

__all__ = ["GaussianMixture"]
