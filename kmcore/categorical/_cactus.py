"""CACTUS: clusters of categorical rows as readable regions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmcore._errors import ParameterError, not_fitted, warn_convergence
from kmcore._estimator import TableClusterer
from kmcore._input import check_aligned, encode_table
from kmcore._parameters import check_int, check_real
from kmcore._threads import thread_limit
from kmcore.categorical._regions import Regions, find_candidates, pair_lifts, region_lifts
from kmcore.categorical._values import Values, require_two_columns, scaled_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kmcore._input import Table

# The summaries hold a number for each pair of values, and take about 600 MB at this limit.
MAX_VALUES = 5_000


class CACTUS(TableClusterer):
    """Find regions of a categorical table that hold more rows than expected.

    A region allows a set of values in each of its columns. Two values of different columns are
    strongly connected if they share more than `alpha` times the rows that they would if all
    pairs of those columns' values were equally common. A candidate is a region whose values are
    all strongly connected, and that no other value can join. It is kept if it holds more than
    `alpha` times its expected rows (Ganti, Gehrke and Ramakrishnan 1999).

    Every column is taken as categorical, and one with a single value is ignored. A missing or
    unseen cell keeps its row out of the regions that restrict its column.

    Parameters
    ----------
    alpha : float, default=1.5
        At least 1. Larger values give fewer and denser regions. Two equal groups in yes-or-no
        columns reach at most 2; columns of many values bear 3 or more.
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
        Each maps its columns, by name or else by position, to lists of values. Regions may
        overlap. The clusters come first, then the regions whose rows all went to others; both
        by falling support.
    supports_ : ndarray of shape (n_regions,)
        The number, or the weight, of the rows inside each region.
    lifts_ : ndarray of shape (n_regions,)
        The support over the expected support.
    n_clusters_ : int
        How many regions label a row of positive weight.
    n_candidates_ : int
    labels_ : ndarray of int32, shape (n_samples,)
        The best-supported region that holds each row, or -1.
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

    def __init__(
        self,
        alpha: float = 1.5,
        *,
        min_columns: int | None = 2,
        min_support: float = 0.0,
        max_candidates: int = 100_000,
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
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
            A row of weight w counts as w rows.
        """
        alpha = check_real("alpha", self.alpha, 1)
        min_support = check_real("min_support", self.min_support, 0)
        if min_support > 1:
            raise ParameterError(
                f"min_support must be a share of the rows, from 0 to 1; got {self.min_support!r}."
            )
        most = check_int("max_candidates", self.max_candidates, 1)
        threads = thread_limit(self.n_threads)
        table = encode_table(X)
        require_two_columns(table, "CACTUS")
        check_aligned(X=X, sample_weight=sample_weight)
        weights, exponent = scaled_weights(sample_weight, table.shape[0])
        total = float(table.shape[0] if weights is None else weights.sum())
        values = Values(table.categories)
        _require_few_values(table, values)
        seen = values.totals(table, weights) > 0
        domains = np.bincount(values.column_of[seen], minlength=table.shape[1])
        min_columns = self._check_min_columns(domains)
        rows = values.rows(table, weights, threads)

        pairs = pair_lifts(rows, values, domains, total)
        candidates = find_candidates(pairs > alpha, values.column_of, min_columns, most)
        if candidates is None:
            raise ValueError(
                f"The search for regions went past max_candidates={most}. Raise alpha, which is "
                f"{alpha:g}, so that fewer values are connected; or raise max_candidates. "
                f"Measurements connect too much: {_binning_advice(table, values)}"
            )
        supports = rows.supports(*candidates)
        lifts = region_lifts(candidates, supports, values.column_of, domains, total)
        dense = lifts > alpha
        kept = np.flatnonzero(dense & (supports / total >= min_support))
        if not len(kept):
            why = _why_none(alpha, pairs.max(initial=0), min_columns, supports[dense] / total)
            warn_convergence(f"CACTUS found no region, so every label is -1. {why}")
        kept = _ranked(candidates, supports, kept)

        # Regions that win no row go last, which leaves no gaps among the labels.
        firsts = rows.first_regions(*candidates.take(kept))
        wins = np.bincount(firsts + 1, weights, len(kept) + 1)[1:] > 0
        clusters = candidates.take(kept[wins])
        kept = np.concatenate((kept[wins], kept[~wins]))
        self._store_table_fit(
            table,
            labels_=rows.first_regions(*clusters),
            regions_=_readable(candidates.take(kept), table),
            supports_=np.ldexp(supports[kept], exponent),
            lifts_=lifts[kept],
            n_clusters_=len(clusters.starts) - 1,
            n_candidates_=len(supports),
            _starts_=clusters.starts.tolist(),
            _members_=clusters.members.tolist(),
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the best-supported cluster whose region holds each row, or -1.

        Parameters
        ----------
        X : array-like or data frame, shape (n_samples, n_features)
        """
        table = self._check_table(X)
        rows = Values(self.categories_).rows(table, None, thread_limit(self.n_threads))
        starts, members = np.array(self._starts_, np.int64), np.array(self._members_, np.int32)
        return rows.first_regions(starts, members)

    def describe(self) -> str:
        """Return the clusters as text: each one's support and lift, then a line for a column."""
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        lines = []
        for label, region in enumerate(self.regions_[: self.n_clusters_]):
            support, lift = self.supports_[label], self.lifts_[label]
            lines.append(f"Cluster {label}: support {support:.10g}, {lift:.3g} times the expected")
            for key, allowed in region.items():
                title = key if isinstance(key, str) else f"column {key}"
                lines.append(f"  {title}: {', '.join(map(str, allowed))}")
        return "\n".join(lines) or "No clusters."

    def _check_min_columns(self, domains: NDArray[np.int64]) -> int:
        if self.min_columns is None:
            return max(int(np.count_nonzero(domains > 1)), 2)
        min_columns = check_int("min_columns", self.min_columns, 2)
        if min_columns > len(domains):
            raise ParameterError(f"min_columns is {min_columns}, but X has {len(domains)} columns.")
        return min_columns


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


def _why_none(alpha: float, strongest: float, min_columns: int, shares: NDArray[Any]) -> str:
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


def _ranked(regions: Regions, supports: NDArray[np.float64], kept: NDArray[Any]) -> NDArray[Any]:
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
