"""kmcore's mini-batch and bisecting k-means."""

from functools import partial

import kmcore
from bench.libraries import family
from bench.libraries.kmcore import describe

__all__ = ["bisecting", "describe", "mini_batch", "warm_up"]

mini_batch = partial(family.fit, kmcore.MiniBatchKMeans)
bisecting = partial(family.fit, kmcore.BisectingKMeans)
warm_up = partial(family.warm_up, kmcore)
