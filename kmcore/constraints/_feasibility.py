"""Whether any clustering meets the hard constraints.

Once must-links are contracted, cannot-links make this a graph coloring problem, which is
NP-complete (Davidson and Ravi 2005). Bounds on sizes add bin packing. Quick refutations come first,
and then searches under a budget. `check` is the public form, and `ConstrainedKMeans` takes its
feasible labels from `Problem`.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np

from kmcore._arrays import Indices, Int32s, Int64s
from kmcore._errors import ConstraintSearchError, InfeasibleConstraintsError
from kmcore._estimator import Stored
from kmcore._input import as_labels, check_aligned
from kmcore._native.coloring import Colorer
from kmcore._native.pair_graph import are_together
from kmcore._parameters import check_int
from kmcore.constraints._allowed import (
    Bits,
    allowed_for_nodes,
    flow_labels,
    read_allowed,
    unpacked,
    with_anchors,
)
from kmcore.constraints._assignment import AssignmentSearch, RandomCosts
from kmcore.constraints._bin_packing import NO_PLACEMENT, fill_counts, pack, refute_groups
from kmcore.constraints._capacities import cluster_namings, read_capacities, read_demands
from kmcore.constraints._graph import contract, find_leaders, first_of_group
from kmcore.constraints._knowledge import Knowledge, read_knowledge
from kmcore.constraints._sizes import refute_bounds
from kmcore.constraints._witness import Witness, odd_cycle, witness_of_nodes, witness_of_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray


# About a second.
SEARCH_BUDGET = 300_000_000

# The search for a clique gets one step in this many, and so does that for a coloring near a hint
# when another is at hand.
_CLIQUE_SHARE = 30
_REPAIR_SHARE = 1000


def _no_pairs() -> Int64s:
    return np.empty((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Verdict(Stored):
    """The answer of `check`. It is true only if the constraints are feasible.

    Attributes
    ----------
    status : {"feasible", "infeasible", "unknown"}
    reason : str
    rows : ndarray, shape (n,)
        If infeasible, the rows of a contradiction.
    pairs : ndarray, shape (m, 2)
        Its pairs. With the labels and groups of `rows`, they alone are infeasible. Bounds
        on sizes are refuted by the arithmetic in `reason`, or by trying every placement.
    must_link, cannot_link : ndarray, shape (m, 2)
        The same pairs, by kind.
    labels : ndarray of int32, or None
        If feasible, a cluster for each row that meets every constraint.
    """

    status: Literal["feasible", "infeasible", "unknown"]
    reason: str
    rows: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.int64))
    must_link: NDArray[Any] = field(default_factory=_no_pairs)
    cannot_link: NDArray[Any] = field(default_factory=_no_pairs)
    labels: NDArray[np.int32] | None = None

    @property
    def pairs(self) -> NDArray[Any]:
        """The must-links of the contradiction, then its cannot-links."""
        return np.concatenate((self.must_link, self.cannot_link))

    def __bool__(self) -> bool:
        return self.status == "feasible"


def check(
    n_samples: int,
    n_clusters: int,
    *,
    must_link: Any = None,
    cannot_link: Any = None,
    must_link_groups: Any = None,
    known_labels: Any = None,
    size_min: Any = None,
    size_max: Any = None,
    balanced: bool = False,
    balance_tolerance: float = 0.0,
    size_weight: Any = None,
    allowed: Any = None,
    search_budget: int = SEARCH_BUDGET,
) -> Verdict:
    """Tell whether the rows can fill `n_clusters` clusters and meet every constraint.

    The question is NP-complete, so the answer may be "unknown".

    Parameters
    ----------
    n_samples, n_clusters : int
    must_link, cannot_link, must_link_groups, known_labels, search_budget
        As in `ConstrainedKMeans`. Pairs name rows by position.
    size_min, size_max, balanced, balance_tolerance, size_weight, allowed
        Likewise. With any of these, only `size_min` keeps a cluster from being empty. For
        `max_radius` around fixed centers, pass the rows within it as `allowed`.

    Returns
    -------
    Verdict

    Examples
    --------
    >>> from kmcore.constraints import check
    >>> verdict = check(5, 2, must_link=[(0, 1), (1, 2)], cannot_link=[(0, 2), (3, 4)])
    >>> verdict.status, verdict.rows.tolist(), verdict.pairs.tolist()
    ('infeasible', [0, 1, 2], [[0, 1], [1, 2], [0, 2]])
    """
    n_rows, n_clusters = (
        check_int("n_samples", n_samples, 1),
        check_int("n_clusters", n_clusters, 1),
    )
    labels = as_labels(known_labels, n_rows, "known_labels")
    check_aligned(
        known_labels=known_labels,
        must_link_groups=must_link_groups,
        size_weight=size_weight,
        allowed=allowed,
    )
    namings = [labels.classes_of_clusters(n_clusters).tolist()]
    demands = read_demands(size_weight, n_rows)
    bounds = ("size_max", size_max), ("size_min", size_min)
    namings = cluster_namings(namings, demands, n_clusters, *bounds)
    known = read_knowledge(
        n_rows,
        n_clusters,
        None,
        capacities=read_capacities(
            demands,
            n_clusters,
            size_min=size_min,
            size_max=size_max,
            balanced=balanced,
            balance_tolerance=balance_tolerance,
            namings=namings,
        ),
        allowed=read_allowed(allowed, n_rows, n_clusters, namings),
        must_link=must_link,
        cannot_link=cannot_link,
        must_link_groups=must_link_groups,
        labels=labels,
    )
    try:
        problem = Problem(known, check_int("search_budget", search_budget, 0))
        return Verdict("feasible", "Every constraint can be met.", labels=problem.any_labels())
    except InfeasibleConstraintsError as error:
        together, apart = error.must_link, error.cannot_link
        return Verdict("infeasible", str(error), error.rows, together, apart)
    except ConstraintSearchError as error:
        return Verdict("unknown", str(error))


class Problem:
    """The graph of some constraints, and colorings of it. Making one tries the quick refutations.

    The long search waits until a coloring is needed, since a fit can then give it a good hint.
    The first `n_fixed` clusters may be empty.

    Attributes
    ----------
    is_general : bool
        Whether there are several capacities, allowed clusters or a radius.
    needs_packing : bool
        Whether that is so, or sizes meet demands or rows that are tied to others. All rows are then
        nodes.
    allowed : ndarray of uint8, or None
        The clusters that each node may join, as bits.
    """

    def __init__(self, known: Knowledge, budget: int, n_fixed: int = 0) -> None:
        self.known, self.budget, sizes = known, budget, known.sizes
        self._leaders = find_leaders(known)
        self._refute_groups(known.n_clusters - n_fixed)
        for capacity in known.capacities:
            refute_bounds(capacity)
            refute_groups(known, capacity, self._leaders)
        graph = contract(known, self._leaders)
        self._needs_search = len(known.capacities) > 1 or known.allowed is not None
        self.is_general = self._needs_search or known.sq_radius is not None
        self.needs_packing = self.is_general or (
            sizes is not None and (sizes.demands is not None or graph.n_movable > 0)
        )
        self.graph = graph = contract(known, self._leaders, True) if self.needs_packing else graph
        self.allowed: Bits | None = None
        if known.allowed is not None:
            self.allowed = allowed_for_nodes(known, self._leaders, graph)
        self._restarts = itertools.count()
        self._packing: Int32s | None = None
        self.hard = hard = graph.edges.where(graph.edges.strengths == math.inf)
        self._colorer = Colorer(hard.starts, hard.neighbors, graph.pins, known.n_clusters)
        self._colors: Int32s | None = None
        if self._colorer.core_size and self._search(None, 0) is None:
            self._refute_by_clique()

    def coloring(self, hint: Int32s | None) -> Int32s:
        """Return clusters for the nodes that break no hard edge, near `hint` if possible."""
        if self._colors is not None:
            self._search(hint, self.budget // _REPAIR_SHARE)
        elif self._search(hint, self.budget) is None:
            raise self._exhausted()
        assert self._colors is not None
        return self._colors

    def packing(self, hint: Int32s | None) -> Int32s:
        """Return a coloring that meets the sizes too, near a `hint` that is a coloring."""
        if self._needs_search:
            self._packing = self._search_packing() if self._packing is None else self._packing
            return self._packing
        if self.known.sizes is None:
            return self.coloring(hint)
        budget = self.budget if self._packing is None else self.budget // _REPAIR_SHARE
        colors = self.coloring(None) if hint is None else hint
        found = pack(self.graph, self.hard, self.known.sizes, colors, next(self._restarts), budget)
        self._packing = self._packing if found is None else found
        if self._packing is None:
            raise self._exhausted()
        return self._packing

    def _search_packing(self) -> Int32s:
        """Return any labels under several capacities or allowed clusters."""
        known = self.known
        search = AssignmentSearch(
            self.graph, self.hard, known.capacities, self.allowed, known.n_clusters
        )
        for attempt in itertools.count():
            before = search.work
            search.restart(attempt)
            costs = RandomCosts(search.blocks, known.n_clusters, attempt)
            is_quick = attempt == 0 and search.is_large
            if (is_quick and search.fit_quickly(costs)) or search.solve(costs, None, attempt):
                return search.labels
            if attempt == 0 and (labels := self._decide_parts()) is not None:
                return labels
            if fits := search.branch(search.work - before):
                return search.labels
            if fits is not None:
                raise InfeasibleConstraintsError(
                    f"{NO_PLACEMENT} Widen allowed or the bounds, or change n_clusters."
                )
            if search.work >= self.budget:
                break
        raise self._exhausted()

    def _decide_parts(self) -> Int32s | None:
        """Test the allowed clusters against the cannot-links, and against each capacity alone.

        Returns labels if one such test was the whole problem.
        """
        known, graph, bits, labels = self.known, self.graph, self.allowed, None
        if bits is None:
            return None
        for sizes in known.capacities:
            labels = flow_labels(known, graph, bits, sizes)
        if len(self.hard.neighbors) == 0:
            return labels if len(known.capacities) == 1 else None
        edges, count = with_anchors(self.hard, bits, known.n_clusters), len(graph.pins)
        pins = np.concatenate((graph.pins, np.arange(known.n_clusters, dtype=np.int32)))
        colorer = Colorer(edges.starts, edges.neighbors, pins, known.n_clusters)
        colors, stuck = colorer.solve(None, self.budget)
        if stuck is not None:
            fact = "Every way to place these rows in their allowed clusters breaks a constraint"
            self._refute_with(fact, stuck[stuck < count], True)
        if colors is None or known.capacities:
            return None
        firsts = unpacked(bits, known.n_clusters).argmax(axis=1).astype(np.int32)
        return np.where(np.diff(self.hard.starts) > 0, colors[:count], firsts)

    def _exhausted(self) -> ConstraintSearchError:
        remedy = (
            " or n_clusters, or make pairs soft with a finite cannot_link_weight"
            if self.known.sizes is None
            else ", widen size_min, size_max or balance_tolerance, or make any pairs soft"
        )
        return ConstraintSearchError(
            f"search_budget={self.budget} ran out before the hard constraints were met with "
            f"n_clusters={self.known.n_clusters}, or shown to contradict each other. Raise "
            f"search_budget{remedy}."
        )

    def any_labels(self) -> Int32s:
        """Return feasible labels for the rows. Without sizes they use every cluster."""
        node_of, leaders, sizes = self.graph.node_of, self._leaders, self.known.sizes
        if self.needs_packing:
            return self.packing(None)[node_of]
        if sizes is not None:
            return fill_counts(self.graph.row_pins(), sizes)
        labels = np.append(self.coloring(None), np.int32(0))[node_of]
        unused = np.setdiff1d(np.arange(self.known.n_clusters), labels)
        # Each cluster keeps one group, its pinned one if it has any. The others are spare.
        groups = np.flatnonzero(leaders == np.arange(len(leaders)))
        groups = groups[np.argsort(self.graph.row_pins()[groups] < 0, kind="stable")]
        _, keepers = np.unique(labels[groups], return_index=True)
        spare = np.delete(groups, keepers)[: len(unused)]
        labels[spare] = unused[: len(spare)]
        return labels[leaders]

    def _search(self, hint: Int32s | None, budget: int) -> Int32s | None:
        colors, stuck = self._colorer.solve(hint, budget)
        if stuck is not None:
            self._refute_nodes(stuck)
        if colors is not None:
            self._colors = colors
        return colors

    def _refute_groups(self, n_needed: int) -> None:
        known, leaders = self.known, self._leaders
        refute_contradictions(known, leaders)
        n_groups = np.count_nonzero(leaders == np.arange(known.n_rows))
        if n_groups < n_needed:
            _refute(
                f"The rows form only {n_groups} groups that must each stay together, too few "
                f"for n_clusters={known.n_clusters}.",
                witness_of_rows(known, leaders, _no_pairs(), np.arange(known.n_rows)),
            )

    def _refute_by_clique(self) -> None:
        clique = self._colorer.find_clique(self.budget // _CLIQUE_SHARE + len(self.hard.neighbors))
        if clique is not None:
            self._refute_with(f"{len(clique)} rows or groups must all be apart", clique, False)

    def _refute_nodes(self, stuck: Int32s) -> NoReturn:
        """Raise with the simplest proof at hand, given nodes that have no coloring."""
        self._refute_by_clique()
        if self.known.n_clusters == 2 and (cycle := odd_cycle(self.hard, stuck[0])) is not None:
            self._refute_with(f"Cannot-links form a cycle of odd length {len(cycle)}", cycle, False)
        self._refute_with("Every way to place these rows breaks a constraint", stuck, True)

    def _refute_with(self, fact: str, nodes: Int32s, by_labels: bool) -> NoReturn:
        _refute(
            f"{fact}, with n_clusters={self.known.n_clusters}.",
            witness_of_nodes(self.known, self._leaders, self.graph, nodes, by_labels),
        )


def refute_contradictions(known: Knowledge, leaders: Indices) -> None:
    """Raise if the constraints fail for any number of clusters."""
    apart, no_rows = known.cannot_link.hard(), np.empty(0, np.intp)
    if (inside := are_together(apart, leaders.astype(np.int32))).any():
        pair = apart[[inside.argmax()]]
        _refute(
            "A cannot-link parts a row from itself."
            if pair[0, 0] == pair[0, 1]
            else "A cannot-link parts two rows that must be together.",
            witness_of_rows(known, leaders, pair, no_rows),
        )
    labelled = np.flatnonzero(known.pins >= 0)
    mates = first_of_group(leaders[labelled], labelled)
    if (differ := known.pins[labelled] != known.pins[mates]).any():
        rows = np.array([mates[differ.argmax()], labelled[differ.argmax()]])
        _refute(
            "Rows that must be together have different labels.",
            witness_of_rows(known, leaders, _no_pairs(), rows),
        )


def _refute(fact: str, witness: Witness) -> NoReturn:
    reason = (
        f"{fact} {witness.description} Correct or drop one of these constraints, or make pairs "
        "soft with a finite must_link_weight and cannot_link_weight in ConstrainedKMeans."
    )
    raise InfeasibleConstraintsError(reason, witness.rows, witness.must_link, witness.cannot_link)
