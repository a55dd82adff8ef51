"""The value of `TableClustering.columns_`: what a fit did with each column, and why."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

from kmcore._columns import Column
from kmcore.table._encoding import Feature

_HEADER = ("column", "kind", "weight", "reason")


class ColumnUse(NamedTuple):
    """The kind of a column, its weight from 0 to 1, and the reason for them."""

    kind: str
    weight: float
    reason: str


class ColumnUses(dict[str, ColumnUse]):
    """A `ColumnUse` for each column's name. It prints as a table."""

    @property
    def table(self) -> dict[str, list[Any]]:
        """The same as columns, ready for a data frame."""
        rows = [(name, *use) for name, use in self.items()]
        return {title: [row[at] for row in rows] for at, title in enumerate(_HEADER)}

    def _rows(self) -> list[tuple[str, ...]]:
        rows = [(name, use.kind, f"{use.weight:.2f}", use.reason) for name, use in self.items()]
        return [_HEADER, *rows]

    def __repr__(self) -> str:
        # A name may hold line breaks, or a terminal's control codes.
        rows = [[c if c.isprintable() else repr(c) for c in row] for row in self._rows()]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        lines = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for at, row in enumerate(self._rows())
            for tag in ["td" if at else "th"]
        )
        return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def column_uses(columns: Sequence[Column], features: Sequence[Feature], noise: Any) -> ColumnUses:
    """Explain each column. `noise` has the places of those that showed no sign of clusters."""
    by_place, uses = {feature.place: feature for feature in features}, ColumnUses()
    for place, column in enumerate(columns):
        kind, weight, reason = "ignore", 0.0, column.reason
        if feature := by_place.get(place):
            kind, weight = column.kind, feature.weight
            if feature.scale and feature.scale.knee:
                reason += "; long tail compressed"
            elif 2 < feature.width < len(column.categories):
                reason += f"; the rarest {len(column.categories) - feature.width + 1} count as one"
        elif place in noise:
            reason += "; no signal: unrelated to every other column"
        elif column.kind != "ignore":
            reason = "constant, or nearly so"
        uses[column.name] = ColumnUse(kind, weight, reason)
    return uses
