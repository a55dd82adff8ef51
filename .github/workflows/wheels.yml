name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Each artifact also holds the sdist that its wheel was built from.
  linux-wheels:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: python -m pip install "pip>=25.1" && python -m pip install --group packaging
      - run: tools/build_linux_wheel.sh
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.runner }}
          path: build/linux/dist/*
          if-no-files-found: error

  linux-checks:
    needs: linux-wheels
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, check: check_installs.sh }
          - { runner: ubuntu-24.04, check: check_compilers.sh }
          - { runner: ubuntu-24.04, check: check_python.sh newest }
          - { runner: ubuntu-24.04, check: check_python.sh oldest }
          - { runner: ubuntu-24.04, check: check_python.sh free-threaded }
          - { runner: ubuntu-24.04-arm, check: check_python.sh newest }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - uses: actions/download-artifact@v8
        with:
          name: wheel-${{ matrix.runner }}
          path: build/linux/dist
      - if: matrix.check == 'check_compilers.sh'
        run: sudo apt-get update && sudo apt-get install clang libomp-dev
      - run: tools/${{ matrix.check }}

  macos-wheels:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel>=3" abi3audit
      - run: python -m cibuildwheel --output-dir wheelhouse
      - run: abi3audit --strict wheelhouse/*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.runner }}
          path: wheelhouse/*.whl
          if-no-files-found: error

  # The Windows wheel is built on Linux with clang, and tested under Wine and then on Windows.
  windows-wheel:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: sudo apt-get update && sudo apt-get install --no-install-recommends wine wine64
      - run: python -m pip install -e . --group cross abi3audit
      - run: tools/check_windows.sh
      - run: abi3audit --strict build/windows/*.whl
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-windows
          path: build/windows/*.whl
          if-no-files-found: error

  windows-tests:
    needs: windows-wheel
    runs-on: windows-2022
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        build: [wheel, msvc]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - if: matrix.build == 'wheel'
        uses: actions/download-artifact@v8
        with:
          name: wheel-windows
      - if: matrix.build == 'wheel'
        run: python -m pip install "$(echo kmcore-*.whl)[test]"
      - if: matrix.build == 'msvc'
        run: python -m pip install ".[test]"
      # Without the checkout's package, the tests import the installed one.
      - run: rm -r kmcore && python -m kmcore
      - run: python -m pytest -n auto tests/native tests/lloyd tests/kmeans tests/conformance

  # macOS 11 and ThreadSanitizer, which no runner's own build covers.
  thread-pool:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: python -m pip install -e ".[test]" --group cross
      - run: tools/check_macos.sh
      - run: tools/check_thread_pool.sh

  emulated-cpus:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: sudo apt-get update && sudo apt-get install qemu-user gcc-aarch64-linux-gnu
      - run: python -m pip install -e .
      - run: tools/check_cpus.sh --arm

  exhaustive:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest -m "exhaustive and not huge"
      - run: tools/check_sanitizers.sh
        env:
          PYTEST_ADDOPTS: -m "not huge"
