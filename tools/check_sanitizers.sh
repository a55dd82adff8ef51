#!/usr/bin/env bash
# Runs the tests on a build with AddressSanitizer, UBSan and assertions, and requires that they
# reach every native source file. Arguments name other tests, and turn that requirement off.
# PYTEST_ADDOPTS='-m "not huge"' adds the exhaustive cases. Needs gcc and the `test` extra.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
unset PYTHONPATH
# The objects hold this path, so ccache needs it to be the same in every run.
tree=$root/build/sanitizers

step "Build with sanitizers"
rm -rf "$tree"
mkdir -p "$root/build"
copy_sources "$tree"
cd "$tree"
sanitize="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
# The last level wins. At setup.py's -O3, or with counters, the kernels take many minutes to compile.
# Atomic counters would be slow, and it matters only whether a line ran.
cat >"$scratch/gcc" <<END
#!/bin/sh
case "\$*" in
*"-c src/kernels/isa/"*) exec ${CC:-gcc} "\$@" -O1 ;;
*"-c build/src/bindings/"*) exec ${CC:-gcc} "\$@" -O0 --coverage ;;
*) exec ${CC:-gcc} "\$@" -O1 --coverage -fprofile-update=single ;;
esac
END
chmod +x "$scratch/gcc"
CC=$scratch/gcc CFLAGS="$sanitize -DKM_ASSERTIONS -g1 -fno-omit-frame-pointer" \
    KMCORE_OPENMP=require python -m pip install -q --no-deps --target "$scratch/built" .
cp "$scratch"/built/kmcore/_native/*.so kmcore/_native

# The interpreter is not instrumented, so the runtime is preloaded, with the C++ library whose
# exceptions it intercepts. The interpreter also leaks on purpose, and pools small allocations.
# Tests provoke SIGBUS, and expect it to end the process.
options=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16:handle_sigbus=0
sanitized() {
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
        ASAN_OPTIONS=$options UBSAN_OPTIONS=print_stacktrace=1 PYTHONMALLOC=malloc python "$@"
}

# A report ends the process, so pytest must not be holding back standard error. Resident memory
# would count the sanitizer's shadow memory and the freed blocks that it holds back.
sanitized_tests() {
    sanitized -m pytest -q --capture=sys \
        --deselect=tests/data/test_limits.py::test_resident_memory_of_a_mapped_file "$@"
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
rm -f build/**/*.gcda
if (($#)); then
    sanitized_tests "$@"
    exit
fi
# What is left out spends its time in Python, and calls no native code of its own.
sanitized_tests --ignore=tests/test_{docs,examples}.py \
    --ignore=tests/{cli,plot,conformance/test_sklearn.py}

step "The engine's own thread pool under sanitizers"
# It takes the place of openmp.c, and the other objects serve again.
rm build/temp*/src/core/{thread_pool,openmp}.o
# shellcheck disable=SC2086
"$scratch/gcc" $sanitize -DKM_ASSERTIONS -g1 -Isrc -fPIC -pthread -c src/core/thread_pool.c \
    -o build/thread_pool.o
# shellcheck disable=SC2086
"$scratch/gcc" $sanitize -shared -pthread build/thread_pool.o build/temp*/src/**/*.o \
    build/temp*/build/src/bindings/engine.o -lm -o kmcore/_native/engine.abi3.so
expect "^OpenMP: +none" sanitized -m kmcore
sanitized_tests tests/kmeans/test_guest.py tests/test_processes.py

step "The lines that ran"
python "$root/tools/native_coverage.py"
