"""Turns pairs, and labels that leave clusters out, into probabilities of clusters for some rows.

Such supervision does not say where each cluster lies, so mixtures are fitted from several
initializations, and the one that best explains it is kept. With pairs, a softmax then bends its
borders. A cluster with too little supervision gets some of its own rows as stand-in labels. The
ensemble learns from the result as it does from labels.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Floats, Int32s, Int64s
from kmcore._native import engine
from kmcore._numerics import log, matmul, one_hot
from kmcore._sampling import draw_distinct
from kmcore.semi_supervised._algebra import half_sq_distances, mapped, prototypes, softmax
from kmcore.semi_supervised._kernel import Basis, Expansion, Softmax
from kmcore.semi_supervised._mixture import Mixture, Moments
from kmcore.semi_supervised._supervision import Inference, Supervision

N_RESTARTS, LLOYD_STEPS, EM_STEPS, N_FINALISTS = 8, 5, 8, 2
# The weight of a row without supervision.
OTHER_WEIGHT = 0.1
# In the choice among restarts, the density of all rows counts as that of so many.
DENSITY_ROWS = 3
# The softmax's centers, and the inverse squared width of its basis functions.
N_CENTERS, GAMMA = 100, 1.0
# One random pair in k is a must-link, so a cluster gets one for every k^2 pairs. With few, the
# softmax can explain the pairs by almost any clusters. It needs so many for each cluster, and at
# the last two numbers it is pulled halfway to the mixture, and has half of its full vote.
_FEWEST_LINKS, _HALF_PULL_LINKS, _HALF_VOTE_LINKS = 2, 0.5, 5
_FULL_VOTE = 0.5
# Without any labels, each cluster gets so many supervised rows at least.
FEWEST_ROWS = 5


class Completion(NamedTuple):
    """Rows, their probabilities of shape (k, n), and any softmax behind them with its vote."""

    rows: Int64s
    targets: Floats
    model: Expansion | None = None
    vote: float = 0


def complete(
    points: Floats, supervision: Supervision, covariance: Floats, rng_key: int, n_threads: int
) -> Completion:
    """Return the rows that the ensemble learns from, and their targets."""
    k, n_pairs = supervision.n_clusters, len(supervision.pairs)
    rows = np.flatnonzero(supervision.touched())
    has_free = supervision.unlabelled_clusters().any()
    if not n_pairs and not has_free:
        return Completion(rows, one_hot(supervision.known[rows], k))
    search, n_restarts = _Search(points, supervision, n_threads), N_RESTARTS if has_free else 2
    fits = [search.fit(engine.subkey(rng_key, restart), restart) for restart in range(n_restarts)]
    fits.sort(key=lambda fit: -fit.merit)
    posteriors, model, links = fits[0].posteriors, None, n_pairs / (k * k)
    if links >= _FEWEST_LINKS:
        count = max(N_CENTERS, 3 * k)
        centers = prototypes(points, count, engine.subkey(rng_key, N_RESTARTS), n_threads)
        regression = Softmax(Basis.at(centers, None, covariance, GAMMA), points[rows], n_threads)
        finalists = []
        for fit in fits[:N_FINALISTS]:
            inference = Inference(supervision.among(rows))
            initial, pull = fit.posteriors[:, rows], _HALF_PULL_LINKS / links
            model, fit.posteriors[:, rows] = regression.fit(initial, inference, pull)
            finalists.append((inference.log_likelihood(), model, fit.posteriors))
        _, model, posteriors = max(finalists, key=lambda finalist: finalist[0])
    known = _with_stand_ins(supervision, posteriors, engine.subkey(rng_key, N_RESTARTS + 1))
    rows = np.flatnonzero(supervision._replace(known=known).touched())
    targets = np.where(known[rows] >= 0, one_hot(known[rows], k), posteriors[:, rows])
    return Completion(rows, targets, model, _FULL_VOTE * links / (links + _HALF_VOTE_LINKS))


class _Fit(NamedTuple):
    merit: float
    posteriors: Floats


class _Search:
    """EM for the mixture under the supervision, from seeded k-means."""

    def __init__(self, points: Floats, supervision: Supervision, n_threads: int) -> None:
        self._points, self._columns = points, np.ascontiguousarray(points.T)
        self._supervision, self._n_threads = supervision, n_threads
        self._is_free, touched = supervision.unlabelled_clusters(), supervision.touched()
        self._rows = np.flatnonzero(touched)
        self._among = supervision.among(self._rows)
        self._weights = np.where(touched, 1.0, OTHER_WEIGHT)
        self._moments = Moments.of(points, self._weights[None], n_threads)
        self._spaces = [points, mapped(points, self._within().whitening, n_threads)]

    def fit(self, rng_key: int, restart: int) -> _Fit:
        """Run one restart. They take turns in the plain and in the whitened space."""
        rows, n_threads, inference = self._rows, self._n_threads, Inference(self._among)
        posteriors = self._seeded_kmeans(self._spaces[restart % 2], rng_key)
        for _ in range(EM_STEPS):
            moments = self._moments.reassigned(self._points, posteriors * self._weights, n_threads)
            mixture = Mixture.of(moments)
            posteriors = softmax(mixture.column_scores(self._columns, n_threads))
            posteriors[:, rows] = inference.posteriors(posteriors[:, rows], sweeps=2)
        merit = inference.log_likelihood() + DENSITY_ROWS * mixture.log_density(moments)
        # Labels are drawn among the rows of their classes, which should therefore be few.
        n_labels = np.count_nonzero(self._among.known >= 0)
        return _Fit(merit - n_labels * float(log(1 + posteriors[~self._is_free].sum())), posteriors)

    def _within(self) -> Mixture:
        """Return a mixture with the scatter within classes and must-links.

        This is relevant component analysis (Bar-Hillel et al. 2005). The must-links are one more
        cluster, of their differences in both directions.
        """
        (k, known, pairs, is_must), points = self._supervision, self._points
        differences = (points[pairs[is_must, 0]] - points[pairs[is_must, 1]]) / math.sqrt(2)
        origin = np.zeros((1, points.shape[1]))
        deviations = np.vstack((points[known >= 0], origin, differences, -differences))
        groups = np.append(known[known >= 0], np.full(1 + 2 * len(differences), k, np.int32))
        memberships = one_hot(groups, k + 1)
        memberships[k] /= 2
        return Mixture.of(Moments.of(deviations, memberships, self._n_threads))

    def _seeded_kmeans(self, points: Floats, rng_key: int) -> Floats:
        """Return memberships. Greedy k-means++ seeds the clusters without labels."""
        k, known, n_threads = self._supervision.n_clusters, self._supervision.known, self._n_threads
        memberships = one_hot(known, k)
        centers = matmul(memberships, points) / np.maximum(memberships.sum(axis=1), 1)[:, None]
        seeds = engine.Seeds(engine.Rows(points), None, k, n_threads)
        for center in centers[~self._is_free]:
            seeds.add(center)
        for cluster in np.flatnonzero(self._is_free).tolist():
            key = engine.subkey(rng_key, cluster)
            if seeds.count == 0 or seeds.exhausted:
                row = int(draw_distinct(key, 1, len(points), None, 1)[0])
                seeds.add(points[row])
            else:
                row = seeds.add_best(seeds.draw(key, 2 + int(k).bit_length()))
            centers[cluster] = points[row]
        for _ in range(LLOYD_STEPS):
            nearest = half_sq_distances(points, centers, n_threads).argmin(axis=1)
            memberships = one_hot(np.where(known >= 0, known, nearest), k)
            sizes = memberships.sum(axis=1)[:, None]
            means = matmul(memberships, points, n_threads) / np.maximum(sizes, 1)
            centers = np.where(sizes > 0, means, centers)
        return memberships


def _with_stand_ins(supervision: Supervision, posteriors: Floats, rng_key: int) -> Int32s:
    """Return the labels, with more for the clusters that have none.

    Such a cluster is to have as large a share of supervised rows as the labelled clusters have.
    """
    known, is_free = supervision.known.copy(), supervision.unlabelled_clusters()
    guesses, touched = posteriors.argmax(axis=0), supervision.touched()
    share = int((known >= 0).sum()) / max(int((~is_free[guesses]).sum()), 1)
    if not touched.any():
        share = 1
    for cluster in np.flatnonzero(is_free).tolist():
        is_member = guesses == cluster
        wanted = max(math.ceil(share * np.count_nonzero(is_member)), 1 if share else FEWEST_ROWS)
        members = np.flatnonzero(is_member & ~touched)
        count = min(wanted - int(np.count_nonzero(is_member & touched)), len(members))
        if count > 0:
            key, weights = engine.subkey(rng_key, cluster), posteriors[cluster, members]
            known[members[draw_distinct(key, count, len(members), weights, 1)]] = cluster
    return known
