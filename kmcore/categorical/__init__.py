"""Methods for tables of categories, and for mixed ones."""

from kmcore.categorical._cactus import CACTUS
from kmcore.categorical._kmodes import KModes
from kmcore.categorical._kprototypes import KPrototypes
from kmcore.categorical._rock import ROCK
from kmcore.categorical._stirr import STIRR

__all__ = ["CACTUS", "ROCK", "STIRR", "KModes", "KPrototypes"]
