# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: auto_pickle=False, freethreading_compatible=True
"""The Python binding of the C engine, built as kmcore._native.engine.

Each folder of src/ has a .pxd file here with its C declarations, and a .pxi file with its Python
functions and classes. This file joins them into one module, whose types are in engine.pyi.
A binding checks shapes, makes a context with `begin`, calls C without the GIL, and lets `finish`
turn a failure into an exception.

Values must be finite and labels in range. No object here may be used by two threads at once,
or again after a call on it has raised.
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS,
    PyBUF_RECORDS_RO,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport getenv
from libc.string cimport memcpy

from core cimport *
from matrix cimport *
from assign cimport *
from neighbors cimport *
from kmeans cimport *
from constrained cimport *
from categorical cimport *
from conceptual cimport *
from density cimport *
from description cimport *
from hdbscan cimport *
from graph cimport *
from grid cimport *
from hierarchy cimport *
from summaries cimport *
from medoids cimport *
from metrics cimport *
from mixture cimport *
from semi_supervised cimport *

import threading

import numpy as np

include "core.pxi"
include "matrix.pxi"
include "assign.pxi"
include "neighbors.pxi"
include "kmeans.pxi"
include "seeding.pxi"
include "constrained.pxi"
include "categorical.pxi"
include "conceptual.pxi"
include "density.pxi"
include "description.pxi"
include "hdbscan.pxi"
include "graph.pxi"
include "grid.pxi"
include "hierarchy.pxi"
include "summaries.pxi"
include "medoids.pxi"
include "metrics.pxi"
include "mixture.pxi"
include "semi_supervised.pxi"
