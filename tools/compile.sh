# shellcheck shell=bash
# The start of every check that runs a C compiler itself.
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

flags=$(sed -n '/^GNU_FLAGS = \[/,/^]/p' setup.py | grep -o '"-.*"' | tr -d '"')
sources=(src/**/*.c tools/engine_check/*.c)

# build_engine NAME THREADS COMPILER...: compiles each source and links them into
# $scratch/NAME/engine_check. THREADS is -fopenmp, or -pthread for the engine's own pool.
build_engine() {
    mkdir -p "$scratch/$1"
    (cd "$scratch/$1" && dirname "${sources[@]}" | xargs mkdir -p)
    # shellcheck disable=SC2086
    printf '%s\0' "${sources[@]}" |
        xargs -0 -I{} -P"$(nproc)" "${@:3}" -Isrc -c {} -o "$scratch/$1/{}.o" $flags "$2"
    "${@:3}" "$2" "$scratch/$1"/**/*.o -lm -o "$scratch/$1/engine_check"
}

# cross_compiler TARGET: prints a command that runs clang for a target of zig's, through ccache if
# that is installed. The ziglang package holds clang and each system's C headers.
cross_compiler() {
    local folder
    folder=$(python -c "import ziglang; print(ziglang.__path__[0])") ||
        fail "this needs 'pip install --group cross'"
    # ccache takes the kind of a compiler from its name, and its identity from its text.
    printf '#!/bin/sh\n# zig %s\nexec "%s/zig" cc -target %s "$@"\n' \
        "$("$folder/zig" version)" "$folder" "$1" >"$scratch/$1-clang"
    chmod +x "$scratch/$1-clang"
    echo "$(command -v ccache >/dev/null && echo env CCACHE_COMPILERCHECK=content ccache)" \
        "$scratch/$1-clang"
}
