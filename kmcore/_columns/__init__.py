"""Type inference for tables as people keep them.

`read_table` learns whether each column holds numbers, categories or dates, or is of no use, and
`read_like` reads new rows in the same way. `TableClustering` and `describe` start with these.
"""

from kmcore._columns._inference import AmbiguousColumnError
from kmcore._columns._read import asked_kinds, map_threads, no_usable_column, read_like, read_table
from kmcore._columns._typed import COLUMN, Column, TypedTable
