"""Mixture models, which give each row a probability of each cluster.

`GaussianMixture` is for numbers. `AutoClass` also takes categories and missing cells, and chooses
the number of classes. Both are fitted by EM, and each has a folder here.
"""

from kmcore.mixture._autoclass._estimator import AutoClass
from kmcore.mixture._gaussian._estimator import GaussianMixture

__all__ = ["AutoClass", "GaussianMixture"]
