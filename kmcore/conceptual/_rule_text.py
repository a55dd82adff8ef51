"""The rules of `Cluster2` in words, which are those of `describe`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from kmcore._arrays import Array, Mask
from kmcore._columns import Column
from kmcore._display import column_title
from kmcore.conceptual._levels import BLANK, Levels
from kmcore.description._numbers import exactly
from kmcore.description._rules import Among, Range

ANY_ROW = "any row"


def rule_text(columns: Sequence[Column], levels: Sequence[Levels], allows: Mask) -> str:
    """Write the rule that allows these levels of each column."""
    triples = zip(columns, levels, allows, strict=True)
    return _conjunction([_condition(*each) for each in triples if not each[2].all()])


def tightest_text(used: Sequence[tuple[Column, Array]], rows: Mask) -> str:
    """Write the tightest rule that holds for some rows, without what holds for all rows anyway."""
    texts = []
    for column, values in used:
        own = values[rows]
        if column.kind == "category":
            has, exists = (
                np.bincount(codes + 1, minlength=len(column.categories) + 1) > 0
                for codes in (own, values)
            )
            if (has != exists).any():
                texts.append(_among(column, has, exists & ~has))
            continue
        low, high = np.fmin.reduce(own), np.fmax.reduce(own)
        if math.isnan(low) or low > np.fmin.reduce(values) or high < np.fmax.reduce(values):
            has_blanks = not math.isnan(low) and np.isnan(own).any()
            texts.append(_or_blank(Range(low, high).text(column), has_blanks))
    return _conjunction(texts)


def _condition(column: Column, levels: Levels, allows: Mask) -> str:
    if levels.of_code is not None:
        is_in, is_out = (np.append(each[BLANK], each[levels.of_code]) for each in (allows, ~allows))
        if not levels.has_blanks:
            is_in[0] = is_out[0] = False
        return _among(column, is_in, is_out)
    first, last = np.flatnonzero(allows[:BLANK])[[0, -1]]
    low = exactly(column, levels.bounds[first - 1]) if first else ""
    high = exactly(column, levels.bounds[last]) if last < len(levels.bounds) else ""
    name = column_title(column.name)
    if low and high:
        text = f"{low} < {name} <= {high}"
    else:
        text = f"{name} > {low}" if low else f"{name} <= {high}"
    return _or_blank(text, levels.has_blanks and allows[BLANK])


def _among(column: Column, is_in: Mask, is_out: Mask) -> str:
    """Write the shorter of the two lists. The masks begin with the blank."""
    is_negated = bool(is_out.sum() < is_in.sum())
    codes = (np.flatnonzero(is_out if is_negated else is_in) - 1).tolist()
    return Among(sorted(codes, key=lambda code: code < 0), is_negated).text(column)


def _or_blank(text: str, has_blanks: object) -> str:
    return f"({text} or blank)" if has_blanks else text


def _conjunction(texts: Sequence[str]) -> str:
    return " and ".join(texts) or ANY_ROW
