"""The command line: ``python -m kmcore [FILE.npy -k K --labels OUT.npy]``."""

from __future__ import annotations

import argparse
import os
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import kmcore

# The generated data: large enough to use every thread, small enough to take a moment.
_DEMO_ROWS = 200_000
_DEMO_COLUMNS = 32
_DEMO_GROUPS = 64

_INTERRUPTED = 130  # What a shell reports for a command that Ctrl-C ends.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.file is not None and options.k is None:
        parser.error("give the number of clusters with -k")
    try:
        _run(options)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        print(f"kmcore: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("kmcore: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m kmcore",
        description="Cluster the rows of an array with k-means. Without FILE, generate one.",
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="a 2-D array saved by numpy.save")
    add("-k", type=int, help=f"the number of clusters (needed with FILE, else {_DEMO_GROUPS})")
    add("--labels", type=Path, metavar="OUT", help="save each row's cluster to this .npy file")
    add("--seed", type=int, default=0, help="the random seed (default: 0)")
    add("--threads", type=int, help="the most threads to use (default: automatic)")
    add("--verbose", action="store_true", help="show a progress bar")
    return parser


def _run(options: argparse.Namespace) -> None:
    X = _generate() if options.file is None else _load(options.file)
    if options.labels is not None:
        _check_destination(options.labels, options.file)
    model = kmcore.KMeans(
        _DEMO_GROUPS if options.k is None else options.k,
        random_state=options.seed,
        n_threads=options.threads,
        verbose=options.verbose,
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", kmcore.ConvergenceWarning)
        start = time.perf_counter()
        model.fit(X)
        seconds = time.perf_counter() - start
    for warning in caught:
        print(f"kmcore: warning: {warning.message}", file=sys.stderr)
    if options.labels is not None:
        _save(model.labels_, options.labels)

    sizes = np.bincount(model.labels_, minlength=model.n_clusters)
    print(f"data        {X.shape[0]:,} x {X.shape[1]:,} {X.dtype}, {options.file or 'generated'}")
    print(f"clusters    {len(sizes):,}, of {sizes.min():,} to {sizes.max():,} rows")
    print(f"inertia     {model.inertia_:.9g}")
    print(f"iterations  {model.n_iter_}, {'converged' if model.converged_ else 'not converged'}")
    print(f"time        {seconds:.3f} s")
    if options.labels is not None:
        print(f"labels      {options.labels}")
    print()
    kmcore.show_config()


def _generate() -> Any:
    rng = np.random.default_rng(0)
    centers = 2 * rng.standard_normal((_DEMO_GROUPS, _DEMO_COLUMNS), dtype=np.float32)
    noise = rng.standard_normal((_DEMO_ROWS, _DEMO_COLUMNS), dtype=np.float32)
    return centers[rng.integers(_DEMO_GROUPS, size=_DEMO_ROWS)] + noise


def _load(path: Path) -> Any:
    """Map the file. Unlike `numpy.load`, this takes nothing but a plain .npy array."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise OSError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # NumPy passes on whatever parsing a damaged header raises.
        raise ValueError(
            f"{path} is not a complete .npy file of numbers ({error}). Save a 2-D array with "
            "numpy.save."
        ) from error


def _check_destination(path: Path, source: Path | None) -> None:
    """Find what would stop `_save` before any time is spent on the fit."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file. Give --labels a file name.")
    if path.exists() and source is not None and path.samefile(source):
        raise ValueError(f"{path} is the input file. Give --labels another name.")
    folder = Path(os.path.realpath(path)).parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(f"Cannot write {path}: {folder} is not a writable directory.")


def _save(labels: Any, path: Path) -> None:
    """Write beside the destination and rename, so that it is either whole or untouched."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".kmcore-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            np.save(file, labels)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


if __name__ == "__main__":
    sys.exit(main())
