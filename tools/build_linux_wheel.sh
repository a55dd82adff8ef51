#!/usr/bin/env bash
# Builds the sdist, and from it the manylinux wheel for this machine's architecture, into
# build/linux/dist/. Needs micromamba, Debian or Ubuntu, and `pip install --group packaging`.
#
# conda-forge's gcc links against an old C library, as a manylinux image does, without a container.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
machine=$(uname -m)
policy=manylinux_2_28_$machine
out=$root/build/linux/dist
toolchain=$root/build/linux/toolchain # This stays between runs.

cc=$toolchain/bin/$machine-conda-linux-gnu-gcc
if [[ ! -x $cc ]]; then
    step "A compiler for glibc 2.28"
    platform=linux-${machine/x86_/}
    conda_environment "$toolchain" "gcc_$platform=14" "sysroot_$platform=2.28"
fi
"$cc" --version | sed -n 1p

step "The sdist, and a wheel from it"
copy_sources "$scratch/tree"
rm -rf "$out"
# These replace Python's own flags, which hold -g and the folders of this machine.
CC="$(command -v ccache || true) $cc" CFLAGS="-DNDEBUG $build_warnings" LDSHARED="$cc -shared -s" \
    KMCORE_OPENMP=require python -m build --outdir "$scratch/plain" "$scratch/tree"

step "Bundle the OpenMP runtime, with its license"
cd "$scratch"
LD_LIBRARY_PATH=$toolchain/lib auditwheel repair --plat "$policy" --only-plat -w repaired plain/*.whl
python -m wheel unpack --dest unpacked repaired/*.whl
cd unpacked/*
{
    echo "kmcore.libs/ holds libgomp, the OpenMP runtime of GCC, (C) Free Software Foundation, Inc."
    echo "It is conda-forge's $(basename "$toolchain"/conda-meta/libgomp-*.json .json)."
    echo "Its source is at https://gcc.gnu.org/, and its license follows."
    cat "$toolchain/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" /usr/share/common-licenses/GPL-3
} >"$(echo ./*.dist-info)/licenses/libgomp.txt"
# The compiler adds its own folder to each library's search path.
for library in kmcore/_native/*.so; do
    # shellcheck disable=SC2016
    patchelf --force-rpath --set-rpath '$ORIGIN/../../kmcore.libs' "$library"
done
ls kmcore/py.typed kmcore/_native/engine.pyi ./*.dist-info/licenses/LICENSE kmcore.libs/libgomp-*
mkdir "$out"
python -m wheel pack --dest-dir "$out" .
cp "$scratch"/plain/*.tar.gz "$out"

step "Audit the wheel"
wheel=$(echo "$out"/*-cp311-abi3-"$policy".whl)
expect "manylinux_2_(5|12|17|2[4-8])_$machine" auditwheel show "$wheel"
abi3audit --strict --summary "$wheel"
du -h "$out"/*
