#!/usr/bin/env bash
# Builds the sdist with other compilers, flags and build tools. Each build must give the bits of the
# wheel. Needs gcc, and clang with libomp.
# shellcheck source=tools/installed.sh
source "$(dirname "$0")/installed.sh"
unset CC CFLAGS
reinstall() { install_into user --force-reinstall --no-deps --no-cache-dir "$@" "$sdist"; }

step "The wheel"
python -m venv user
install_into user "${wheel}[test]"
works user libgomp

step "The oldest setuptools and Cython, with flags that would break exactness"
oldest requires | tee oldest.txt
install_into user -r oldest.txt
CFLAGS="-Ofast -ffast-math -funsafe-math-optimizations -ffp-contract=fast -march=native" \
    reinstall --no-build-isolation
works user libgomp

step "A compiler that has no OpenMP"
cat >plain-cc <<'END'
#!/bin/sh
case "$*" in *-fopenmp*) echo "unknown option -fopenmp" >&2 && exit 1 ;; esac
exec gcc "$@"
END
chmod +x plain-cc
CC=$scratch/plain-cc KMCORE_OPENMP=require refuse "compiler has no OpenMP" reinstall
CC=$scratch/plain-cc CFLAGS=$build_warnings reinstall
works user none

step "clang, with fast math"
CC=clang CFLAGS="$build_warnings -Ofast" reinstall
works user libomp
cp -r "$root"/{tests,pyproject.toml} .
user/bin/python -m pytest -q -m "not huge" tests/native

step "All checks passed"
