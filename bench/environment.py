"""The environment variables that give each library its best, or hold it to AVX2."""

import os

from bench import machine

_HELD_TO_AVX2 = {
    "KMCORE_ISA": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_SIMD_LEVEL": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def environment(library: str, hold_to_avx2: bool) -> dict[str, str]:
    """Return the environment of a library's timing process."""
    overrides = {*_HELD_TO_AVX2, "OPENBLAS_L2_SIZE", "KMCORE_ENGINE"}
    variables = {name: value for name, value in os.environ.items() if name not in overrides}
    if hold_to_avx2:
        variables |= _HELD_TO_AVX2
    elif library == "faiss" and machine.has("avx2"):
        # faiss bundles an old OpenBLAS, which picks an SSE kernel on processors newer than itself.
        variables["OPENBLAS_CORETYPE"] = "SkylakeX" if machine.has("avx512f") else "Haswell"
    return variables
