"""The fitted attributes of AutoClass: its classes, in the columns and units of the user's table."""

from __future__ import annotations

from typing import Any

import numpy as np

from kmcore._arrays import Floats, Indices, Int32s, Mask
from kmcore._input import Table
from kmcore.mixture._autoclass._columns import (
    Columns,
)
from kmcore.mixture._autoclass._merging import group_sums, summarize
from kmcore.mixture._autoclass._model import Cases, Classes, Totals
from kmcore.mixture._autoclass._report import influences


def fitted_attributes(
    table: Table, columns: Columns, cases: Cases, classes: Classes, groups: Indices
) -> dict[str, Any]:
    """Describe the groups of components as classes, over all columns and in their own units."""
    parts, modelled = cases.expect(classes).totals, ~np.isnan(columns.scales)
    summary, correlations = summarize(classes, groups)
    whole = cases.maximize(parts.pooled())
    summary, whole = (
        one._replace(
            means=_widen(one.means, modelled, 0), variances=_widen(one.variances, modelled, 1)
        )
        for one in (summary, whole)
    )
    moments = _widen(group_sums(parts.moments, groups, 1), modelled, 0)
    totals = Totals(
        group_sums(parts.sizes, groups), moments, group_sums(parts.category_counts, groups, 1)
    )
    if correlations is not None:
        correlations = _widen(_widen(correlations, modelled, 0).swapaxes(1, 2), modelled, 0)
        correlations[:, np.eye(len(modelled), dtype=bool)] = 1
    scales = np.where(modelled, columns.scales, 0 * np.abs(columns.centers))
    return {
        "n_clusters_": len(summary.weights),
        "labels_": most_probable_classes(cases, classes, groups),
        "weights_": summary.weights,
        "means_": columns.centers + scales * summary.means,
        "deviations_": scales * np.sqrt(summary.variances),
        "covariance_type_": classes.kind,
        "correlations_": correlations,
        "component_classes_": groups,
        "probabilities_": columns.split(summary.probabilities),
        "influences_": influences(columns, summary, whole, totals, table.is_categorical),
        "_modelled": modelled,
        "_columns": columns,
        "_classes": classes,
        "_totals": totals,
    }


def most_probable_classes(cases: Cases, classes: Classes, groups: Indices) -> Int32s:
    if np.array_equal(groups, np.arange(len(groups))):
        return cases.expect(classes, "labels").wanted
    blocks = [
        group_sums(shares, groups, 1).argmax(axis=1)
        for _, shares in cases.responsibilities(classes)
    ]
    return np.concatenate(blocks, dtype=np.int32)


def _widen(values: Floats, modelled: Mask, filler: float) -> Floats:
    """Spread the last axis over all numeric columns."""
    result = np.full((*values.shape[:-1], len(modelled)), filler, np.float64)
    result[..., modelled] = values
    return result
