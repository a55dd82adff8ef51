#!/usr/bin/env bash
# Runs tests on a build with AddressSanitizer, UBSan and assertions. Arguments name other tests.
# PYTEST_ADDOPTS='-m "not huge"' adds their exhaustive cases. Needs gcc and the `test` extra.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
(($#)) || set -- tests/native tests/lloyd/test_exact.py \
    tests/data/test_same_bits_in_chunks.py::test_awkward_rows_on_every_strategy

step "Build with sanitizers"
copy_sources "$scratch/tree"
cd "$scratch/tree"
sanitize="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
# The last level wins, and at setup.py's -O3 the instrumented kernels take minutes to compile.
printf '#!/bin/sh\nexec gcc "$@" -O1\n' >"$scratch/gcc"
chmod +x "$scratch/gcc"
CC=$scratch/gcc CFLAGS="$sanitize -DKM_ASSERTIONS -g1 -fno-omit-frame-pointer" KMCORE_OPENMP=require \
    python -m pip install -q --no-deps --target "$scratch/built" .
cp "$scratch"/built/kmcore/_native/*.so kmcore/_native

# The interpreter is not instrumented, so the runtime is preloaded, with the C++ library whose
# exceptions it intercepts. The interpreter also leaks on purpose, and pools small allocations.
sanitized() {
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16 \
        UBSAN_OPTIONS=print_stacktrace=1 PYTHONMALLOC=malloc python "$@"
}

step "A read past the end of an array must be caught"
refuse "AddressSanitizer: heap-buffer-overflow .*src/" sanitized -c "
import numpy as np
from kmcore._native import engine
engine.extent(np.lib.stride_tricks.as_strided(np.ones(1000), shape=(1064,)), 1)"

step "A misaligned read must be caught"
refuse "src/.*runtime error: load of misaligned address" sanitized -c "
import numpy as np
from kmcore._native import engine
engine.Rows(np.frombuffer(bytes(9), offset=1)).take(np.zeros(1, np.int64))"

step "Tests under sanitizers"
# A report ends the process, so pytest must not be holding back standard error.
sanitized -m pytest -q --capture=sys "$@"
