"""The background knowledge of a semi-supervised fit, checked and in one form.

`ConstrainedKMeans`, `check` and `violations` all read their labels, pairs and groups here.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._arrays import Array, Int32s
from kmcore._input import Labels, as_labels
from kmcore.constraints._pairs import PairReader, Pairs

if TYPE_CHECKING:
    from collections.abc import Sequence

    from kmcore.constraints._allowed import Bits
    from kmcore.constraints._sizes import Sizes

# Rows, groups and classes are numbered together in 32 bits.
_MOST_ROWS = 2**29


class Knowledge(NamedTuple):
    """Constraints on `n_rows` rows, which are named by position.

    Attributes
    ----------
    groups : ndarray of int32
        Each row's must-link group, numbered from 0, or -1.
    labels : Labels
    pins : ndarray of int32
        The cluster of each row's label, or -1.
    names : ndarray or None
        What the user calls each row, if not its position.
    capacities : tuple of Sizes
        Those whose bounds can bind.
    allowed : ndarray of uint8, or None
        The clusters that each row may join, as bits.
    sq_radius : float or None
        The largest squared distance of a row from its center, as the engine measures it.
    """

    n_rows: int
    n_clusters: int
    must_link: Pairs
    cannot_link: Pairs
    groups: Int32s
    labels: Labels
    pins: Int32s
    names: Array | None
    capacities: tuple[Sizes, ...] = ()
    allowed: Bits | None = None
    sq_radius: float | None = None

    @property
    def sizes(self) -> Sizes | None:
        """The first capacity that can bind, if any can."""
        return self.capacities[0] if self.capacities else None

    def named(self, rows: Array) -> Array:
        """Return positions in the user's terms."""
        return rows.astype(np.int64) if self.names is None else self.names[rows]


def read_knowledge(
    n_rows: int,
    n_clusters: int,
    index: Any,
    *,
    capacities: Sequence[Sizes] = (),
    allowed: Bits | None = None,
    must_link: Any = None,
    cannot_link: Any = None,
    must_link_groups: Any = None,
    labels: Labels | None = None,
    pairs_by: object = None,
    must_link_weight: Any = math.inf,
    cannot_link_weight: Any = math.inf,
) -> Knowledge:
    """Check the arguments of a fit. `index` is that of the rows, if they are a pandas frame."""
    if n_rows > _MOST_ROWS:
        raise ValueError(f"Constraints take at most {_MOST_ROWS:,} rows; got {n_rows:,}.")
    reader = PairReader(n_rows, index, pairs_by)
    together = reader.read(must_link, "must_link", must_link_weight)
    apart = reader.read(cannot_link, "cannot_link", cannot_link_weight)
    groups = as_labels(must_link_groups, n_rows, "must_link_groups", index).codes
    labels = as_labels(None, n_rows, "known_labels") if labels is None else labels
    pins = labels.clusters_of_rows(n_clusters)
    return Knowledge(
        n_rows,
        n_clusters,
        together,
        apart,
        groups,
        labels,
        pins,
        reader.names,
        tuple(sizes for sizes in capacities if sizes.can_bind()),
        allowed,
    )
