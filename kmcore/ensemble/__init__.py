"""Clusterings that several models vote on.

`_selective` has the estimator. `_members` fits the members, `_mixture_member` turns one into a
Gaussian mixture, and `_vote` combines their labels.
"""

from kmcore.ensemble._selective import SelectiveEnsemble

__all__ = ["SelectiveEnsemble"]
