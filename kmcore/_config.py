"""``kmcore.show_config``: the versions, instruction set and threads of this installation."""

from __future__ import annotations

import platform

import numpy as np

import kmcore
from kmcore._native import engine
from kmcore._threads import thread_limit


def show_config() -> None:
    """Print the version, the instruction set, the number of threads and the OpenMP runtime."""
    openmp = "none; kmcore's own thread pool is used"
    if engine.openmp_version():
        openmp = f"{engine.openmp_runtime()}, standard {engine.openmp_version()}"
    print(f"kmcore:          {kmcore.__version__}")
    print(f"Python:          {platform.python_version()}, NumPy {np.__version__}")
    print(f"platform:        {platform.system()} {platform.machine()}")
    print(
        f"instruction set: {engine.instruction_set()} (of {', '.join(engine.instruction_sets())})"
    )
    print(f"threads:         {thread_limit(None)}")
    print(f"OpenMP:          {openmp}")
