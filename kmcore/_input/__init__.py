"""Turn what users pass into checked arrays that the engine can read.

`as_data` reads rows of numbers, `encode_table` tables with categories, `as_labels` partial labels
and `as_weights` weights. Every estimator and public function starts with these. This package
imports no estimator, and recognizes pandas, polars, Arrow, SciPy and tensors without importing
their libraries.
"""

from kmcore._input._alignment import check_aligned, column_order, in_named_order, row_index
from kmcore._input._data import SMALLEST_MAGNITUDE, Data, as_centers, as_data, check_resolvable
from kmcore._input._dense import copy_of, widened
from kmcore._input._frames import as_list, column_labels, column_names
from kmcore._input._labels import Labels, as_known_labels, as_labels, y_or_known_labels
from kmcore._input._narrow import NarrowRows
from kmcore._input._sparse import Csr
from kmcore._input._table import MISSING, UNSEEN, Table, encode_table
from kmcore._input._weights import as_scaled_weights, as_weights, in_users_weights, scale_weights
