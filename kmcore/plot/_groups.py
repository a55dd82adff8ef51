"""The checked rows and labels that `plot.clusters`, `constraints` and `profiles` draw."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kmcore._arrays import Indices
from kmcore._display import as_text
from kmcore._input import Data, Labels, as_data, as_labels, check_resolvable, row_index
from kmcore._threads import thread_limit


class Groups(NamedTuple):
    """Rows, their labels, and a name for each column."""

    data: Data
    labels: Labels
    columns: list[Any] | None

    @classmethod
    def read(cls, X: Any, labels: Any) -> Groups:
        """Check the arguments of a picture."""
        data = as_data(X, thread_limit(None))
        check_resolvable(data)
        return cls.of(data, X, labels)

    @classmethod
    def of(cls, data: Any, X: Any, labels: Any) -> Groups:
        """Check the labels of rows that are read already: `Data`, or for `profiles` a table."""
        found = as_labels(labels, None if labels is None else data.shape[0], "labels", row_index(X))
        # A frame's names need not be text, but pandas' default ones only repeat the positions.
        names = data.labels or []
        return cls(data, found, None if names == list(range(len(names))) else names)

    def names(self) -> list[str]:
        """Return the name of each cluster."""
        return [as_text(name) for name in self.labels.classes.tolist()]

    def column_name(self, column: int) -> str:
        """Return a column's name, or else its number."""
        return f"column {column}" if self.columns is None else as_text(self.columns[column])

    def sizes(self) -> Indices:
        """Return the rows in each cluster."""
        return np.bincount(self.labels.codes + 1)[1:]
