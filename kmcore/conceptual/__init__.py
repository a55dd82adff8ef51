"""Conceptual clustering: methods whose clusters come with a description that a person can read.

`_cobweb` keeps its tree in `_concept_tree`, and prints it with `_tree_report`. `_cluster2` cuts the
columns into `_levels`, searches for a `_cover` under one of `_criteria`, and writes `_rule_text`.
"""

from kmcore.conceptual._cluster2 import Cluster2
from kmcore.conceptual._cobweb import COBWEB

__all__ = ["COBWEB", "Cluster2"]
