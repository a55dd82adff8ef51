"""The words and colors for clusters that `describe`, the reports and the plots share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmcore._arrays import Floats
from kmcore._numerics import log_or_zero

# The hues of matplotlib's tab10 and then lighter ones, without gray, which is for noise.
HUES = (
    *("1f77b4", "ff7f0e", "2ca02c", "d62728", "9467bd", "8c564b", "e377c2", "bcbd22", "17becf"),
    *("8fb4e3", "ffb066", "86d475", "ff8885", "b99ed0", "c49c94"),
)

UNMARKED = "No column sets it apart."

# A longer name would squeeze a picture.
_LONGEST_NAME = 40

# A line names at most this many categories, each with this part of the leading one's evidence.
_MOST_CATEGORIES, _LEAST_PART = 3, 0.25


def printable(text: str) -> str:
    """Return text without the control characters that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def one_line(name: object) -> str:
    """Return a name on one line. Whole floats read as integers."""
    text = str(int(name) if isinstance(name, float) and name % 1 == 0 else name)
    return " ".join(printable(text).split())


def as_text(name: object, longest: int = _LONGEST_NAME) -> str:
    """Return a name on one line, cut short if it is long."""
    text = one_line(name)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def column_title(name: object) -> str:
    """Return a column's name, or "column 3" if it has only a number."""
    return f"column {name}" if str(name).isdigit() else one_line(name)


def percent(share: float) -> str:
    """Write a share so that 0% means none and 100% means all."""
    if 1e-9 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def count_of_rows(count: float, share: float) -> str:
    """Write the size of a cluster."""
    return f"{count:,.0f} row{'s' * (round(count) != 1)} ({percent(share)})"


def aligned(named: Sequence[tuple[str, str]]) -> list[str]:
    """Return a line for each name and its text, with the texts below each other."""
    width = max((len(name) for name, _ in named), default=0)
    return [f"{name:{width}}  {text}" for name, text in named]


def section(heading: str, lines: Sequence[str]) -> str:
    """Return the text on one cluster."""
    return "\n  ".join([heading, *lines])


def share_beside_overall(name: object, share: float, overall: float) -> str:
    """Write how common something is in a cluster, and among all rows."""
    return f"{one_line(name)} in {percent(share)} (overall {percent(overall)})"


def telling_categories(shares: Floats, overall: Floats) -> list[int]:
    """Return the categories that add most to the Kullback-Leibler divergence from all rows."""
    evidence = shares * (log_or_zero(shares) - log_or_zero(overall))
    first, *others = np.argsort(-evidence, kind="stable")[:_MOST_CATEGORIES].tolist()
    return [first, *(at for at in others if evidence[at] > _LEAST_PART * abs(evidence[first]))]


def categories_beside_overall(
    names: Any, shares: Floats, overall: Floats, decimals: int = 12
) -> str:
    """Write the categories that are unusually common in a cluster, with their rounded shares."""
    return ", ".join(
        share_beside_overall(names[at], round(shares[at], decimals), round(overall[at], decimals))
        for at in telling_categories(shares, overall)
    )


def exponent(number: float) -> int:
    """Return the power of ten of a number's first digit, once it is rounded to two."""
    return int(f"{number:.1e}".partition("e")[2])
