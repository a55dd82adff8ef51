"""The public result of `describe`, as text and as tables. It computes nothing itself."""

from __future__ import annotations

from typing import Any

from kmcore import _display
from kmcore._public_names import PublicModule
from kmcore.description import _html
from kmcore.description._summaries import Summary

# Printing lists only this many clusters. The tables have all.
_MOST_SHOWN = 100


class Description:
    """What each cluster is. It prints as text, and shows with pictures in a notebook.

    Attributes
    ----------
    table : dict of list
        A row for each cluster, ready for a data frame. The columns are "cluster", "size", "share",
        "columns" (those that set it apart), "rule", "precision", "coverage" and "typical_rows"
        (positions in `X`). Precision is the share of the rows that meet the rule that are in the
        cluster, and coverage the share of the cluster that meets it. Both are NaN without a rule.
    marks : dict of list
        A row for each column that sets a cluster apart. The columns are "cluster", "column",
        "score", "category", "value", "overall" and "text". "value" and "overall" are the medians in
        the cluster and in all rows, or the shares of the rows with the category or the term.
    n_unassigned : int
        The rows in no cluster.
    """

    __module__ = PublicModule("kmcore.description", __name__)

    def __init__(self, summaries: list[Summary], n_rows: int) -> None:
        self._summaries, self._n_rows = summaries, n_rows
        self.n_unassigned = n_rows - sum(each.size for each in summaries)
        self.table: dict[str, list[Any]] = {
            "cluster": [each.label for each in summaries],
            "size": [each.size for each in summaries],
            "share": [each.size / n_rows for each in summaries],
            "columns": [[mark.column for mark in each.marks] for each in summaries],
            "rule": [each.rule.text for each in summaries],
            "precision": [each.rule.precision for each in summaries],
            "coverage": [each.rule.coverage for each in summaries],
            "typical_rows": [each.typical_rows for each in summaries],
        }
        pairs = [(each.label, mark) for each in summaries for mark in each.marks]
        self.marks: dict[str, list[Any]] = {"cluster": [label for label, _ in pairs]} | {
            name: [getattr(mark, name) for _, mark in pairs]
            for name in ("column", "score", "category", "value", "overall", "text")
        }

    def __repr__(self) -> str:
        sections = []
        for each in self._shown():
            named = [(_display.column_title(mark.column), mark.text) for mark in each.marks]
            lines = _display.aligned(named) or [_display.UNMARKED]
            if each.rule.text:
                lines.append(f"Rule: {each.rule.text} ({each.rule.accuracy()})")
            if each.typical_rows:
                lines.append(f"Typical rows: {', '.join(map(str, each.typical_rows))}")
            sections.append(_display.section(each.heading(self._n_rows), lines))
        return "\n".join([*sections, *self._notes()])

    def _repr_html_(self) -> str:
        return _html.markup(self._element())

    def _element(self) -> _html.Element:
        return _html.clusters(self._shown(), self._n_rows, self._notes())

    def _shown(self) -> list[Summary]:
        return self._summaries[:_MOST_SHOWN]

    def _notes(self) -> list[str]:
        notes = []
        if (n_hidden := len(self._summaries) - _MOST_SHOWN) > 0:
            notes.append(f"Clusters not shown: {n_hidden:,}")
        if count := self.n_unassigned:
            notes.append(f"In no cluster: {_display.count_of_rows(count, count / self._n_rows)}")
        return notes
