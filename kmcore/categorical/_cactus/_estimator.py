"""The public class of CACTUS (Ganti, Gehrke and Ramakrishnan 1999).

`fit` runs the default or the published method. Both end with regions, which describe the clusters
by the values that they allow in each column.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from kmcore._arrays import Array, Floats, Int32s, Int64s, Mask
from kmcore._display import column_title, one_line, section
from kmcore._errors import ParameterError, warn_convergence
from kmcore._estimator import Schema, TableClusterer
from kmcore._input import Table, check_aligned, encode_table
from kmcore._parameters import COUNT, NONE, Rules, choice, integer, real
from kmcore._threads import thread_limit
from kmcore.categorical._cactus._associations import grow_cliques, pair_evidence
from kmcore.categorical._cactus._cover import Cover
from kmcore.categorical._cactus._regions import Regions, find_candidates, pair_lifts, region_lifts
from kmcore.categorical._values import Values, require_two_columns, scaled_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._native import engine

# The summaries hold a number for each pair of values, and take about 600 MB at this limit.
MAX_VALUES = 5_000
# Weights count as rows up to this total. Beyond it, rounding would pass for evidence.
_MOST_COUNTED = 1e9


class _Job(NamedTuple):
    """The rows of a fit, with weights over ``2**exponent``, and its checked parameters."""

    table: Table
    values: Values
    rows: engine.ValueRows
    weights: Floats | None
    exponent: int
    total: float
    totals: Floats
    alpha: float
    min_columns: int
    min_support: float
    max_candidates: int
    n_threads: int


class CACTUS(TableClusterer):
    """Find regions of a categorical table that hold more rows than expected.

    A region allows a set of values in each of its columns. Two values of different columns are
    strongly connected if they share more rows than expected. A candidate is a region whose values
    are all strongly connected, and that no other value can join (Ganti, Gehrke and Ramakrishnan
    1999). By default the expectation comes from the values' own shares, a few nearly disjoint
    regions are chosen and refined, and each row goes to the nearest.

    Every column is taken as categorical, and one with a single value is ignored. A missing or
    unseen cell counts neither for nor against a region, but the row is not in its support.

    Parameters
    ----------
    alpha : float, default=1.5
        At least 1. The odds ratio that connected values exceed; with "published", the ratio of
        their rows to the expected rows. Larger values give fewer and denser regions.
    method : {"marginal", "published"}, default="marginal"
        "marginal" connects values only if a test of independence agrees, and chooses among the
        candidates on at most 16,384 evenly spread rows. "published" expects the values of a
        column to be equally common, lists every dense region, and labels only the rows inside.
    min_columns : int or None, default=2
        The fewest columns that a region restricts. None means all that vary, which leaves out
        the subspace clusters.
    min_support : float, default=0.0
        The least share of the rows that a region holds, from 0 to 1.
    max_candidates : int, default=100_000
        The fit raises if there are more candidates, or if the search for them takes more work
        than so many would.
    n_threads : int or None, default=None
        The most threads to use. Results do not depend on it.

    Attributes
    ----------
    regions_ : list of dict
        Each maps its columns, by name or else by position, to lists of values. They come by
        falling support, and may overlap. With "marginal", each is the core of a cluster: the
        columns that give the highest support times log lift. With "published", the regions whose
        rows all went to others come last.
    supports_ : ndarray of shape (n_regions,)
        The number, or the weight, of the rows inside each region.
    lifts_ : ndarray of shape (n_regions,)
        The support over the expected support.
    n_clusters_ : int
        How many regions label a row of positive weight.
    n_candidates_ : int
    labels_ : ndarray of int32, shape (n_samples,)
        Each row's cluster as `predict` gives it, or -1.
    categories_ : list of ndarray
        The values of each column.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` has column names.

    Examples
    --------
    >>> from kmcore import CACTUS
    >>> X = [["tea", "milk"], ["tea", "lemon"], ["beer", "nuts"]] * 5 + [["beer", "milk"]]
    >>> model = CACTUS().fit(X)
    >>> model.regions_
    [{0: ['tea'], 1: ['lemon', 'milk']}, {0: ['beer'], 1: ['nuts']}]
    >>> model.predict([["beer", "nuts"], ["beer", "milk"]]).tolist()
    [1, -1]
    """

    regions_: list[dict[Any, list[Any]]]
    supports_: NDArray[np.float64]
    lifts_: NDArray[np.float64]
    n_clusters_: int
    n_candidates_: int
    _starts_: list[int]
    _members_: list[int]
    # What each value adds to a row's score for each cluster, and then for each region of noise.
    # None if the regions themselves label the rows.
    _scores_: Floats | None = None

    _stored_as: ClassVar[Schema] = {
        "region_starts": "_starts_",
        "region_values": "_members_",
        "value_scores": "_scores_",
    }

    _rules: ClassVar[Rules] = {
        "alpha": real(1),
        "method": choice("marginal", "published"),
        "min_columns": integer(2) | NONE,
        "min_support": real(0, 1),
        "max_candidates": COUNT,
    }

    def __init__(
        self,
        alpha: float = 1.5,
        *,
        method: str = "marginal",
        min_columns: int | None = 2,
        min_support: float = 0.0,
        max_candidates: int = 100_000,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.method = method
        self.min_columns = min_columns
        self.min_support = min_support
        self.max_candidates = max_candidates
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the regions, and label the rows.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight w counts as w rows, though small weights do not make the tests of
            independence count fewer than Kish's effective number of rows.
        """
        params = self._checked_params()
        threads = thread_limit(self.n_threads)
        table = encode_table(X)
        require_two_columns(table, "CACTUS")
        check_aligned(X=X, sample_weight=sample_weight)
        weights, exponent = scaled_weights(sample_weight, table.shape[0])
        total = float(table.shape[0] if weights is None else weights.sum())
        values = Values(table.categories)
        _require_few_values(table, values)
        totals = values.totals(table, weights)
        min_columns = self._check_min_columns(values.domains(totals))
        rows = values.rows(table, weights, threads)
        limits = params.alpha, min_columns, params.min_support, params.max_candidates, threads
        job = _Job(table, values, rows, weights, exponent, total, totals, *limits)
        self._store_table_fit(
            table, **(_marginal if params.method == "marginal" else _published)(job)
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return each row's nearest cluster, or -1 if it has too few of that cluster's values.

        After a fit with "published", return the best-supported region that holds the row, or -1.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        """
        table = self._check_table(X)
        rows = Values(self.categories_).rows(table, None, thread_limit(self.n_threads))
        if self._scores_ is not None:
            return _nearest(rows, self._scores_, self.n_clusters_)
        starts, members = np.array(self._starts_, np.int64), np.array(self._members_, np.int32)
        return rows.first_regions(starts, members)

    def describe(self) -> str:
        """Return the clusters as text: each one's support and lift, then a line for a column."""
        self._check_fitted()
        sections = []
        for label, region in enumerate(self.regions_[: self.n_clusters_]):
            support, lift = self.supports_[label], self.lifts_[label]
            heading = f"Cluster {label}: support {support:.10g}, {lift:.3g} times the expected"
            lines = [
                f"{column_title(key)}: {', '.join(map(one_line, allowed))}"
                for key, allowed in region.items()
            ]
            sections.append(section(heading, lines))
        return "\n".join(sections) or "No clusters."

    def _check_min_columns(self, domains: Int64s) -> int:
        if self.min_columns is None:
            return max(int(np.count_nonzero(domains > 1)), 2)
        min_columns = int(self.min_columns)
        if min_columns > len(domains):
            raise ParameterError(f"min_columns is {min_columns}, but X has {len(domains)} columns.")
        return min_columns


def _marginal(job: _Job) -> dict[str, Any]:
    """Return the fitted attributes of the default method."""
    values, unit = job.values, _rows_per_weight(job)
    strengths = pair_evidence(job.rows, values, unit, job.alpha)
    candidates = grow_cliques(strengths, values, values.domains(job.totals))
    if len(candidates) > job.max_candidates:
        raise _too_many_candidates(job)
    cover = Cover(job.table, values, job.weights, job.totals, unit, job.alpha, job.n_threads)
    regions, noise = cover.choose(candidates)
    cores = cover.cores(regions + noise, job.rows, job.min_columns, job.min_support)
    found = [(core, region) for core, region in zip(cores, regions, strict=False) if core]
    found.sort(key=lambda pair: (-pair[0].support, pair[0].members))
    while True:
        scores = cover.scores([region for _, region in found] + noise)
        labels = _nearest(job.rows, scores, len(found))
        if (wins := _wins(job, labels, len(found))).all():
            break
        found = list(itertools.compress(found, wins))
    if not found:
        why = "No two values occur together more often than chance and alpha allow."
        if regions:
            why = "None is wide and dense enough: lower min_columns, min_support or alpha."
        _warn_of_none(why)
    return {
        "labels_": labels,
        "regions_": _readable(Regions.of([core.members for core, _ in found]), job.table),
        "supports_": np.ldexp([core.support for core, _ in found], job.exponent),
        "lifts_": np.array([core.lift for core, _ in found]),
        "n_clusters_": len(found),
        "n_candidates_": len(candidates),
        "_scores_": scores,
    }


def _published(job: _Job) -> dict[str, Any]:
    """Return the fitted attributes of the published method."""
    values, rows, alpha, total = job.values, job.rows, job.alpha, job.total
    domains = values.domains(job.totals)
    pairs = pair_lifts(rows, values, domains, total)
    candidates = find_candidates(
        pairs > alpha, values.column_of, job.min_columns, job.max_candidates
    )
    if candidates is None:
        raise _too_many_candidates(job)
    supports = rows.supports(*candidates)
    lifts = region_lifts(candidates, supports, values.column_of, domains, total)
    dense = lifts > alpha
    kept = np.flatnonzero(dense & (supports / total >= job.min_support))
    if not len(kept):
        strongest = pairs.max(initial=0)
        _warn_of_none(_why_none(alpha, strongest, job.min_columns, supports[dense] / total))
    kept = _ranked(candidates, supports, kept)

    # Regions that win no row go last, which leaves no gaps among the labels.
    wins = _wins(job, rows.first_regions(*candidates.take(kept)), len(kept))
    clusters = candidates.take(kept[wins])
    kept = np.concatenate((kept[wins], kept[~wins]))
    return {
        "labels_": rows.first_regions(*clusters),
        "regions_": _readable(candidates.take(kept), job.table),
        "supports_": np.ldexp(supports[kept], job.exponent),
        "lifts_": lifts[kept],
        "n_clusters_": len(clusters.starts) - 1,
        "n_candidates_": len(supports),
        "_starts_": clusters.starts.tolist(),
        "_members_": clusters.members.tolist(),
    }


def _nearest(rows: engine.ValueRows, scores: Floats, count: int) -> Int32s:
    """Return each row's nearest region, or -1 if that is not one of the first `count`."""
    labels = rows.nearest_regions(scores)
    labels[labels >= count] = -1
    return labels


def _rows_per_weight(job: _Job) -> float:
    """Return how many rows a scaled weight of 1 counts as in a test of independence."""
    if job.weights is None:
        return 1.0
    with np.errstate(over="ignore", under="ignore"):
        given, effective = np.ldexp(1.0, job.exponent), job.total / (job.weights**2).sum()
    return float(min(max(given, effective), _MOST_COUNTED / job.total))


def _wins(job: _Job, labels: Int32s, count: int) -> Mask:
    """Tell which regions label a row of positive weight."""
    return np.bincount(labels + 1, job.weights, count + 1)[1:] > 0


def _warn_of_none(why: str) -> None:
    warn_convergence(f"CACTUS found no region, so every label is -1. {why}")


def _too_many_candidates(job: _Job) -> ValueError:
    return ValueError(
        f"The search for regions went past max_candidates={job.max_candidates}. Raise alpha, which "
        f"is {job.alpha:g}, so that fewer values are connected; or raise max_candidates. "
        f"Measurements connect too much: {_binning_advice(job.table, job.values)}"
    )


def _require_few_values(table: Table, values: Values) -> None:
    if values.count > MAX_VALUES:
        raise ValueError(
            f"CACTUS takes at most {MAX_VALUES:,} values over all columns, but X has "
            f"{values.count:,}: {_binning_advice(table, values)}"
        )


def _binning_advice(table: Table, values: Values) -> str:
    largest = int(values.sizes.argmax())
    return (
        "drop or bin the columns with most values, such as column "
        f"{table.keys[largest]!r} with {values.sizes[largest]:,}."
    )


def _why_none(alpha: float, strongest: float, min_columns: int, shares: Array) -> str:
    """Name the parameter to change. `shares` are the supports of the regions that are dense."""
    if strongest <= 1:
        return "No two values occur together more often than expected."
    if strongest <= alpha:
        return f"alpha is {alpha:g}, but the strongest pair reaches {strongest:.3g}: lower alpha."
    if len(shares):
        return f"The largest holds {shares.max():.3g} of the rows: lower min_support."
    if min_columns > 2:
        return f"None of {min_columns} columns is dense enough: lower min_columns or alpha."
    return "No candidate holds enough rows: try another alpha."


def _ranked(regions: Regions, supports: Floats, kept: Array) -> Array:
    """Sort by falling support, and ties by their values, not by the order of the search."""
    keys = zip((-supports[kept]).tolist(), regions.take(kept).split(), kept.tolist(), strict=True)
    return np.array([region for *_, region in sorted(keys)], np.intp)


def _readable(regions: Regions, table: Table) -> list[dict[Any, list[Any]]]:
    columns = zip(table.keys, table.categories, strict=True)
    meanings = [(key, value) for key, categories in columns for value in categories]
    readable = []
    for members in regions.split():
        region: dict[Any, list[Any]] = {}
        for key, value in map(meanings.__getitem__, members):
            region.setdefault(key, []).append(value)
        readable.append(region)
    return readable
