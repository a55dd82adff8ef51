"""Lloyd's algorithm: the loop, the assigners that it drives, and their sources of rows."""

from kmcore._lloyd._assigners import (
    Assigner,
    Farthest,
    Initialization,
    MemoryAssigner,
    largest_distinct,
    misfits,
)
from kmcore._lloyd._dataset import Dataset, cost_as_float, exact_sum
from kmcore._lloyd._loop import Callback, Outcome, Run, assign_and_relocate, lloyd
from kmcore._lloyd._source import Source, group_means, prepare_centers
from kmcore._lloyd._totals import Totals

__all__ = [
    "Assigner",
    "Callback",
    "Dataset",
    "Farthest",
    "Initialization",
    "MemoryAssigner",
    "Outcome",
    "Run",
    "Source",
    "Totals",
    "assign_and_relocate",
    "cost_as_float",
    "exact_sum",
    "group_means",
    "largest_distinct",
    "lloyd",
    "misfits",
    "prepare_centers",
]
