#!/usr/bin/env bash
# Checks the ways to build and install kmcore, on x86-64 Linux with Python 3.11. The arguments are
# later Python interpreters that must run the same wheel. Needs gcc, clang with libomp, and
# actionlint. Each build must give the bits of the first.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
unset CC CFLAGS KMCORE_OPENMP

python -m venv "$scratch/tools"
"$scratch/tools/bin/pip" install -q "pip>=25.1"
"$scratch/tools/bin/pip" install -q --group packaging
PATH=$PATH:$scratch/tools/bin

step "The workflow and its builds"
actionlint .github/workflows/*.yml
for target in linux:x86_64 linux:aarch64 macos:arm64 macos:x86_64; do
    expect "^cp311-" cibuildwheel --print-build-identifiers \
        --platform "${target%:*}" --archs "${target#*:}"
    (($(wc -l <"$scratch/output") == 1)) || fail "one wheel should serve $target"
done

copy_sources "$scratch/tree"
cd "$scratch"
# The tests must import the installed package, so they run without the sources beside them.
cp -r tree/{tests,pyproject.toml} .

step "The sdist, and a wheel from it"
KMCORE_OPENMP=require tools/bin/python -m build --quiet --outdir dist tree
sdist=$(echo "$scratch"/dist/*.tar.gz)
expect "manylinux" auditwheel show dist/*.whl
auditwheel repair --wheel-dir wheelhouse dist/*.whl
wheel=$(echo "$scratch"/wheelhouse/*-cp311-abi3-*.whl)
abi3audit --strict --summary "$wheel"
python -m zipfile --list "$wheel" >contents
for file in py.typed engine.pyi LICENSE libgomp; do
    grep -q "$file" contents || fail "the wheel lacks $file"
done

# works ENVIRONMENT OPENMP: the main job runs with this runtime, and the bits are the same.
works() {
    expect "^OpenMP: +$2" "$1/bin/python" -m kmcore
    "$1/bin/python" tree/tools/fingerprint.py >fingerprint
    first_hash=${first_hash:-$(tail -1 fingerprint)}
    [[ $(tail -1 fingerprint) == "$first_hash" ]] || fail "this build gives other bits"
}
reinstall() { user/bin/pip install -q --force-reinstall --no-deps --no-cache-dir "$1"; }

step "The wheel, with only its run-time dependencies"
python -m venv user
user/bin/pip install -q "$wheel"
works user libgomp

for interpreter in "$@"; do
    step "The wheel on $("$interpreter" --version)"
    "$interpreter" -m venv --clear later
    later/bin/pip install -q "${wheel}[test]"
    works later libgomp
    later/bin/python -m pytest -q -m "not huge" tests/native tests/lloyd
done

step "A git URL, with flags that would break exactness"
git -C tree init -q
git -C tree add .
git -C tree -c user.name=check -c user.email= commit -qm "Working tree"
CFLAGS="-Ofast -ffast-math -funsafe-math-optimizations -ffp-contract=fast -march=native" \
    reinstall "git+file://$scratch/tree"
works user libgomp

step "The sdist, with a compiler that has no OpenMP"
cat >plain-cc <<'END'
#!/bin/sh
case "$*" in *-fopenmp*) echo "unknown option -fopenmp" >&2 && exit 1 ;; esac
exec gcc "$@"
END
chmod +x plain-cc
CC=$scratch/plain-cc KMCORE_OPENMP=require refuse "compiler has no OpenMP" reinstall "$sdist"
CC=$scratch/plain-cc CFLAGS=$build_warnings reinstall "$sdist"
works user none

step "The sdist, with clang and fast math"
user/bin/pip install -q "${wheel}[test]"
CC=clang CFLAGS="$build_warnings -Ofast" reinstall "$sdist"
works user libomp
user/bin/python -m pytest -q -m "not huge" tests/native

step "The tests, on the oldest run-time dependencies"
reinstall "$wheel"
oldest=$(grep "^dependencies = " pyproject.toml | grep -o '[a-z]*>=[0-9.]*' | tr ">" "=")
# shellcheck disable=SC2086
user/bin/pip install -q $oldest "${wheel}[test]"
works user libgomp
cp user/lib/python*/site-packages/kmcore/_native/*.so tree/kmcore/_native
cp -r user/lib/python*/site-packages/kmcore.libs tree
(cd tree && ../user/bin/python -m pytest -q -m "not huge")

step "All checks passed"
