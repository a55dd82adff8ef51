"""The compiled modules. Their sources are in src/.

Importing this package loads the engine's shared library, and with it the OpenMP runtime, but does
not run the engine's module, which imports NumPy. So from ``import kmcore`` on, threadpoolctl finds
the runtime, and the fork handler of src/core/openmp.c is in place. The same holds for the engine's
own thread pool, in a build without OpenMP.
"""

import ctypes
import importlib.util
import os
import sys

from kmcore._native import _pool_limit

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")


def _load_library() -> None:
    # Creating an extension module loads its library. Only executing it runs its code (PEP 489).
    if spec := importlib.util.find_spec(f"{__name__}.engine"):
        importlib.util.module_from_spec(spec)
        if hasattr(ctypes.CDLL(spec.origin), _pool_limit.SYMBOL):
            _pool_limit.register()


def _load_library_unpinned() -> None:
    """Load the library when OpenMP is told to bind threads to CPUs.

    As it loads, each copy of libgomp takes its CPUs from the thread's affinity, and then pins the
    thread to the first. A later copy, such as the one in scikit-learn's wheel, thus gets one CPU.
    So the CPUs of earlier copies are lent for the load, and the affinity is put back afterwards.
    """
    before = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, before | _cpus_of_loaded_runtimes())
        _load_library()
    finally:
        os.sched_setaffinity(0, before)


def _cpus_of_loaded_runtimes() -> set[int]:
    import contextlib

    cpus: set[int] = set()
    with contextlib.suppress(OSError, AttributeError), open("/proc/self/maps", "rb") as maps:
        for path in {line.split(maxsplit=5)[-1].strip() for line in maps if b"/libgomp" in line}:
            runtime = ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD)
            for place in range(runtime.omp_get_num_places()):
                numbers = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
                runtime.omp_get_place_proc_ids(place, numbers)
                cpus.update(numbers)
    return cpus


if sys.platform == "linux" and any(name in os.environ for name in _BINDING_VARIABLES):
    _load_library_unpinned()
else:
    _load_library()
