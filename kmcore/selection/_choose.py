"""The public function `choose_k`, which scores one path of k-means solutions by five criteria.

They are the elbow, the silhouette, the gap statistic, the Calinski-Harabasz index and the BIC.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats, Int64s
from kmcore._data._units import cost_as_float
from kmcore._distances import Distances
from kmcore._errors import ParameterError, warn_convergence
from kmcore._gower import as_rows
from kmcore._input import Csr, as_scaled_weights, in_users_weights, row_index
from kmcore._lloyd import Run
from kmcore._metric_names import check_metric
from kmcore._parameters import AUTO, LEVEL, as_seed, check_choice, check_int, integer
from kmcore._progress import progress
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore._threads import thread_limit
from kmcore.kmeans import KMeans
from kmcore.medoids import KMedoids
from kmcore.medoids._problem import Problem
from kmcore.seeding._rows import check_enough_rows, source_to_cluster
from kmcore.selection import _criteria, _vote
from kmcore.selection._choice import CRITERIA, Choice
from kmcore.selection._gap import Gap, gap_statistic
from kmcore.selection._medoid_path import solve_medoids
from kmcore.selection._path import Path, Solution
from kmcore.selection._rounding import rounding_of
from kmcore.selection._separation import has_valley, is_separated

if TYPE_CHECKING:
    from kmcore._data import MemoryDataset

# The default range ends at the square root of the rows, or here.
_LARGEST_DEFAULT = 40

# Fewer references say too little of their own spread to test against it.
_FEWEST_REFERENCES = 5

# The default number of references, and that of the rough ones where no gap could change the answer.
_AUTO_REFERENCES, _ROUGH_REFERENCES = 10, 2

# The boxes are dense, so sparse rows are tested only up to so many columns.
_MOST_SPARSE_COLUMNS = 100


def choose_k(
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    criterion: str = "vote",
    sample_weight: Any = None,
    metric: str = "euclidean",
    sample_size: int | None = 5000,
    n_references: int | Literal["auto"] = "auto",
    refine: bool | int = False,
    random_state: Any = None,
    verbose: int = 0,
    n_threads: int | None = None,
) -> Choice:
    """Fit k-means for many numbers of clusters, and choose one.

    Each fit starts from those for the neighboring k, and the SSE never rises with k.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix, shape (n_samples, n_features)
        Sparse rows of over 100 columns get no gap statistic, and so no test for structure.
    ks : iterable of int, optional
        The numbers to try, all below the number of rows; 1 is always added. By default, all up
        to the square root of the number of rows, and at most 40.
    criterion : str, default="vote"
        "vote" gives 1 if the rows show no structure, and otherwise the median of the criteria's
        picks above 1. A criterion that still improves past the largest k has no vote. "elbow",
        "silhouette", "gap", "calinski_harabasz" and "bic" give that criterion's pick.
    sample_weight : array-like of shape (n_samples,), optional
        How much each row counts. Only the SSE depends on their scale.
    metric : {"euclidean", "l2", "cosine", "gower"}, default="euclidean"
        "gower" takes a table of numbers, categories, dates and blanks, and fits `KMedoids`. Its
        criteria are the elbow and the silhouette, there is no test for structure, and the medoids
        too are from the sample.
    sample_size : int or None, default=5000
        With more rows than this, the silhouette and the gap use a random sample of so many. None
        uses all, in time that is quadratic in the rows. The fits and other criteria always use all.
    n_references : int or "auto", default="auto"
        Uniform data sets for the gap statistic: at least 5, or 0 to skip it and the test for
        structure. Each costs at least what the fits of the sample do. "auto" gives the `best_k`
        and `has_structure` of 10, but takes 2 rough ones where no gap could change those.
    refine : bool or int, default=False
        As in `KMeans`, for every k.
    random_state : int, RandomState, Generator or None, default=None
    verbose : int or bool, default=0
        Show a progress bar.
    n_threads : int, optional

    Returns
    -------
    Choice
        With ``best_k``, the fitted ``model``, ``has_structure``, ``picks`` and a ``table``.

    Examples
    --------
    >>> import numpy as np
    >>> from kmcore import choose_k
    >>> noise = np.random.default_rng(0).normal(size=(300, 2))
    >>> choose_k(noise + [[0, 0], [9, 0], [4, 8]] * 100, range(2, 8), random_state=0).best_k
    3
    >>> choose_k(noise, range(2, 8), random_state=0).best_k
    1
    """
    check_choice("criterion", criterion, ("vote", *CRITERIA))
    effort = int(LEVEL.check("refine", refine))
    if not isinstance(verbose, bool | np.bool_):
        check_int("verbose", verbose, 0)
    if isinstance(metric, str) and metric == "gower":
        search = _MedoidSearch(criterion, sample_size, effort, as_seed(random_state), verbose)
        return search.choose(X, ks, sample_weight, n_threads)
    source, _ = source_to_cluster(X, 1, sample_weight, metric, n_threads)
    n_rows = source.data.shape[0] if source.weights is None else np.count_nonzero(source.weights)
    wanted = _read_ks(ks, int(n_rows))
    check_enough_rows(source.data, wanted[-1])
    n_boxes = _count_references(n_references, source, criterion)
    may_be_rough = isinstance(n_references, str) and criterion != "gap"
    size = _read_size(sample_size, int(n_rows), wanted[-1])
    seed = as_seed(random_state)
    sample = _sample(source, size, seed)

    steps = 1 + n_boxes + (n_boxes > 0 and sample is not source) + (effort > 0) * len(wanted)
    with progress(steps + _ROUGH_REFERENCES * may_be_rough, "choose k", verbose) as bar:
        path = Path(source, seed)
        plain = path.solve(wanted, bar)
        found = path.refine(list(plain), effort, bar) if effort else plain
        tried = [each.k for each in found]
        if tried[-1] < wanted[-1]:
            source.check_told_apart()
        table = _table(found, source, sample, int(n_rows))
        centers = {each.k: each.outcome.centers for each in found}

        def poll(gap: Gap | None) -> tuple[dict[str, int], tuple[str, ...]]:
            """Put the gap in the table. Return the picks, and the criteria without a vote."""
            if gap is not None:
                table.update(gap=gap.values, gap_error=gap.errors)
            picks = _vote.picks_of(table)
            further = _scores_beyond(plain, path.beyond, gap, source, int(n_rows))
            return picks, _vote.still_improving(table, picks, further)

        gap = has_structure = None
        picks, without_vote = poll(None)
        if n_boxes:
            rounding = rounding_of(sample)
            of_sample = plain if sample is source else Path(sample, seed).solve(tried, bar)
            compared = sample, of_sample[: len(tried)], plain[: len(tried)], tried, rounding.steps
            winner = _vote.majority(picks, without_vote) if may_be_rough else None
            if winner and has_valley(source, centers[winner], rounding, seed):
                gap = gap_statistic(*compared, _ROUGH_REFERENCES, seed, bar, is_rough=True)
                (picks, without_vote), has_structure = poll(gap), True
            if gap is None or picks["gap"] != winner:
                gap = gap_statistic(*compared, n_boxes, seed, bar)
                picks, without_vote = poll(gap)
                solutions = (centers[k] for k in sorted({*tried[1:2], *picks.values()} - {1}))
                has_structure = len(tried) > 1 and is_separated(
                    source, solutions, gap, rounding, seed
                )
    if ks is not None:
        _warn_if_short(tried, wanted)

    best_k = _vote.decide(criterion, picks, without_vote, has_structure, tried)
    outcome, cost, _ = found[tried.index(best_k)]
    initial = outcome.centers.astype(source.data.dtype)
    model = KMeans(best_k, init=initial, metric=metric, n_threads=n_threads)
    model._store_run(source, Run(outcome, source.label(outcome.centers), cost))
    sampled = size if size < n_rows else None
    n_used = 0 if gap is None else gap.n_references
    return Choice(best_k, model, has_structure, picks, table, sampled, without_vote, n_used)


def _table(
    found: list[Solution], source: MemoryDataset, sample: MemoryDataset, n_rows: int
) -> dict[str, Array]:
    """Return the scores of each k, with the gap's columns still blank."""
    return {
        "k": np.array([each.k for each in found]),
        "sse": np.array([source.inertia(each.cost) for each in found]),
        "elbow": _criteria.elbow(found),
        "silhouette": _criteria.silhouette(found, sample),
        "gap": np.full(len(found), np.nan),
        "gap_error": np.full(len(found), np.nan),
        "calinski_harabasz": _criteria.calinski_harabasz(found, n_rows),
        "bic": _criteria.bic(found, source, n_rows),
    }


class _MedoidSearch(NamedTuple):
    """The checked settings of `choose_k` under Gower's distance."""

    criterion: str
    sample_size: int | None
    effort: int
    seed: int
    verbose: int

    def choose(self, X: Any, ks: Any, sample_weight: Any, n_threads: int | None) -> Choice:
        """Score the medoids of a sample for each k, and label all rows with the best."""
        if self.criterion not in ("vote", "elbow", "silhouette"):
            raise ParameterError(
                f"criterion={self.criterion!r} needs means, which metric='gower' does not have. "
                "Choose 'vote', 'silhouette' or 'elbow'."
            )
        metric, threads = check_metric("gower"), thread_limit(n_threads)
        data = as_rows(X, metric, threads)
        weights, exponent = as_scaled_weights(sample_weight, data.shape[0], row_index(X))
        whole = Problem(Distances(data, metric, threads), weights, 1)
        wanted = _read_ks(ks, whole.n_eligible)
        size = _read_size(self.sample_size, whole.n_eligible, wanted[-1])
        rows = _draw(size, data.shape[0], whole.eligible.astype(float), self.seed, threads)
        with progress(len(wanted), "choose k", self.verbose) as bar:
            found = solve_medoids(whole, rows, wanted, self.effort, self.seed, bar)
        tried = [each.k for each in found]
        if ks is not None:
            _warn_if_short(tried, wanted)
        table = {
            "k": np.array(tried),
            "sse": np.array([in_users_weights(cost_as_float(f.cost), exponent) for f in found]),
            "elbow": _criteria.elbow(found),
            "silhouette": np.array([each.silhouette for each in found]),
        }
        for name in "gap", "gap_error", "calinski_harabasz", "bic":
            table[name] = np.full(len(tried), np.nan)
        picks = _vote.picks_of(table)
        best_k = _vote.decide(self.criterion, picks, (), None, tried)
        is_sampled, medoids = size < whole.n_eligible, found[tried.index(best_k)].rows
        model = KMedoids(best_k, metric="gower", init=medoids, n_threads=n_threads)
        if is_sampled:  # A pass over all rows would take quadratic time.
            model.set_params(max_iter=0, store_distances=False)
        model.set_params(random_state=0).fit(X, sample_weight=sample_weight)
        return Choice(best_k, model, None, picks, table, size if is_sampled else None, (), 0)


def _read_size(sample_size: int | None, n_rows: int, largest_k: int) -> int:
    size = n_rows if sample_size is None else check_int("sample_size", sample_size, 1)
    if size <= largest_k:
        raise ValueError(
            f"sample_size={size} is too few rows to judge {largest_k} clusters. Raise it well "
            "above the largest k, or pass None for all rows."
        )
    return min(size, n_rows)


def _warn_if_short(tried: list[int], wanted: list[int]) -> None:
    if tried[-1] < wanted[-1]:
        warn_convergence(
            f"The table ends at k={tried[-1]}, not at {wanted[-1]}: X has no more distinct rows of "
            "positive weight."
        )


def _read_ks(ks: Any, n_rows: int) -> list[int]:
    """Return 1 and the numbers to try, rising."""
    if n_rows < 3:
        raise ValueError(f"choose_k needs at least 3 rows of positive weight; X has {n_rows}.")
    if ks is None:
        return list(range(1, 1 + min(max(2, math.isqrt(n_rows)), _LARGEST_DEFAULT)))
    if isinstance(ks, str | bytes) or not np.iterable(ks):
        raise ParameterError(
            f"ks must hold the numbers of clusters to try, as range(2, 20) does; got "
            f"{reprlib.repr(ks)}."
        )
    wanted: set[int] = set()
    for k in ks:
        if check_int("Each of ks", k, 1) >= n_rows:
            raise ValueError(
                f"ks holds {k}, but X has {n_rows} rows of positive weight. Clusters can be judged "
                "only if they are fewer than the rows."
            )
        wanted.add(int(k))
    if not wanted - {1}:
        fault = "holds only 1" if wanted else "is empty"
        raise ValueError(f"ks {fault}, so there is nothing to choose. Pass, say, range(2, 20).")
    return sorted(wanted | {1})


def _count_references(n_references: Any, source: MemoryDataset, criterion: str) -> int:
    checked = (integer(0) | AUTO).check("n_references", n_references)
    count = _AUTO_REFERENCES if isinstance(checked, str) else checked
    if 0 < count < _FEWEST_REFERENCES:
        raise ParameterError(
            f"n_references must be 0 or at least {_FEWEST_REFERENCES}; got {count}."
        )
    is_sparse = isinstance(source.data.values, Csr) and source.data.shape[1] > _MOST_SPARSE_COLUMNS
    if criterion == "gap" and (is_sparse or count == 0):
        raise ValueError(
            "criterion='gap' compares X with uniform boxes, so it needs dense rows, or sparse "
            f"ones of at most {_MOST_SPARSE_COLUMNS} columns, and n_references above 0. "
            "Choose another criterion."
        )
    return 0 if is_sparse else count


def _sample(source: MemoryDataset, size: int, seed: int) -> MemoryDataset:
    """Return so many of the rows of positive weight, drawn evenly."""
    n_rows = source.data.shape[0]
    if size == n_rows:
        return source
    chances = None if source.weights is None else np.sign(source.weights)
    return source.subset(_draw(size, n_rows, chances, seed, source.n_threads))


def _draw(size: int, n_rows: int, chances: Floats | None, seed: int, n_threads: int) -> Int64s:
    rng_key = derive_key(seed, Purpose.CRITERION_ROWS)
    return np.sort(draw_distinct(rng_key, size, n_rows, chances, n_threads))


def _scores_beyond(
    plain: list[Solution], beyond: Solution, gap: Gap | None, source: MemoryDataset, n_rows: int
) -> dict[str, float]:
    """Return the scores of the criteria that can drift, for a solution past the largest k."""
    if len(plain) < 2 or not plain[-1].k < beyond.k < n_rows or not beyond.cost:
        return {}
    scores = {
        "calinski_harabasz": _criteria.calinski_harabasz([plain[0], beyond], n_rows)[1],
        "bic": _criteria.bic([beyond], source, n_rows)[0],
    }
    if gap is not None and np.isfinite(gap.references).all():
        # The gap may be a sample's, so it is carried on by the fall in the SSE of all rows.
        fall = _criteria.log_shares([plain[-1], beyond], 2)[1]
        scores["gap"] = gap.values[-1] + gap.references[-1] - gap.references[-2] - fall
    return scores
