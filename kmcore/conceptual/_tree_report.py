"""COBWEB's tree as indented text, with a line for each concept."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from kmcore import _display
from kmcore._columns import Column
from kmcore.conceptual._concept_tree import ConceptTree, places
from kmcore.description._numbers import roughly
from kmcore.description._summaries import LEAST_SCORE


def tree_report(
    tree: ConceptTree, columns: Sequence[Column], max_depth: int, n_columns: int
) -> str:
    """Return the concepts down to a depth, with the larger children first."""
    sizes, lines, stack = tree.concepts[:, 0], [], [(0, 0, 0)]
    while stack:
        node, parent, depth = stack.pop()
        line = _display.count_of_rows(sizes[node], sizes[node] / max(sizes[0], 1))
        marks = sorted(_marks(tree, columns, node, parent), key=lambda mark: -mark[0])
        if texts := [text for score, text in marks[:n_columns] if score >= LEAST_SCORE]:
            line += ": " + ", ".join(texts)
        lines.append("  " * depth + line)
        if depth < max_depth:
            children = sorted(tree.children(node), key=lambda child: (sizes[child], -child))
            stack += [(child, node, depth + 1) for child in children]
    return "\n".join(lines)


def _marks(
    tree: ConceptTree, columns: Sequence[Column], node: int, parent: int
) -> Iterator[tuple[float, str]]:
    """Yield for each column how far it sets a concept apart from its parent, from 0 to 1."""
    for column, place in zip(columns, places(columns), strict=True):
        name = _display.column_title(column.name)
        if column.kind == "category":
            own, above = tree.counts(node, place), tree.counts(parent, place)
            if own.any():
                shares = own / own.sum()
                excess = shares - above / above.sum()
                code = int(excess.argmax())
                value = _display.one_line(column.show(code))
                yield excess[code], f"{name} is {value} ({_display.percent(shares[code])})"
            continue
        cells, mean, deviations = tree.moments(node, place)
        all_cells, overall, all_deviations = tree.moments(parent, place)
        if cells and all_deviations:
            spread = math.sqrt(all_deviations / all_cells)
            distance = abs(mean - overall) / (math.sqrt(deviations / cells) + spread)
            yield distance / (1 + distance), f"{name} about {roughly(column, mean, 10 * spread)}"
