"""Methods for tables of categories."""

from kmcore.categorical._cactus import CACTUS
from kmcore.categorical._stirr import STIRR

__all__ = ["CACTUS", "STIRR"]
