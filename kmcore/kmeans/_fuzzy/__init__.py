"""Fuzzy c-means (Bezdek 1981).

`_estimator` is the public class. `_loop` alternates memberships and centers, and `_fuzzifier`
chooses the default exponent `m`.
"""

from kmcore.kmeans._fuzzy._estimator import FuzzyCMeans

__all__ = ["FuzzyCMeans"]
