"""The page of ``fit --report``. It is one file, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kmcore import _display
from kmcore._arrays import Floats, Int32s
from kmcore._columns import TypedTable
from kmcore._sampling import golden_rows
from kmcore.description import Description
from kmcore.description._html import Element, element, hue, markup, table

if TYPE_CHECKING:
    from kmcore.table import TableClustering

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em auto; max-width: 62em; padding: 0 1em }
h1 { font-size: 1.6em; margin-bottom: .2em; overflow-wrap: anywhere }
h2 { font-size: 1.25em; margin-top: 1.8em }
figure { margin: 1em 0 }
figure svg { border: 1px solid #8883; height: auto; max-width: 100% !important }
figure text { font: bold 16px sans-serif; paint-order: stroke; stroke: Canvas; stroke-width: 4px }
.warning { background: #fa03; padding: .5em 1em }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"

# The scatter plot's points, and its sizes in pixels.
_POINTS, _WIDTH, _HEIGHT, _MARGIN = 2500, 720, 420, 14
_BAR_WIDTH = 120


def page(
    name: str,
    model: TableClustering,
    rows: TypedTable,
    description: Description,
    warned: Sequence[str],
) -> bytes:
    """Return the report on the fit of the file `name`."""
    title, k = f"Clusters of {_display.one_line(name)}", model.n_clusters_
    summary = (
        f"{rows.n_rows:,} rows and {rows.shape[1]:,} columns, in {k:,} cluster{'s' * (k > 1)}."
    )
    uses = [
        (_display.column_title(column), use.kind, f"{use.weight:.2f}", use.reason)
        for column, use in model.columns_.items()
    ]
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", _STYLE),
    )
    body = element(
        "body",
        element("h1", title),
        element("p", summary),
        *(element("p", _display.printable(text), class_="warning") for text in warned),
        _overview(description),
        element(
            "p",
            "Precision is the share of the rows meeting a rule that are in its cluster. Coverage "
            "is the share of the cluster that meets the rule.",
            class_="note",
        ),
        _scatter(model, rows),
        element("h2", "What sets each cluster apart"),
        description._element(),
        element("h2", "How the columns were used"),
        table(["Column", "Kind", "Weight", "Reason"], uses),
        class_="kmcore",
    )
    return f"<!DOCTYPE html>\n{markup(element('html', head, body, lang='en'))}\n".encode()


def _overview(description: Description) -> Element:
    shown, lines = description._shown(), list[list[Element | str]]()
    largest = max(each.size for each in shown)
    for each in shown:
        width = _BAR_WIDTH * each.size / largest
        bar = element("rect", width=width, height=12, fill=hue(each.number))
        rule = each.rule
        lines.append(
            [
                _display.one_line(each.label),
                element("svg", bar, width=_BAR_WIDTH, height=12, aria_hidden="true"),
                f"{each.size:,}",
                element("code", rule.text),
                *(_display.percent(share) if rule.text else "" for share in rule[1:]),
            ]
        )
    return table(["Cluster", "", "Rows", "Rule", "Precision", "Coverage"], lines)


def _scatter(model: TableClustering, rows: TypedTable) -> Element:
    """Draw a sample on the first two principal components of the matrix that was clustered."""
    assigned = np.flatnonzero(model.labels_ >= 0)
    if len(assigned) > _POINTS:
        assigned = assigned[np.unique(golden_rows(_POINTS, len(assigned)))]
    labels: Int32s = model.labels_[assigned]
    points, caption = _project(model.encode(rows.take(assigned)).astype(np.float64))
    shapes = [
        element("circle", cx=x, cy=y, r=2.5 if len(labels) > 300 else 4, fill=hue(label))
        for (x, y), label in zip(points.tolist(), labels.tolist(), strict=True)
    ]
    numbers = []
    for label in np.unique(labels).tolist():
        x, y = np.median(points[labels == label], axis=0).tolist()
        numbers.append(element("text", str(label), x=x, y=y + 5, text_anchor="middle"))
    picture = element(
        "svg",
        element("g", *shapes, fill_opacity="0.55"),
        *numbers,
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        width=_WIDTH,
        role="img",
        aria_label="A scatter plot of the rows, colored by cluster",
    )
    return element(
        "figure", picture, element("figcaption", f"{len(labels):,} {caption}", class_="note")
    )


def _project(matrix: Floats) -> tuple[Floats, str]:
    """Return each row's place in the picture, and the words that say what the axes are."""
    left, singular, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    plane = left[:, :2] * singular[:2]
    room = np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN
    if len(singular) < 2 or singular[1] <= 1e-6 * singular[0]:
        heights = np.linspace(-0.5, 0.5, len(matrix))
        line = plane[:, 0] - (plane[:, 0].min() + plane[:, 0].max()) / 2
        plane = np.column_stack([line / (np.ptp(line) or 1), heights]) * room
        caption = "rows, which differ in only one direction. They go down in the order of the file."
    else:
        plane -= (plane.min(axis=0) + plane.max(axis=0)) / 2
        plane *= (room / np.ptp(plane, axis=0)).min()
        share = _display.percent((singular[:2] ** 2).sum() / (singular**2).sum())
        caption = (
            f"rows on their first two principal components, which hold {share} of the variance. "
            "Clusters that overlap here may differ in other directions."
        )
    return plane + room / 2 + _MARGIN, caption
