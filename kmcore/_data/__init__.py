"""Rows that are not all in memory: in files, in Dask arrays, or anywhere that slices come from.

Work on them is a pass: a task for each chunk, and a merge of the answers. Tasks are pure functions
and merges are exact, so the split into chunks never shows in a result. Whatever a chunk keeps
between passes is a cache, which a memory limit or a lost worker may take away.
"""

from kmcore._data._assigner import (
    Assigner,
    Farthest,
    Initialization,
    MemoryAssigner,
    distances_and_fingerprints,
    largest_distinct,
)
from kmcore._data._chunk import Chunk, Tag, add, heaviest_weight, largest, new_tag
from kmcore._data._chunked._budget import Limits
from kmcore._data._chunked._dataset import ChunkedDataset
from kmcore._data._dataset import Dataset, Predictor, prepare_centers
from kmcore._data._means import group_means, weigh_groups
from kmcore._data._memory import MemoryDataset
from kmcore._data._nearest import Points
from kmcore._data._open import load_rows, look_up, open_dataset, prefer_array
from kmcore._data._output import Output, overlap
from kmcore._data._totals import Totals
from kmcore._data._units import cost_as_float, exact_sum, float_as_cost

__all__ = [
    "Assigner",
    "Chunk",
    "ChunkedDataset",
    "Dataset",
    "Farthest",
    "Initialization",
    "Limits",
    "MemoryAssigner",
    "MemoryDataset",
    "Output",
    "Points",
    "Predictor",
    "Tag",
    "Totals",
    "add",
    "cost_as_float",
    "distances_and_fingerprints",
    "exact_sum",
    "float_as_cost",
    "group_means",
    "heaviest_weight",
    "largest",
    "largest_distinct",
    "load_rows",
    "look_up",
    "new_tag",
    "open_dataset",
    "overlap",
    "prefer_array",
    "prepare_centers",
    "weigh_groups",
]
