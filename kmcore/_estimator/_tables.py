"""The base class of the estimators for tables of categories: the categorical ones and AutoClass.

It keeps the categories of the fit, so that a query is encoded as the fitted rows were.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from kmcore._estimator._clusterer import Clusterer
from kmcore._estimator._state import Schema
from kmcore._input._alignment import titles
from kmcore._input._cells import split_columns
from kmcore._input._table import Table, encode_columns

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class TableClusterer(Clusterer):
    """A fit runs from `encode_table` to `_store_table_fit`. A query starts with `_check_table`."""

    _accepts_sparse: ClassVar[bool] = False

    categories_: list[NDArray[Any]]
    is_categorical_: NDArray[np.bool_]
    _float_bits_: list[int] | None

    _stored_as: ClassVar[Schema] = {"float_bits": "_float_bits_"}

    def _store_table_fit(self, table: Table, **attributes: Any) -> None:
        self._store_fit(
            table,
            categories_=table.categories,
            is_categorical_=table.is_categorical,
            _titles_=titles(table.labels),
            _float_bits_=table.float_bits,
            **attributes,
        )

    def _check_table(self, X: Any) -> Table:
        """Check that the model is fitted and that `X` has its columns, and encode the rows."""
        self._check_names(X)
        columns, n_rows = split_columns(X)
        self._check_width(len(columns))
        return encode_columns(
            columns, n_rows, self.is_categorical_, self.categories_, self._float_bits_
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags
