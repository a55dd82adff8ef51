# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False
"""The engine's binding to Python. It checks shapes, releases the GIL and raises errors.

Values must be finite and labels in range. No object here may be used by two threads at once,
or again after a call on it has raised.
"""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS,
    PyBUF_RECORDS_RO,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport getenv
from libc.string cimport memset

cimport engine_api as c

import threading

import numpy as np

include "context.pxi"
include "rows.pxi"
include "tiles.pxi"
include "swaps.pxi"
include "silhouette.pxi"
include "matching.pxi"
include "shard.pxi"
include "totals.pxi"
include "seeds.pxi"
include "batches.pxi"
include "bisecting.pxi"
include "chart.pxi"
include "transport.pxi"
include "soft.pxi"
include "classes.pxi"
include "values.pxi"
include "rock.pxi"
include "prototypes.pxi"
include "hierarchy.pxi"
include "density.pxi"
include "grids.pxi"
include "cuts.pxi"
