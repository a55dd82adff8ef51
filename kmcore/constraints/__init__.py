"""Checks and helpers for semi-supervised clustering: known labels, pairs, groups and sizes.

`_knowledge` reads the constraints, with `_pairs` and `_sizes`. `_feasibility` tests whether they
can be met, with `_graph`, `_bin_packing` and `_witness`. `_violations` lists those that some labels
break, and `_random_pairs` makes pairs from labels. `ConstrainedKMeans` builds on these modules.
`_suggest_rows` and `_ask_pairs` choose what to ask a person, with `_pool` and `_interview`.
"""

from kmcore._public_names import publish
from kmcore.constraints._ask_pairs import ask_pairs
from kmcore.constraints._feasibility import Verdict, check
from kmcore.constraints._random_pairs import pairs_from_labels
from kmcore.constraints._suggest_rows import suggest_rows
from kmcore.constraints._violations import Violations, violations

__all__ = [
    "Verdict",
    "Violations",
    "ask_pairs",
    "check",
    "pairs_from_labels",
    "suggest_rows",
    "violations",
]

publish(__name__)
