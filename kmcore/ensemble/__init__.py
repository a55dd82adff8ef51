"""Clusterings that several models vote on."""

from kmcore.ensemble._selective import SelectiveEnsemble

__all__ = ["SelectiveEnsemble"]
