"""From the table of `choose_k` to each criterion's pick, and from the picks to one k.

The vote is the median of the picks, without the criteria that still improve past the largest k.
"""

from __future__ import annotations

import statistics

import numpy as np

from kmcore._arrays import Array
from kmcore.selection._choice import CRITERIA

# A curve has not turned if it gives back less than this share of its rise. Luck does that much.
_LEVEL = 0.05


def picks_of(table: dict[str, Array]) -> dict[str, int]:
    """Return the k that each criterion prefers, for those that have any score."""
    picks = {}
    for name in CRITERIA:
        scores = -table[name] if name == "bic" else table[name]
        if not np.isnan(scores).all():
            best = np.nanargmax(scores)
            # The paper stops at the first k whose gap does not rise, which among many clusters
            # comes far too soon. This takes the first within a standard error of the highest.
            slack = table["gap_error"][best] if name == "gap" else 0
            picks[name] = int(table["k"][np.argmax(scores >= scores[best] - slack)])
    return picks


def still_improving(
    table: dict[str, Array], picks: dict[str, int], beyond: dict[str, float]
) -> tuple[str, ...]:
    """Return the criteria that pick a late k, and score about as well `beyond` the largest.

    Their picks tell where the range ends, and nothing of the rows. But the silhouette has no drift
    toward large k. If it picks a late k too, where the elbow sees no bend, there may well be that
    many clusters, and all keep their vote.
    """
    late = [name for name, k in picks.items() if 2 * k >= table["k"][-1]]
    if "silhouette" in late and picks["silhouette"] != picks.get("elbow"):
        return ()
    names = []
    for name in late:
        if name in beyond:
            sign = -1 if name == "bic" else 1
            scores = sign * table[name][~np.isnan(table[name])]
            if name == "gap":
                slack = table["gap_error"][np.nanargmax(table[name])]
            else:
                slack = _LEVEL * (scores.max() - scores[0])
            if np.isfinite(slack) and sign * beyond[name] >= scores.max() - slack:
                names.append(name)
    return tuple(names)


def majority(picks: dict[str, int], without_vote: tuple[str, ...]) -> int | None:
    """Return the k above 1 that has so many votes that it wins whatever the others are."""
    votes = [k for name, k in picks.items() if k > 1 and name not in without_vote]
    return next((k for k in votes if 2 * votes.count(k) > len(CRITERIA)), None)


def decide(
    criterion: str,
    picks: dict[str, int],
    without_vote: tuple[str, ...],
    has_structure: bool | None,
    tried: list[int],
) -> int:
    """Return the k of the vote, or of the named criterion."""
    if len(tried) == 1:
        return 1
    if criterion == "vote":
        if has_structure is False:
            return 1
        votes = [k for name, k in picks.items() if k > 1 and name not in without_vote]
        # The other three split skewed clusters, each at a k of its own. So these two carry the
        # vote if they agree, and no others do.
        sharp = picks.get("elbow")
        if sharp and sharp == picks.get("silhouette") and len(set(votes)) == len(votes) - 1:
            return sharp
        return statistics.median_low(votes or [tried[-1]])
    if criterion not in picks:
        cause = "a k on either side" if criterion == "elbow" else "two clusters in the sample"
        raise ValueError(f"criterion={criterion!r} has no value for any of ks: it needs {cause}.")
    return picks[criterion]
