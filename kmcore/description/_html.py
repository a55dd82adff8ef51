"""A description as HTML with inline SVG, for notebooks and the command line's report.

It is built as a tree of elements, whose serializer escapes all text. So a user's text stays text.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from kmcore import _display
from kmcore.description._numbers import cell_text, roughly
from kmcore.description._summaries import Bars, Histogram, Summary

Element = ElementTree.Element

# The rules apply only within the description. Grays are translucent, to suit dark themes too.
_STYLE = """
.kmcore { line-height: 1.4 }
.kmcore section { border-left: 4px solid var(--hue); margin: 1.8em 0; padding-left: 1em }
.kmcore h3 { margin: 0 0 .3em; overflow-wrap: anywhere }
.kmcore p { margin: .3em 0; overflow-wrap: anywhere }
.kmcore table { border-collapse: collapse; margin: .5em 0; table-layout: auto }
.kmcore th, .kmcore td { border-top: 1px solid #8883; padding: .3em 1.2em .3em 0; text-align: left }
.kmcore svg { display: block; fill: currentColor; font-size: 11px; max-width: none }
.kmcore .own { fill: var(--hue); fill-opacity: .8 }
.kmcore .all { fill: #888; fill-opacity: .4 }
.kmcore .note { font-size: .9em; opacity: .75 }
.kmcore .wide { overflow-x: auto }
.kmcore .cells { font-size: .85em; white-space: nowrap }
"""

# Sizes of the small pictures, in pixels.
_WIDTH, _HEIGHT, _LINE = 220, 30, 14
_BAR_WIDTH, _LONGEST_LABEL = 130, 14


def element(tag: str, *children: Element | str, **attributes: object) -> Element:
    """Return an element. Attributes have "_" for "-", and ``class_`` for the keyword."""
    named = {name.rstrip("_").replace("_", "-"): value for name, value in attributes.items()}
    texts = {name: f"{v:.1f}" if isinstance(v, float) else str(v) for name, v in named.items()}
    parent = Element(tag, texts)
    for child in children:
        if not isinstance(child, str):
            parent.append(child)
        elif len(parent):
            parent[-1].tail = (parent[-1].tail or "") + child
        else:
            parent.text = (parent.text or "") + child
    return parent


def markup(root: Element) -> str:
    """Return an element as HTML."""
    return ElementTree.tostring(root, "unicode", "html")


def table(
    header: Sequence[str], rows: Iterable[Sequence[Element | str]], kind: str = ""
) -> Element:
    """Return a table that scrolls if it is too wide. Each row's first cell names it."""
    lines = [element("tr", *(element("th", name) for name in header))] if header else []
    for first, *others in rows:
        cells = (element("td", cell) for cell in others)
        lines.append(element("tr", element("th", first, scope="row"), *cells))
    return element("div", element("table", *lines, class_=kind), class_="wide")


def hue(cluster: int) -> str:
    """Return the color of a cluster."""
    return "#" + _display.HUES[cluster % len(_display.HUES)]


def clusters(summaries: Sequence[Summary], n_rows: int, notes: Sequence[str]) -> Element:
    """Return a section for each cluster."""
    key = "Colored bars show the cluster, and gray bars all rows."
    return element(
        "div",
        element("style", _STYLE),
        element("p", key, class_="note"),
        *(_section(each, n_rows) for each in summaries),
        *(element("p", note) for note in notes),
        # A notebook would otherwise typeset the text between two dollar signs as mathematics.
        class_="kmcore tex2jax_ignore mathjax_ignore",
    )


def _section(summary: Summary, n_rows: int) -> Element:
    parts = [element("h3", summary.heading(n_rows))]
    if (rule := summary.rule).text:
        accuracy = element("span", f"({rule.accuracy()})", class_="note")
        parts.append(element("p", "Rule: ", element("code", rule.text), " ", accuracy))
    marks = [(_display.column_title(m.column), _picture(m.bars), m.text) for m in summary.marks]
    parts.append(table((), marks) if marks else element("p", _display.UNMARKED))
    if summary.typical_rows:
        header = ["Typical row", *(_display.column_title(each.name) for each, _ in summary.cells)]
        texts = [[cell_text(column, v) for v in values] for column, values in summary.cells]
        rows = zip(summary.typical_rows, *texts, strict=True)
        parts.append(table(header, (list(map(_display.as_text, row)) for row in rows), "cells"))
    return element("section", *parts, style=f"--hue: {hue(summary.number)}")


def _picture(bars: Bars | Histogram) -> Element:
    shapes = []
    if isinstance(bars, Histogram):
        step, top = _WIDTH / len(bars.own), max(bars.own.max(), bars.overall.max())
        for kind, shares in ("all", bars.overall), ("own", bars.own):
            # The cluster's bars are narrower, so that those behind them stay in view.
            inset = step * (0.2 if kind == "own" else 0.02)
            outline = "".join(
                f"M{at * step + inset:.1f} {_HEIGHT}v{-_HEIGHT * share / top:.1f}"
                f"h{step - 2 * inset:.1f}V{_HEIGHT}z"
                for at, share in enumerate(shares)
            )
            shapes.append(element("path", d=outline, class_=kind))
        height = _HEIGHT + _LINE
        for end, x, anchor in (bars.low, 0, "start"), (bars.high, _WIDTH, "end"):
            name = roughly(bars.column, end, bars.high - bars.low)
            shapes.append(element("text", name, x=x, y=height - 2, text_anchor=anchor))
    else:
        left, height = _WIDTH - _BAR_WIDTH, _LINE * len(bars.own)
        for at, (name, own, overall) in enumerate(zip(bars.names, *bars[:2], strict=True)):
            y = at * _LINE
            label = _display.as_text(name, _LONGEST_LABEL)
            shapes += [
                element("text", label, x=left - 5, y=y + 10, text_anchor="end"),
                element("rect", x=left, y=y, width=overall * _BAR_WIDTH, height=12, class_="all"),
                element("rect", x=left, y=y + 3, width=own * _BAR_WIDTH, height=6, class_="own"),
            ]
    # The text beside the picture says the same.
    return element("svg", *shapes, width=_WIDTH, height=height, aria_hidden="true")
