#!/usr/bin/env bash
# Compiles and links the engine for macOS 11, on Apple silicon and on Intel. Nothing is run. The
# link fails if the engine calls a function that the system lacks, and the compiler if it calls one
# that came after macOS 11. Needs `pip install --group cross`.
# shellcheck source=tools/compile.sh
source "$(dirname "$0")/compile.sh"

oldest=$(sed -n 's/.*MACOSX_DEPLOYMENT_TARGET = "\([0-9.]*\)".*/\1/p' pyproject.toml)
for cpu in aarch64 x86_64; do
    step "The engine for macOS $oldest on $cpu"
    cc=$(cross_compiler "$cpu-macos.$oldest")
    # shellcheck disable=SC2086
    build_engine "$cpu" -pthread $cc -g0 $warnings -Wunguarded-availability
    expect "Mach-O 64-bit .*executable" file --brief "$scratch/$cpu/engine_check"
done
