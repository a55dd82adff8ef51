"""Lloyd's algorithm, and what is built around its loop.

`_loop` alternates assignment and update, and `_momentum` is the faster loop of the default fit.
`_restarts` runs either from several initializations and keeps the best run, and `_callback` shows
the iterations to the user. `_breathing` and `_hartigan` search past a local optimum. `_repair`,
`_large_k` and `_one_column` find the centers that the default fit starts from. The k-means
estimators, the ensemble and `choose_k` use this package.
"""

from kmcore._lloyd._breathing import Refiner, merge_pairs, n_stored_values
from kmcore._lloyd._callback import CallbackRunner, Iteration
from kmcore._lloyd._large_k import initial_large_k, train_large_k
from kmcore._lloyd._loop import Callback, Outcome, Run, assign_and_relocate, lloyd
from kmcore._lloyd._momentum import LEAST_GAIN, Momentum, lloyd_with_momentum
from kmcore._lloyd._one_column import has_optimal_centers, optimal_centers
from kmcore._lloyd._repair import repair_centers, search_centers
from kmcore._lloyd._restarts import (
    Initializations,
    PlainSolver,
    Settings,
    best_run,
    relabel,
    sample_rows,
)
