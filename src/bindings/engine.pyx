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

from core cimport *
from matrix cimport *
from assign cimport *
from neighbors cimport *
from kmeans cimport *
from constrained cimport *
from categorical cimport *
from density cimport *
from graph cimport *
from grid cimport *
from hierarchy cimport *
from medoids cimport *
from metrics cimport *
from mixture cimport *

import threading

import numpy as np

include "core.pxi"
include "matrix.pxi"
include "assign.pxi"
include "neighbors.pxi"
include "kmeans.pxi"
include "constrained.pxi"
include "categorical.pxi"
include "density.pxi"
include "graph.pxi"
include "grid.pxi"
include "hierarchy.pxi"
include "medoids.pxi"
include "metrics.pxi"
include "mixture.pxi"
