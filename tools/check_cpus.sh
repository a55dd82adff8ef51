#!/usr/bin/env bash
# Checks the CPUs that an x86-64 Linux host is not: x86-64 without AVX-512 or AVX, and with --arm
# also AArch64. Needs qemu-user and `pip install -e .`, and for --arm gcc-aarch64-linux-gnu and
# libc6-dev-arm64-cross.
# shellcheck source=tools/compile.sh
source "$(dirname "$0")/compile.sh"

# Emulated threads must not spin.
export OMP_WAIT_POLICY=passive
# These would force code on the emulated CPUs.
unset KMCORE_ISA OPENBLAS_CORETYPE

step "The strictest warnings"
# shellcheck disable=SC2086
printf '%s\0' "${sources[@]}" |
    xargs -0 -n1 -P"$(nproc)" gcc $flags -O0 $warnings -fopenmp -Isrc -S -o /dev/null
# shellcheck disable=SC2086
gcc $flags $warnings -Isrc -S -o /dev/null src/core/thread_pool.c

step "The engine on this CPU"
# This is the command that builds the extension, so ccache may hold the objects already.
# shellcheck disable=SC2086
build_engine gcc -fopenmp ${CC:-gcc} ${CFLAGS:-$build_warnings} -fPIC
host_hash=$("$scratch/gcc/engine_check")
echo "$host_hash"

python=$(python -c "import sys; print(sys.executable)")
fit_hash=$("$python" -m tools.fingerprint | tail -1)
# Nehalem is the oldest CPU that NumPy's wheels run on. Sandy Bridge has AVX but no AVX2.
for pair in Nehalem:baseline SandyBridge:baseline Haswell:avx2; do
    step "The installed extension on ${pair%:*}"
    expect "^$fit_hash$" qemu-x86_64 -cpu "${pair%:*},check=off" "$python" -m tools.fingerprint
    grep -q "^instruction set: ${pair#*:} " "$scratch/output" || fail "expected ${pair#*:}"
done

step "The engine on x86-64 with nothing beyond SSE2"
expect "^$host_hash$" qemu-x86_64 -cpu Opteron_G1,check=off "$scratch/gcc/engine_check"

[[ ${1-} == --arm ]] || exit 0

step "The engine on AArch64"
# shellcheck disable=SC2086
build_engine aarch64 -fopenmp aarch64-linux-gnu-gcc $warnings
# The Cortex-A53 has nothing beyond ARMv8.0.
expect "^$host_hash$" qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu \
    "$scratch/aarch64/engine_check"
grep -q "^neon: " "$scratch/output" || fail "the NEON kernels did not run"
# The Neoverse N1 adds the dot product, which only the quantized filters use.
expect "^$host_hash$" qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu \
    "$scratch/aarch64/engine_check" neondot
