#!/usr/bin/env bash
# Cross-builds the Windows wheel into build/windows/, and tests it under Wine. The arguments go to
# pytest. Needs x86-64 Linux, Wine, micromamba, and `pip install -e . --group cross`.
#
# The compiler is clang. gcc for Windows does not align the stack for AVX, and MSVC cannot be told
# to unroll the kernels' loops.
# shellcheck source=tools/compile.sh
source "$(dirname "$0")/compile.sh"
# These stay between runs.
out=$root/build/windows
home=$out/python
export WINEPREFIX=$out/wine WINEDEBUG=-all PYTHONUNBUFFERED=1
# Microsoft's C library comes with the Python. Wine's own lacks functions that NumPy calls.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,winedbg.exe="
trap 'wineserver -k || true; rm -rf "$scratch"' EXIT
unset KMCORE_ISA
cc=$(cross_compiler x86_64-windows-gnu)

for_windows() {
    python -m pip install -q --no-compile --platform win_amd64 --python-version 3.11 \
        --only-binary :all: "$@"
}

if [[ ! -f $home/bcryptprimitives.dll ]]; then
    step "A Python for Windows"
    rm -rf "$home"
    micromamba create -qy -p "$home" --platform win-64 --override-channels -c conda-forge python=3.11
    # pip reads markers as this host would, so what they add for Windows is named here.
    python -c 'import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["test"], sep="\n")' |
        grep -v ";" >"$scratch/requirements.txt"
    for_windows --no-warn-conflicts --target "$home/Lib/site-packages" \
        -r "$scratch/requirements.txt" colorama tzdata
    # Dask waits for five equal readings of the clock, which Wine's is too fine to give.
    sed -i 's/^if WINDOWS and .*:/if False:/' "$home/Lib/site-packages/distributed/metrics.py"
    # Process pools wake a thread with an empty message, after which it hangs in Wine's pipes.
    sed -i 's/send_bytes(b"")/send_bytes(b".")/' "$home/Lib/concurrent/futures/process.py" \
        "$home/Lib/site-packages/joblib/externals/loky/process_executor.py"
    # polars calls a function of Windows 10 that Wine 8 lacks.
    cat >"$scratch/random.c" <<'END'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL ProcessPrng(void *out, size_t size) { return RtlGenRandom(out, size); }
END
    $cc -shared -s -O3 "$scratch/random.c" -o "$home/bcryptprimitives.dll"
fi

step "The wheel"
copy_sources "$scratch/tree"
rm -f "$out"/*.whl
# python3.lib is the stable ABI. Python 3.11's headers define MS_WIN64 only for MSVC.
CC=$cc CFLAGS="-I$home/include -DMS_WIN64 -DNDEBUG -g0 $build_warnings" \
    LDSHARED="$cc -shared -s $home/libs/python3.lib" KMCORE_OPENMP=off \
    _PYTHON_HOST_PLATFORM=win-amd64 \
    python -m pip wheel -q --no-deps --wheel-dir "$out" "$scratch/tree"
rm -r "$scratch"/tree/{kmcore,build}
for_windows --no-deps --target "$scratch/tree" "$out"/*-cp311-abi3-win_amd64.whl

step "Each library must need only Python and what Windows 10 has"
objdump -p "$scratch"/tree/kmcore/_native/*.pyd | grep "DLL Name:" | sort -u | tee "$scratch/needs"
if grep -Eiv ": (python3|kernel32|api-ms-win-crt-.*)\.dll" "$scratch/needs"; then fail "see above"; fi

# Python cannot use every kind of Unix file as a standard stream under Wine, but it can use pipes.
windows_python() {
    : | env -u PYTHONPATH WINEPATH="$home/Library/bin" wine "$home/python.exe" "$@" 2>&1 | tr -d '\r'
}

step "The same bits as on this host"
fit_hash=$(python -m tools.fingerprint | tail -1)
cd "$scratch/tree"
expect "^$fit_hash$" windows_python -m tools.fingerprint

step "The tests"
windows_python -m pytest -q "$@"
