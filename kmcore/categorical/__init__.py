"""Methods for tables of categories, and for mixed ones.

Each method has a folder. `KModes` and `KPrototypes` share `_prototypes`, and CACTUS and STIRR share
the numbering of values in `_values`.
"""

from kmcore.categorical._cactus._estimator import CACTUS
from kmcore.categorical._prototypes._kmodes import KModes
from kmcore.categorical._prototypes._kprototypes import KPrototypes
from kmcore.categorical._rock._estimator import ROCK
from kmcore.categorical._stirr._estimator import STIRR

__all__ = ["CACTUS", "ROCK", "STIRR", "KModes", "KPrototypes"]
