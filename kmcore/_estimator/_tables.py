"""The base class of the estimators for tables of categories."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from kmcore._estimator._clusterer import Clusterer
from kmcore._estimator._columns import wrong_names
from kmcore._input._cells import column_labels, split_columns
from kmcore._input._table import Table, encode_columns

if TYPE_CHECKING:
    from collections.abc import Iterable

    import numpy as np
    from numpy.typing import NDArray


class TableClusterer(Clusterer):
    """A fit runs from `encode_table` to `_store_table_fit`. A query starts with `_check_table`."""

    _accepts_sparse: ClassVar[bool] = False

    categories_: list[NDArray[Any]]
    is_categorical_: NDArray[np.bool_]
    # The names of a frame's columns as text. `feature_names_in_` exists only if all are strings.
    _titles_: list[str] | None

    def _store_table_fit(self, table: Table, **attributes: Any) -> None:
        self._store_fit(
            table,
            categories_=table.categories,
            is_categorical_=table.is_categorical,
            _titles_=_titles(table.labels),
            **attributes,
        )

    def _check_table(self, X: Any) -> Table:
        """Check that the model is fitted and that `X` has its columns, and encode the rows."""
        self._check_names(X)
        given, fitted = _titles(column_labels(X)), self._titles_
        if given and fitted and given != fitted:
            # A frame made from an array has positions for names, which say nothing of other names.
            is_unnamed = _titles(range(len(given))) in (given, fitted)
            if not is_unnamed or set(given) == set(fitted):
                raise wrong_names(given, fitted)
        columns, n_rows = split_columns(X)
        self._check_width(len(columns))
        return encode_columns(columns, n_rows, self.is_categorical_, self.categories_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags


def _titles(labels: Iterable[Any] | None) -> list[str] | None:
    return None if labels is None else list(map(str, labels))
