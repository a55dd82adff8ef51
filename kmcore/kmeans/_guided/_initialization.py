"""The initialization of `GuidedKMeans`: guess every row's class, then run k-means++ in each.

The guess comes from the nearest labelled row, or from the user's classifier.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s
from kmcore._distances import Distances
from kmcore._estimator._nested import protected_rows, seeded_copy, takes_weights
from kmcore._input import Csr, as_labels
from kmcore._sampling import Purpose, derive_key
from kmcore.seeding._plusplus import check_trials, run_plusplus

if TYPE_CHECKING:
    from kmcore._data import MemoryDataset


def guess_classes(source: MemoryDataset, known: Int32s, classifier: Any, seed: int) -> Int32s:
    """Return a class for every row: the `known` one, or else a guess from those that have one."""
    labelled = np.flatnonzero(known >= 0)
    if len(labelled) == len(known) or np.ptp(known[labelled]) == 0:
        return np.where(known >= 0, known, known.max())  # Some classifiers refuse one class.
    if classifier is not None:
        guesses = _classify(source, known, labelled, classifier, seed)
    elif isinstance(source.data.values, Csr):  # As centers, the labelled rows would turn dense.
        distances = Distances(source.data, "euclidean", source.n_threads)
        guesses = known[labelled][distances.nearest(labelled)[0]]
    else:
        guesses = known[labelled][source.label(source.rows.take(labelled))]
    return np.where(known >= 0, known, guesses)


def seed_classes(source: MemoryDataset, classes: Int32s, n_centers: int, seed: int) -> Floats:
    """Share the centers among the classes by weight, and choose each one's by k-means++."""
    if source.weights is not None:
        classes = np.where(source.weights > 0, classes, -1)
    sizes, class_weights = (np.bincount(classes + 1, each)[1:] for each in (None, source.weights))
    quotas = np.minimum(sizes, 1)
    for _ in range(n_centers - quotas.sum()):  # Sainte-Laguë's method, with at most one a row.
        quotas[np.where(quotas < sizes, class_weights / (quotas + 0.5), -1).argmax()] += 1
    centers = []
    for each in np.flatnonzero(quotas).tolist():
        part, quota = source.subset(np.flatnonzero(classes == each)), int(quotas[each])
        initial, _ = run_plusplus(part, quota, check_trials(None, quota), seed, each)
        centers.append(initial.centers)
    return np.concatenate(centers)


def _classify(
    source: MemoryDataset, known: Int32s, labelled: Indices, classifier: Any, seed: int
) -> Int32s:
    """Return the guesses of a copy of the user's classifier, which sees classes 0, 1, 2 ..."""
    model, extras = seeded_copy(classifier, derive_key(seed, Purpose.CLASSIFIER), None), {}
    if source.weights is not None and takes_weights(model):
        extras["sample_weight"] = np.ldexp(source.weights[labelled], source.weight_exponent)
    classes, codes = np.unique(known[labelled], return_inverse=True)
    model.fit(protected_rows(source.data, labelled), codes, **extras)
    answer = as_labels(
        model.predict(protected_rows(source.data)), len(known), "classifier.predict(X)"
    )
    if answer.codes.min() < 0 or not set(answer.classes.tolist()) <= set(range(len(classes))):
        raise ValueError(
            "classifier.predict(X) must give every row one of the classes that classifier.fit "
            f"got, which are the integers from 0 to {len(classes) - 1}."
        )
    return classes[answer.classes.astype(np.intp)][answer.codes]
