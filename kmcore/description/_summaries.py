"""The records that say what is known of one cluster. A `Description` prints and draws them."""

from __future__ import annotations

from typing import Any, NamedTuple

from kmcore._arrays import Array, Floats
from kmcore._columns import Column
from kmcore._display import count_of_rows, one_line, percent

# A column or a term with a lower score is not worth a line.
LEAST_SCORE = 0.1

# A rule has at most so many parts, and each must raise its F1 score by so much.
MOST_CONDITIONS, LEAST_GAIN = 3, 0.02


class Bars(NamedTuple):
    """Shares of a cluster's rows and of all rows, with a name for each."""

    own: Floats
    overall: Floats
    names: list[str]


class Histogram(NamedTuple):
    """Shares of a cluster's rows and of all rows, in equal bins from `low` to `high`."""

    own: Floats
    overall: Floats
    column: Column
    low: float
    high: float


class Mark(NamedTuple):
    """A column or a term that sets a cluster apart.

    `value` and `overall` are the medians, or the shares of `category`.
    """

    column: str
    score: float
    category: object
    value: object
    overall: object
    text: str
    bars: Bars | Histogram


class Rule(NamedTuple):
    """A condition on rows, and how well it matches a cluster."""

    text: str = ""
    precision: float = float("nan")
    coverage: float = float("nan")

    def accuracy(self) -> str:
        """Write the two shares."""
        return f"precision {percent(self.precision)}, coverage {percent(self.coverage)}"


class Summary(NamedTuple):
    """One cluster. `number` picks its color, and `cells` has the typical rows' values by column."""

    number: int
    label: object
    size: int
    marks: list[Mark]
    rule: Rule
    typical_rows: list[Any]
    cells: list[tuple[Column, Array]]

    def heading(self, n_rows: int) -> str:
        """Write the cluster's name and size, in a table of so many rows."""
        return f"Cluster {one_line(self.label)}: {count_of_rows(self.size, self.size / n_rows)}"
