"""The self-organizing map: `_grid` has its geometry, and `_estimator` its training."""

from kmcore.kmeans._som._estimator import SelfOrganizingMap

__all__ = ["SelfOrganizingMap"]
