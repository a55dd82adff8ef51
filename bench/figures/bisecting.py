"""BisectingKMeans with its defaults against scikit-learn's."""

from functools import partial

from bench import family

measure = partial(family.measure, task="bisecting", n_seeds=4)
report = family.report
