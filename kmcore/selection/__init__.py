"""The choice of the number of clusters.

`_choose` has `choose_k`, and `_choice` its result. `_path` fits k-means for every k, `_criteria`
and `_gap` score the fits, `_separation` tests whether there are clusters at all, and `_vote` picks
one k.
"""

from kmcore.selection._choice import Choice
from kmcore.selection._choose import choose_k

__all__ = ["Choice", "choose_k"]
