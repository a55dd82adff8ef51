"""`describe`: reads the rows and the labels, and has each cluster summarized."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kmcore._columns import Column, TypedTable, read_table
from kmcore._errors import ParameterError
from kmcore._input import Csr, as_data, as_labels, row_index
from kmcore._input._rules import check_shape
from kmcore._input._sparse import is_sparse
from kmcore._parameters import check_int
from kmcore._threads import thread_limit
from kmcore.description._description import Description
from kmcore.description._tables import summarize_table
from kmcore.description._terms import summarize_terms


def describe(
    X: Any,
    labels: Any,
    *,
    feature_names: Sequence[str] | None = None,
    n_columns: int = 5,
    n_typical: int = 3,
    columns: Mapping[Any, str] | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    n_threads: int | None = None,
) -> Description:
    """Say what each cluster is: its size, what sets it apart, a short rule and typical rows.

    The labels may come from any method. `X` need not be what was clustered, so pass the table in
    its own units. Sizes and the rules' precision and coverage count every row. In a table of over
    30,000 rows, the other figures come from a fixed sample that includes every cluster.

    Parameters
    ----------
    X : data frame, Arrow table, array-like or sparse matrix, shape (n_samples, n_features)
        Numbers, categories and dates, with blanks. Ids, constants and free text are left out. The
        columns of a sparse matrix are taken as terms.
    labels : array-like, shape (n_samples,)
        Each row's cluster, as a number or a name. -1, None and NaN mean no cluster.
    feature_names : sequence of str, optional
        Names for the columns, such as a vectorizer's ``get_feature_names_out()``.
    n_columns : int, default=5
        The most columns or terms to list for a cluster.
    n_typical : int, default=3
        The most typical rows to list for a cluster.
    columns : dict, optional
        "number", "category", "date" or "ignore" for some columns, by name or position.
    decimal : {".", ","}, optional
        The decimal mark of numbers that are written as text, where both would fit.
    dayfirst : bool, optional
        Whether the day comes first in dates such as 01/02/2024, where both orders would fit.
    n_threads : int, optional
        The most threads for reading `X`.

    Returns
    -------
    Description
        Print it, show it in a notebook, or make a data frame of its `table`.

    Examples
    --------
    >>> import kmcore
    >>> X = [[21, "bus"], [25, "bus"], [23, "bus"], [61, "car"], [67, "car"], [64, "car"]]
    >>> kmcore.describe(X, [0, 0, 0, 1, 1, 1], feature_names=["age", "travel"]).table["rule"]
    ['age <= 40', 'age >= 40']
    """
    counts = check_int("n_columns", n_columns, 1), check_int("n_typical", n_typical, 0)
    n_threads = thread_limit(n_threads)
    if is_sparse(X):
        if columns is not None:
            raise ParameterError("columns does not apply to a sparse X, whose columns are terms.")
        rows: Any = as_data(X, n_threads).values
    elif columns is None and _is_array_of_numbers(X):
        rows = _views_of(np.asarray(X))
    else:
        rows = read_table(X, columns, decimal=decimal, dayfirst=dayfirst, n_threads=n_threads)
    n_rows, width = rows.shape
    names = None if feature_names is None else list(feature_names)
    if names is not None and len(names) != width:
        raise ParameterError(f"feature_names has {len(names)} names, but X has {width} columns.")
    codes, classes, _ = as_labels(
        labels, None if labels is None else n_rows, "labels", row_index(X)
    )
    sizes = np.bincount(codes + 1)[1:]
    if not len(sizes):
        summaries = []
    elif isinstance(rows, Csr):
        summaries = summarize_terms(
            rows, lambda at: str(names[at] if names else at), codes, sizes, *counts
        )
    else:
        if names:
            named = zip(rows.columns, names, strict=True)
            rows = rows._replace(columns=[each._replace(name=str(name)) for each, name in named])
        summaries = summarize_table(rows, codes, sizes, *counts)
    labelled = zip(summaries, classes.tolist(), strict=True)
    return Description([each._replace(label=label) for each, label in labelled], n_rows)


def _is_array_of_numbers(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind in "iuf" and not hasattr(X, "mask")


def _views_of(X: Any) -> TypedTable:
    """Return an array's columns as numbers without a copy, since it may fill the memory."""
    check_shape(X.shape, "X")
    columns = [Column(str(at), "number", "numbers") for at in range(X.shape[1])]
    return TypedTable(columns, list(np.asarray(X).T), len(X))
