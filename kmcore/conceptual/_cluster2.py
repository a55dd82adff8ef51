"""`Cluster2`: clusters that are defined by rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kmcore import _display
from kmcore._arrays import Int32s, Mask
from kmcore._columns import TypedTable
from kmcore._errors import require_rows, warn_few_clusters
from kmcore._estimator import Schema, derived, each
from kmcore._memory import require_memory
from kmcore._parameters import COUNT, Rules, as_seed, choice, integer
from kmcore._sampling import Purpose, derive_key, draw_distinct
from kmcore._threads import thread_limit
from kmcore.conceptual._base import TypedTableClusterer
from kmcore.conceptual._cover import CoverSearch
from kmcore.conceptual._criteria import Criterion, Entropy, Sparseness
from kmcore.conceptual._levels import LEVELS, MOST_LEVELS, Levels, learn_levels
from kmcore.conceptual._rule_text import rule_text, tightest_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Time grows with the square of each, and nobody would read more.
_MOST_CLUSTERS = _MOST_COLUMNS = 100


class Cluster2(TypedTableClusterer):
    """CLUSTER/2: each cluster is a rule, and every row meets exactly one of the rules.

    A rule is a conjunction of conditions on single columns, such as ``age > 40 and plan is basic``.

    Parameters
    ----------
    n_clusters : int, default=4
        At most 100.
    criterion : {"entropy", "sparseness"}, default="entropy"
        "sparseness" is the published one: the combinations of values that a cluster's tightest rule
        allows and no row has. A few odd rows can decide it. "entropy" counts, on a log scale, the
        combinations that are typical of the cluster.
    beam_width : int, default=8
        How many sets of rules the search keeps at each step.
    max_iter : int, default=4
        The most searches. Each but the first starts from new seed rows.
    max_samples : int, default=4000
        The rules are learned from at most so many random rows. All rows are labelled.
    columns, decimal, dayfirst
        As in `TableClustering`. At most 100 columns may be in use.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the sample. Nothing else is random.
    n_threads : int, optional

    Attributes
    ----------
    labels_ : ndarray of int32, shape (n_samples,)
        Clusters are numbered from the largest down.
    rules_ : list of str
        The rule that defines each cluster.
    descriptions_ : list of str
        The tightest rule that each cluster's rows all meet.
    objective_ : float
        The criterion on the sample: nats for each row, or the number of unobserved combinations.
    n_iter_ : int
        The searches that ran.
    column_kinds_ : dict
        How each column was read: as "number", "category" or "date", or "ignore".
    n_clusters_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> from kmcore import Cluster2
    >>> rows = [[21, "rents"], [25, "rents"], [28, "owns"], [52, "owns"], [58, "owns"]]
    >>> model = Cluster2(2).fit(rows)
    >>> model.rules_
    ['column 0 <= 40', 'column 0 > 40']
    >>> model.predict([[35, "owns"], [70, "rents"]]).tolist()
    [0, 1]
    """

    rules_: list[str]
    descriptions_: list[str]
    objective_: float
    n_iter_: int
    _levels_: list[Levels]
    _allows_: Mask

    _rules: ClassVar[Rules] = {
        "n_clusters": integer(1, _MOST_CLUSTERS),
        "criterion": choice("entropy", "sparseness"),
        "beam_width": COUNT,
        "max_iter": COUNT,
        "max_samples": COUNT,
    }
    _stored_as: ClassVar[Schema] = {
        "levels": ("_levels_", each(LEVELS)),
        "allowed_levels": "_allows_",
    }

    def __init__(
        self,
        n_clusters: int = 4,
        *,
        criterion: str = "entropy",
        beam_width: int = 8,
        max_iter: int = 4,
        max_samples: int = 4000,
        columns: Any = None,
        decimal: str | None = None,
        dayfirst: bool | None = None,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.criterion = criterion
        self.beam_width = beam_width
        self.max_iter = max_iter
        self.max_samples = max_samples
        self.columns = columns
        self.decimal = decimal
        self.dayfirst = dayfirst
        self.random_state = random_state
        self.n_threads = n_threads

    @derived
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return len(self._allows_)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the rules.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)
            It may have blank cells.
        y : ignored

        Returns
        -------
        self
        """
        params = self._checked_params()
        k, threads = params.n_clusters, thread_limit(self.n_threads)
        key = derive_key(as_seed(self.random_state), Purpose.RULE_SAMPLE)
        table = self._read(X)
        used, n_rows = table.used, table.n_rows
        require_rows(n_rows, k)
        if len(used) > _MOST_COLUMNS:
            raise ValueError(
                f"X has {len(used):,} usable columns, and Cluster2 takes at most {_MOST_COLUMNS}. "
                "Select some, or use TableClustering and describe its clusters."
            )
        size = min(n_rows, max(params.max_samples, k))
        require_memory(16 * size * len(used) * MOST_LEVELS, f"Searching max_samples={size} rows")
        sample = np.sort(draw_distinct(key, size, n_rows, None, threads))
        levels = [learn_levels(column, values, sample) for column, values in used]
        allows, objective, n_iter = params._search(table.take(sample), levels, threads)
        labels = _labels(table, levels, allows)
        order = np.argsort(-np.bincount(labels), kind="stable")
        allows, labels = allows[order], np.argsort(order).astype(np.int32)[labels]
        if len(allows) < k:
            warn_few_clusters(len(allows), k, "No rule tells more rows apart")
        self._store_fit(
            table,
            labels_=labels,
            rules_=[rule_text([column for column, _ in used], levels, own) for own in allows],
            descriptions_=[tightest_text(used, labels == at) for at in range(len(allows))],
            objective_=objective,
            n_iter_=n_iter,
            _columns_=table.columns,
            _levels_=levels,
            _allows_=allows,
        )
        return self

    def predict(self, X: Any) -> NDArray[np.int32]:
        """Return the cluster whose rule each row meets.

        Parameters
        ----------
        X : data frame, Arrow table or array-like, shape (n_samples, n_features)
            At each condition, a blank or an unseen category goes the way that most rows went.

        Returns
        -------
        ndarray of int32, shape (n_samples,)
        """
        return _labels(self._read_like(X), self._levels_, self._allows_)

    def report(self) -> str:
        """Return each cluster's size and rule, as text."""
        self._check_fitted()
        sizes, n_rows = np.bincount(self.labels_), len(self.labels_)
        return "\n".join(
            _display.section(f"Cluster {at}: {_display.count_of_rows(size, size / n_rows)}", [rule])
            for at, (size, rule) in enumerate(zip(sizes, self.rules_, strict=True))
        )

    def _search(
        self, sample: TypedTable, levels: Sequence[Levels], n_threads: int
    ) -> tuple[Mask, float, int]:
        """Return the levels that each rule allows, the objective and the number of searches."""
        pairs = zip(levels, sample.used, strict=True)
        rows = np.column_stack([own.apply(values) for own, (_, values) in pairs])
        is_ordered = np.array([own.of_code is None for own in levels])
        criterion: Criterion
        if self.criterion == "entropy":
            criterion = Entropy(rows, is_ordered, sample.as_table().numbers)
        else:
            criterion = Sparseness(rows, is_ordered)
        search = CoverSearch(rows, is_ordered, criterion, self.beam_width, n_threads)
        cover, n_iter = search.best(self.n_clusters, self.max_iter)
        objective = criterion.objective(sum(rule.cost for rule in cover))
        return np.array([rule.allows for rule in cover]), objective, n_iter


def _labels(table: TypedTable, levels: Sequence[Levels], allows: Mask) -> Int32s:
    used, is_tested = table.used, np.asarray(~allows.all(axis=2))
    tested = np.flatnonzero(is_tested.any(axis=0)).tolist()
    cells = {at: levels[at].apply(used[at][1]) for at in tested}
    labels = np.zeros(table.n_rows, np.int32)
    for cluster in range(1, len(allows)):
        tests = [allows[cluster, at][cells[at]] for at in tested if is_tested[cluster, at]]
        labels[np.logical_and.reduce(tests)] = cluster
    return labels
