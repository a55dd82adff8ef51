"""The choice of the number of clusters."""

from kmcore.selection._choice import Choice
from kmcore.selection._choose import choose_k

__all__ = ["Choice", "choose_k"]
