"""Rows that are not all in memory: in files, in Dask arrays, or anywhere that slices come from.

Work on them is a pass: a task for each block, and a merge of the answers. Tasks are pure functions
and merges are exact, so the split into blocks never shows in a result. Whatever a block keeps
between passes is a cache, which a memory limit or a lost worker may take away.
"""

from kmcore._data._answers import (
    Field,
    answer_rows,
    check_out,
    count_columns,
    deliver,
    largest_magnitude,
    overlap,
)
from kmcore._data._assigner import (
    Assigner,
    Farthest,
    Initialization,
    MemoryAssigner,
    largest_distinct,
    misfits,
)
from kmcore._data._chunk import Chunk, Tag, add, heaviest_weight, largest, new_tag
from kmcore._data._chunked._assigner import ChunkedAssigner, write_labels
from kmcore._data._chunked._budget import Limits
from kmcore._data._chunked._dataset import ChunkedDataset
from kmcore._data._classes import ClassColumn
from kmcore._data._dataset import Dataset, cost_as_float, exact_sum, float_as_cost
from kmcore._data._means import group_means_by, weigh_groups
from kmcore._data._memory import MemoryDataset, group_means, prepare_centers
from kmcore._data._nearest import Points
from kmcore._data._open import load_rows, open_rows, reads_in_blocks
from kmcore._data._totals import Totals

__all__ = [
    "Assigner",
    "Chunk",
    "ChunkedAssigner",
    "ChunkedDataset",
    "ClassColumn",
    "Dataset",
    "Farthest",
    "Field",
    "Initialization",
    "Limits",
    "MemoryAssigner",
    "MemoryDataset",
    "Points",
    "Tag",
    "Totals",
    "add",
    "answer_rows",
    "check_out",
    "cost_as_float",
    "count_columns",
    "deliver",
    "exact_sum",
    "float_as_cost",
    "group_means",
    "group_means_by",
    "heaviest_weight",
    "largest",
    "largest_distinct",
    "largest_magnitude",
    "load_rows",
    "misfits",
    "new_tag",
    "open_rows",
    "overlap",
    "prepare_centers",
    "reads_in_blocks",
    "weigh_groups",
    "write_labels",
]
