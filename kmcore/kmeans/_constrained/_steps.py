"""The steps of `ConstrainedKMeans` between its checked arguments and its stored result.

`_estimator` reads the user's arguments. This base class learns the metric and the weights if that
is asked for, chooses the initializations, and runs `_solver`.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Floats
from kmcore._data import MemoryDataset, cost_as_float, group_means
from kmcore._lloyd import Initializations, PlainSolver, Run, best_run
from kmcore.constraints._capacities import Demands
from kmcore.constraints._feasibility import Problem
from kmcore.constraints._knowledge import Knowledge
from kmcore.constraints._violations import find_violations
from kmcore.kmeans._base import is_auto
from kmcore.kmeans._constrained._general_assigner import MatchedInitializations
from kmcore.kmeans._constrained._radius import with_radius
from kmcore.kmeans._constrained._solver import ConstrainedSolver
from kmcore.kmeans._label_weight import FindCenters, count_errors, with_label_weight
from kmcore.kmeans._learning_model import LearningModel, map_centers
from kmcore.seeding._initializer import Initializer, seeding_name
from kmcore.seeding._labelled import class_means

# What ``n_init="auto"`` stands for under a learned metric, with the inits that otherwise run once.
_LEARNING_RESTARTS, _RANDOM_INITS = 8, ("auto", "k-means++", "k-means||")


class Job(NamedTuple):
    """What a fit knows before it has a number of clusters.

    Attributes
    ----------
    fixed : ndarray or None
        The fixed centers, in the form of the rows.
    are_auto : tuple of bool
        Whether the weight of the must-links is "auto", and that of the cannot-links.
    radius : tuple
        ``max_radius``, and the metric that it is given in.
    find_centers : callable
        A fit with default settings, for the validation of ``label_weight``.
    """

    source: MemoryDataset
    demands: Demands
    fixed: Array | None
    are_auto: tuple[bool, ...]
    radius: tuple[float | None, str]
    budget: int
    seed: int
    find_centers: FindCenters


class ConstrainedModel(LearningModel):
    """A model that can fit under a `Knowledge`."""

    def _run(self, job: Job, known: Knowledge) -> tuple[MemoryDataset, Run, dict[str, Any]]:
        """Return the rows that were clustered, the best run, and the other fitted attributes."""
        source, fixed = weighted_by_demand(job.source, known, job.demands), job.fixed
        rows, metric = self._in_learned_metric(source, known)
        # "auto" is a distance, so its value has to wait for the metric.
        auto = _auto_weight(rows) if any(job.are_auto) else None
        together, apart = (
            pairs._replace(weights=np.broadcast_to(auto or 0.0, len(pairs.rows)))
            if is_given
            else pairs
            for pairs, is_given in zip(
                (known.must_link, known.cannot_link), job.are_auto, strict=True
            )
        )
        known = known._replace(must_link=together, cannot_link=apart)
        weight = self._label_weight(source, known, job.seed, job.find_centers)
        rows, known = with_label_weight(rows, known, weight)
        n_fixed, start = 0 if fixed is None else len(fixed), fixed
        rows.fix_centers(n_fixed)
        if metric is not None and fixed is not None:
            start = map_centers(metric, source, fixed, "fixed_centers")
        model = self._for_mapped_rows(source, metric)
        if metric is not None and is_auto(self.n_init) and seeding_name(self.init) in _RANDOM_INITS:
            model.n_init = _LEARNING_RESTARTS
        run = model._solve(rows, known, start, job.budget, job.seed, job.radius)
        run, learned = self._in_users_units(source, metric, run, fixed)
        broken, penalties = find_violations(known, run.labels)
        attributes = {
            "objective_": rows.inertia(run.cost) + penalties,
            "loads_": job.demands.loads(run.labels, known.n_clusters),
            "_demand_names_": job.demands.names,
            "auto_weight_": auto,
            "_broken_": vars(broken),
            "classes_": known.labels.classes,
            "cluster_classes_": known.labels.classes_of_clusters(known.n_clusters),
            "n_overruled_": len(broken.known_labels),
            "label_weight_": weight,
        }
        return rows, run, attributes | learned

    def _solve(
        self,
        source: MemoryDataset,
        known: Knowledge,
        fixed: Array | None,
        budget: int,
        seed: int,
        radius: tuple[float | None, str] = (None, ""),
    ) -> Run:
        count, n_fixed = known.n_clusters, 0 if fixed is None else len(fixed)
        has_mask = known.allowed is not None
        if radius[0] is not None:
            held: Floats = np.empty((0, 0))
            if fixed is not None:  # They are rounded as the fit will have them.
                initializer = Initializer(fixed, 1, None, n_fixed)
                initializer.fix(source, fixed)
                held = initializer.make(source, seed, 0, 0).centers
            known = with_radius(known, source, radius[0], radius[1], held)
        problem, settings = Problem(known, budget, n_fixed), self._settings(count)
        graph, means = problem.graph, None
        if seeding_name(self.init):
            means = class_means(source, graph.row_pins())
        if fixed is None and known.sizes is None and len(graph.pins) == 0:
            # Nothing binds, so this is `KMeans`.
            return best_run(PlainSolver(source, settings), self._initializer(count, means), seed)
        if problem.is_general:
            problem.packing(None)  # Constraints that cannot be met are refused before the work.
        # The default initialization knows no constraints. It would move the centers away from
        # labelled rows and fixed centers, and bring all restarts to much the same place.
        is_anchored = means is not None or fixed is not None
        initializer = self._initializer(count, means, 0 if is_anchored else 1)
        if fixed is not None:
            initializer.fix(source, fixed)
        starts: Initializations = initializer
        if has_mask and known.allowed is not None and seeding_name(self.init):
            free = np.setdiff1d(np.arange(n_fixed, count), graph.pins)
            starts = MatchedInitializations(initializer, source, known.allowed, free)
        # The objective favors compact clusters, such as those of a few outliers. Whether the
        # centers alone explain the supervision says more about how they will do on other rows.
        errors = functools.partial(count_errors, source, known) if self.learn_metric else None
        return best_run(ConstrainedSolver(source, settings, problem, graph, errors), starts, seed)


def weighted_by_demand(source: MemoryDataset, known: Knowledge, demands: Demands) -> MemoryDataset:
    """Give rows without weights those of their demands, if bounds on these can bind.

    Otherwise the cheapest way to even out the loads is to send the largest demands far away.
    """
    X, given = source.inputs
    if given is not None or all(sizes.demands is None for sizes in known.capacities):
        return source
    weighted = MemoryDataset.of(X, demands.as_sample_weight(), source.metric, source.n_threads)
    weighted.data = weighted.data._replace(names=source.data.names, labels=source.data.labels)
    return weighted


def _auto_weight(source: MemoryDataset) -> float:
    mean = group_means(source)
    count = source.data.shape[0] if source.weights is None else np.count_nonzero(source.weights)
    spread = cost_as_float(source.cost(mean, None)) / int(count)
    return min(source.in_users_units(spread), np.finfo(np.float64).max.item())
