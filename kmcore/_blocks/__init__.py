"""Rows that are not all in memory: in files, in Dask arrays, or anywhere that slices come from.

Work on them is a pass: a task for each block, and a merge of the answers. Tasks are pure functions
and merges are exact, so the split into blocks never shows in a result. Whatever a block keeps
between passes is a cache, which a memory limit or a lost worker may take away.
"""

from kmcore._blocks._answers import (
    Field,
    answer_rows,
    check_out,
    count_columns,
    deliver,
    largest_magnitude,
    overlap,
)
from kmcore._blocks._assigner import StreamAssigner, write_labels
from kmcore._blocks._block import Block, Passes, Whole, add, heaviest_weight, largest, new_tag
from kmcore._blocks._budget import Limits
from kmcore._blocks._classes import ClassColumn
from kmcore._blocks._means import group_means_by, weigh_groups
from kmcore._blocks._nearest import Points
from kmcore._blocks._open import AnyRows, load_rows, open_rows, passes_over, reads_in_blocks
from kmcore._blocks._stream import Stream

__all__ = [
    "AnyRows",
    "Block",
    "ClassColumn",
    "Field",
    "Limits",
    "Passes",
    "Points",
    "Stream",
    "StreamAssigner",
    "Whole",
    "add",
    "answer_rows",
    "check_out",
    "count_columns",
    "deliver",
    "group_means_by",
    "heaviest_weight",
    "largest",
    "largest_magnitude",
    "load_rows",
    "new_tag",
    "open_rows",
    "overlap",
    "passes_over",
    "reads_in_blocks",
    "weigh_groups",
    "write_labels",
]
