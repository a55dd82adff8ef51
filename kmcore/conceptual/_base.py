"""The base class of `COBWEB` and `Cluster2`, which read a table as `TableClustering` does."""

from __future__ import annotations

from typing import Any, ClassVar

from kmcore._columns import COLUMN, Column, TypedTable, no_usable_column, read_like, read_table
from kmcore._estimator import Clusterer, Schema, derived, each
from kmcore._parameters import DEFERRED, Rules
from kmcore._threads import thread_limit


class TypedTableClusterer(Clusterer):
    """A fit starts with `_read`, and stores `_columns_`. A query starts with `_read_like`."""

    _accepts_sparse: ClassVar[bool] = False

    columns: Any
    decimal: str | None
    dayfirst: bool | None
    n_threads: int | None
    _columns_: list[Column]

    _rules: ClassVar[Rules] = dict.fromkeys(["columns", "decimal", "dayfirst"], DEFERRED)
    _stored_as: ClassVar[Schema] = {"columns": ("_columns_", each(COLUMN))}

    @derived
    def column_kinds_(self) -> dict[str, str]:
        """How each column was read: as "number", "category" or "date", or "ignore"."""
        return {column.name: column.kind for column in self._columns_}

    def _read(self, X: Any, keeps_constant: bool = False) -> TypedTable:
        table = read_table(
            X,
            self.columns,
            decimal=self.decimal,
            dayfirst=self.dayfirst,
            keeps_constant=keeps_constant,
            n_threads=thread_limit(self.n_threads),
        )
        if not table.used:
            raise no_usable_column(table.n_rows, {c.name: c.reason for c in table.columns})
        return table

    def _read_like(self, X: Any, learns: bool = False) -> TypedTable:
        self._check_fitted()
        return read_like(X, self._columns_, thread_limit(self.n_threads), learns=learns)

    def _used_columns(self) -> list[Column]:
        return [column for column in self._columns_ if column.kind != "ignore"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags
