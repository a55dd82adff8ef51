#!/usr/bin/env bash
# Checks the CPUs that an x86-64 Linux host is not: AArch64, and x86-64 without AVX-512 or AVX.
# Needs qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross, and `pip install -e .`.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

# Emulated threads must not spin.
export OMP_WAIT_POLICY=passive
# These would force code on the emulated CPUs.
unset KMCORE_ISA OPENBLAS_CORETYPE

flags=$(sed -n '/^GNU_FLAGS = \[/,/^]/p' setup.py | grep -o '"-.*"' | tr -d '"')

build() {
    mkdir "$scratch/$1"
    cd "$scratch/$1"
    # shellcheck disable=SC2086
    printf '%s\0' "$root"/src/**/*.c "$root/tools/engine_check.c" |
        xargs -0 -n1 -P"$(nproc)" "$1" $flags $warnings -fopenmp -I"$root/src" -c
    "$1" -fopenmp ./*.o -lm -o engine_check
    cd "$root"
}

step "The engine on this CPU"
build gcc
host_hash=$("$scratch/gcc/engine_check")
echo "$host_hash"

step "The engine on AArch64"
build aarch64-linux-gnu-gcc
# The Cortex-A53 has nothing beyond ARMv8.0.
expect "^$host_hash$" qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu \
    "$scratch/aarch64-linux-gnu-gcc/engine_check"
grep -q "^neon: " "$scratch/output" || fail "the NEON kernels did not run"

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
