#!/usr/bin/env bash
# Runs the tests on one of three Pythons from conda-forge. Further arguments go to pytest.
#
#   newest         The wheel, on the newest Python and the newest packages.
#   oldest         The wheel, on every lower bound of pyproject.toml.
#   free-threaded  A build from the sdist, without the GIL. Runs the tests of threads by default.
# shellcheck source=tools/installed.sh
source "$(dirname "$0")/installed.sh"
kind=${1-}
shift || true

step "The $kind Python"
case $kind in
newest)
    conda_environment "$scratch/python" python pip
    install_into python "${wheel}[test]"
    ;;
oldest)
    conda_environment "$scratch/python" "python=3.11.0" pip
    oldest dependencies cli dask plot test | tee oldest.txt
    # A later pyparsing warns about that matplotlib, and that scikit-learn needs an early polars.
    install_into python -r oldest.txt "pyparsing<3.3" "polars<1.40" "${wheel}[test]"
    # The doctest of Python 3.11.0 fails on a bound descriptor in this file, which has no examples.
    export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} --ignore=kmcore/kmeans/_center_cache.py"
    ;;
free-threaded)
    conda_environment "$scratch/python" python-freethreading pip
    CFLAGS="-DNDEBUG $build_warnings" KMCORE_OPENMP=require \
        python/bin/python -m pip wheel -q --no-deps --no-cache-dir "$sdist"
    wheel=$(echo "$scratch"/kmcore-*t-linux_*.whl)
    # Not all of the `test` extra has wheels for this Python.
    install_into python "$wheel" hypothesis pandas pytest pytest-xdist scikit-learn
    # A module that needs the GIL turns it on with a warning, which is an error in the tests too.
    python/bin/python -W error -c "
import importlib, pkgutil, sys, kmcore._native
for module in pkgutil.iter_modules(kmcore._native.__path__, 'kmcore._native.'):
    importlib.import_module(module.name)
assert not sys._is_gil_enabled()"
    (($#)) || set -- -m "not huge" tests/conformance/test_python_threads.py tests/kmeans/test_guest.py
    ;;
*) fail "the first argument must be newest, oldest or free-threaded" ;;
esac
python/bin/python -m pip list --format=freeze | xargs
works python libgomp

step "The tests"
run_tests python "$wheel" "$@"
