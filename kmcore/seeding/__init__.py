"""Initial centers for k-means.

Call one of these functions by itself, or pass it as an estimator's ``init``.
"""

from kmcore._public_names import publish
from kmcore.seeding._parallel import kmeans_parallel
from kmcore.seeding._plusplus import kmeans_plusplus
from kmcore.seeding._random_rows import random_rows
from kmcore.seeding._segments import segment_means, segment_middles

__all__ = ["kmeans_parallel", "kmeans_plusplus", "random_rows", "segment_means", "segment_middles"]

publish(__name__)
