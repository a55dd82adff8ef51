"""From the ``init`` and ``n_init`` parameters to one initialization for each restart.

Every estimator of the k-means family builds an `Initializer`, and so do mixtures and the ensemble.
"""

from __future__ import annotations

import functools
import reprlib
from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._data import Initialization, prepare_centers
from kmcore._errors import ParameterError, warn_caller
from kmcore._input import as_centers
from kmcore._input._lazy_arrays import is_lazy_array
from kmcore._metric_names import check_kmeans_metric
from kmcore._native import engine
from kmcore._parameters import check_choice, is_int
from kmcore._sampling import Purpose, derive_key
from kmcore.seeding._labelled import ClassMeans, blend_with_segments
from kmcore.seeding._parallel import kmeans_parallel, parallel_centers
from kmcore.seeding._plusplus import check_trials, kmeans_plusplus, run_plusplus
from kmcore.seeding._random_rows import draw_centers, random_rows
from kmcore.seeding._rows import give_direction
from kmcore.seeding._segment_keys import KEYS
from kmcore.seeding._segments import (
    means_of_segments,
    middles_of_segments,
    segment_means,
    segment_middles,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._data import Dataset

_FUNCTIONS = {
    "k-means++": kmeans_plusplus,
    "k-means||": kmeans_parallel,
    "random": random_rows,
    "segment-mean": segment_means,
    "segment-middle": segment_middles,
}
_SEGMENTS = {"segment-mean": means_of_segments, "segment-middle": middles_of_segments}

# One poor initialization is likely without k-means++, so "auto" makes this many.
_RANDOM_RESTARTS = 10


def seeding_name(init: Any) -> str | None:
    """Return the name that `init` is or stands for, or None for centers and the user's functions.

    A function of `kmcore.seeding` stands for its name, and so does a partial that binds keywords.
    """
    if isinstance(init, str):
        return init
    if isinstance(init, functools.partial) and not init.args:
        init = init.func
    return next((name for name, function in _FUNCTIONS.items() if function is init), None)


def _bound_options(init: Any) -> dict[str, Any]:
    """Return the keywords of a partial of a seeding function, apart from those that are None."""
    if not isinstance(init, functools.partial):
        return {}
    import inspect

    try:
        inspect.signature(init.func).bind(None, 1, **init.keywords)
    except TypeError as error:
        raise ParameterError(f"init is a partial of {init.func.__name__}, which {error}.") from None
    return {name: value for name, value in init.keywords.items() if value is not None}


def call_init(init: Any, rows: Any, n_clusters: int, random_state: Any) -> Any:
    """Return the centers from a function of the user's."""
    import inspect

    # scikit-learn passes the generator by name, so callables written for it may need that.
    try:
        inspect.signature(init).bind(rows, n_clusters, random_state=random_state)
    except TypeError:
        return init(rows, n_clusters, random_state)
    return init(rows, n_clusters, random_state=random_state)


class Initializer:
    """The checked recipe for the initializations of a fit. Clusters in `known` start at its means.

    The first clusters start exactly at the centers that `fix` gives, if it is called. Errors also
    list the `other_names` of `init`, which the caller handles itself.

    Attributes
    ----------
    count : int
        How many restarts to run.
    """

    def __init__(
        self,
        init: Any,
        n_init: object,
        n_local_trials: int | None,
        n_clusters: int,
        known: ClassMeans | None = None,
        other_names: tuple[str, ...] = (),
    ) -> None:
        names = *other_names, *_FUNCTIONS
        self._name = seeding_name(init)
        self._options: dict[str, Any] = {}
        if self._name is not None:
            check_choice("init", self._name, names)
            self._options = _bound_options(init)
        if (
            self._name is None
            and not callable(init)
            and not hasattr(init, "__len__")
            and not hasattr(init, "__array__")
            and not hasattr(init, "__dlpack__")
            and not is_lazy_array(init)
        ):
            raise ParameterError(
                f"init must be one of {', '.join(map(repr, names))}, an array of centers or a "
                f"callable; got {reprlib.repr(init)}."
            )
        self._init, self._n_clusters, self._known = init, n_clusters, known
        self._fixed: NDArray[np.float64] | None = None
        self._key = check_choice("key", self._options.get("key", "principal"), KEYS)
        n_trials = self._options.get("n_local_trials", n_local_trials)
        if n_local_trials not in (None, n_trials):
            raise ParameterError(
                f"n_local_trials={n_local_trials}, but init has {n_trials}. Give it only once."
            )
        self._n_trials = check_trials(n_trials, n_clusters)
        if n_local_trials is not None and self._name not in ("k-means++", "k-means||"):
            message = f"n_local_trials={n_local_trials} has no effect without init='k-means++'."
            warn_caller(UserWarning(message))
        self.count = self._count_restarts(n_init)
        if known is not None and len(known.clusters) == n_clusters:
            self.count = 1

    def _count_restarts(self, n_init: object) -> int:
        needs_restarts = self._name == "random" if self._name else callable(self._init)
        if isinstance(n_init, str) and n_init == "auto":
            return _RANDOM_RESTARTS if needs_restarts else 1
        if not is_int(n_init) or n_init < 1:
            raise ParameterError(
                f"n_init must be 'auto' or an integer of at least 1; got {reprlib.repr(n_init)}."
            )
        if n_init > 1 and (self._name in _SEGMENTS if self._name else not needs_restarts):
            # A filter that was written for scikit-learn's warning goes by its opening words.
            message = (
                f"This init gives the same centers every time, so n_init={n_init} runs once."
                if self._name
                else "Explicit initial center position passed: performing only one init, so "
                f"n_init={n_init} runs once."
            )
            warn_caller(RuntimeWarning(message))
            return 1
        return int(n_init)

    def fix(self, source: Dataset, given: Any) -> None:
        """Start the first clusters at these centers, and choose the others with them in view."""
        count = len(given)
        self._fixed = self._checked(source, given, count, "fixed_centers")
        known = ClassMeans(np.arange(count), self._fixed, np.ones(count, np.intp))
        if self._known is not None:
            later = self._known.clusters >= count
            fields = zip(known, self._known, strict=True)
            known = ClassMeans(*(np.concatenate((one, other[later])) for one, other in fields))
        self._known = known
        if len(known.clusters) == self._n_clusters:
            self.count = 1

    def make(self, source: Dataset, seed: int, restart: int, verbose: object) -> Initialization:
        """Return one initialization. Its centers are exact in the rows' float type."""
        if self._fixed is None:
            return self._make(source, seed, restart, verbose)
        if len(self._fixed) == self._n_clusters:
            return Initialization(self._fixed.copy())
        centers = self._make(source, seed, restart, verbose).centers
        centers[: len(self._fixed)] = self._fixed
        return Initialization(centers)

    def _make(self, source: Dataset, seed: int, restart: int, verbose: object) -> Initialization:
        count, known = self._n_clusters, self._known
        if self._name is None or self._sees_other_rows(source):
            given = self._call(source, seed, restart) if callable(self._init) else self._init
            centers = self._checked(source, given, count, "init")
            if known is None:
                return Initialization(centers)
            centers[known.clusters] = known.means
        elif self._name in _SEGMENTS:
            centers = _SEGMENTS[self._name](source, count, self._key)
            if known is not None:
                centers = blend_with_segments(known, centers.astype(float), source.n_threads)
        elif known is not None:
            centers = known.with_others(self._others(source, known, seed, restart, verbose))
        elif self._name == "random":
            centers = draw_centers(source, count, seed, restart)
        elif self._name == "k-means||":
            centers = parallel_centers(source, count, self._n_trials, seed, restart, verbose)
        else:
            initial, _ = run_plusplus(source, count, self._n_trials, seed, restart, verbose)
            if source.metric != "cosine" or initial.centers.any(axis=1).all():
                return initial
            centers = initial.centers
        if source.metric == "cosine":
            give_direction(centers, source)
        return Initialization(self._checked(source, centers, count, "init"))

    def _sees_other_rows(self, source: Dataset) -> bool:
        """Tell whether a partial has weights or a metric of its own, and so must be called."""
        return bool(self._options) and (
            "sample_weight" in self._options
            or check_kmeans_metric(self._options.get("metric", source.metric)) != source.metric
        )

    def _others(
        self, source: Dataset, known: ClassMeans, seed: int, restart: int, verbose: object
    ) -> NDArray[np.float64]:
        """Draw the centers of the clusters that have no labelled rows."""
        count, means = self._n_clusters - len(known.means), known.means.copy()
        if count == 0:
            return means[:0]
        if self._name == "random":
            return draw_centers(source, count, seed, restart)
        if source.metric == "cosine":
            give_direction(means, source)
            means, _ = engine.unit_rows(engine.Rows(means), np.float64, source.n_threads)
        arguments = source, count, self._n_trials, seed, restart, verbose, means
        if self._name == "k-means||":
            return parallel_centers(*arguments)
        return run_plusplus(*arguments)[0].centers

    def _call(self, source: Dataset, seed: int, restart: int) -> Any:
        rng_key = derive_key(seed, Purpose.CALLABLE_INIT, restart)
        random_state = np.random.RandomState(divmod(rng_key, 2**32))
        rows = source.as_array_like()
        arguments = rows, self._n_clusters
        if self._name in _SEGMENTS:
            return self._init(*arguments)
        if self._name == "k-means++":
            return self._init(*arguments, random_state=random_state)[0]
        return call_init(self._init, *arguments, random_state)

    def _checked(self, source: Dataset, given: Any, count: int, name: str) -> NDArray[np.float64]:
        centers = as_centers(given, source.n_threads, name, source.data)
        expected, dtype = (count, source.data.shape[1]), source.data.dtype
        if centers.shape != expected:
            # The opening words are scikit-learn's, which programs may look for.
            what = "clusters" if centers.shape[0] != count else "features of the data"
            raise ValueError(
                f"The shape of the initial centers in {name} does not match the number of {what}: "
                f"{name} has shape {centers.shape}, but n_clusters and the columns of X ask for "
                f"{expected}."
            )
        if centers.largest > float(np.finfo(dtype).max):
            raise ValueError(
                f"{name} reaches {centers.largest:.3g}, beyond the range of {dtype}, the type of "
                "X. Pass centers near the data, or convert X to float64."
            )
        centers = centers._replace(values=np.array(centers.values, dtype), dtype=dtype)
        return np.asarray(prepare_centers(centers, source.metric, source.n_threads, name), float)
