"""scikit-learn's mini-batch and bisecting k-means."""

from functools import partial

from sklearn import cluster

from bench.libraries import family
from bench.libraries.scikit_learn import describe

__all__ = ["bisecting", "describe", "mini_batch", "warm_up"]

mini_batch = partial(family.fit, cluster.MiniBatchKMeans)
bisecting = partial(family.fit, cluster.BisectingKMeans)
warm_up = partial(family.warm_up, cluster)
