"""MiniBatchKMeans with its defaults against scikit-learn's."""

from functools import partial

from bench import family

measure = partial(family.measure, task="mini_batch", n_seeds=4)
report = family.report
