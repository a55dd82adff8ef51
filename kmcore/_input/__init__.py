"""Turn what users pass into checked arrays that the engine can read."""

from kmcore._input._data import (
    SMALLEST_MAGNITUDE,
    Data,
    Outline,
    as_centers,
    as_data,
    check_resolvable,
)
from kmcore._input._frames import column_names
from kmcore._input._labels import Labels, as_labels, row_index
from kmcore._input._sparse import Csr
from kmcore._input._table import MISSING, UNSEEN, Table, encode_table
from kmcore._input._weights import as_weights, in_users_weights, scale_weights

__all__ = [
    "MISSING",
    "SMALLEST_MAGNITUDE",
    "UNSEEN",
    "Csr",
    "Data",
    "Labels",
    "Outline",
    "Table",
    "as_centers",
    "as_data",
    "as_labels",
    "as_weights",
    "check_resolvable",
    "column_names",
    "encode_table",
    "in_users_weights",
    "row_index",
    "scale_weights",
]
