#!/usr/bin/env bash
# Runs tests under ThreadSanitizer, on a build with the engine's own thread pool. OpenMP's barriers
# are invisible to it, so this is also the check for data races between the tasks of any loop.
# Arguments name other tests. Needs gcc and the `test` extra.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
(($#)) || set -- tests/conformance/test_same_bits.py tests/kmeans/test_guest.py \
    tests/conformance/test_interrupts.py::test_assign

step "Build with ThreadSanitizer"
copy_sources "$scratch/tree"
cd "$scratch/tree"
# The last level wins, and at setup.py's -O3 the instrumented kernels take minutes to compile.
printf '#!/bin/sh\nexec %s "$@" -O1\n' "${CC:-gcc}" >"$scratch/gcc"
chmod +x "$scratch/gcc"
CC=$scratch/gcc CFLAGS="-fsanitize=thread -g1" KMCORE_OPENMP=off \
    python -m pip install -q --no-deps --target "$scratch/built" .
cp "$scratch"/built/kmcore/_native/*.so kmcore/_native

# The interpreter is not instrumented, so the runtime is preloaded. It needs fixed addresses.
python=$(python -c "import sys; print(sys.executable)")
sanitized() {
    setarch -R env -u PYTHONPATH LD_PRELOAD="$(gcc -print-file-name=libtsan.so)" \
        TSAN_OPTIONS=halt_on_error=1:die_after_fork=0 "$python" "$@"
}

step "A write to the rows during a pass must be caught"
refuse "ThreadSanitizer: data race" sanitized -c "
import ctypes, threading, numpy as np, kmcore
X = np.zeros((100_000, 32), np.float32)
def overwrite():
    while True:
        ctypes.memset(X.ctypes.data, 0, X.nbytes)
threading.Thread(target=overwrite, daemon=True).start()
kmcore.assign(X, np.eye(32), n_threads=2)"

step "Tests under ThreadSanitizer"
# A report ends the process, so pytest must not be holding back standard error.
sanitized -m pytest -q --capture=sys "$@"
