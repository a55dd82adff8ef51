"""The command for arrays: ``kmcore [FILE.npy -k K --labels OUT.npy]``.

It maps the file, fits `KMeans` and prints a summary. Without a file it clusters generated data, as
a check of the installation.
"""

from __future__ import annotations

import argparse
import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

import kmcore
from kmcore._outputs import LabelSink, check_destination, write_together

# The generated data: large enough to use every thread, small enough to take a moment.
_DEMO_ROWS = 200_000
_DEMO_COLUMNS = 32
_DEMO_GROUPS = 64
# ERROR_NOT_ENOUGH_MEMORY, which Windows gives for a read-only mapping that is longer than its file.
_MAPPING_PASSES_THE_END = 8

_OTHER_COMMANDS = """\
for tables in CSV, TSV, Parquet or .npy files, each with its own --help:
  kmcore fit FILE [-k K] [--model M] [--labels OUT] [--report R.html]
  kmcore predict M FILE --labels OUT"""


def run(arguments: Sequence[str]) -> None:
    """Run the command."""
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.file is not None and options.file.suffix.lower() in (".csv", ".tsv", ".parquet"):
        parser.error(f"for a table, use: kmcore fit {options.file}")
    if options.file is not None and options.k is None:
        parser.error("give the number of clusters with -k")
    _run(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kmcore",
        epilog=_OTHER_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Cluster the rows of an array with k-means. Without FILE, generate one.",
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="a 2-D array saved by numpy.save")
    add("-k", type=int, help=f"the number of clusters (needed with FILE, else {_DEMO_GROUPS})")
    add("--labels", type=Path, metavar="OUT", help="save each row's cluster to this .npy file")
    add("--centers", type=Path, metavar="OUT", help="save the centers to this .npy file")
    add("--init", default="auto", help="the initialization, as in KMeans (default: auto)")
    add("--memory-limit", metavar="SIZE", help="such as 2GB; a larger file is read in chunks")
    add("--seed", type=int, default=0, help="the random seed (default: 0)")
    add("--threads", type=int, help="the most threads to use (default: automatic)")
    add("--verbose", action="store_true", help="show a progress bar")
    return parser


def _run(options: argparse.Namespace) -> None:
    X = _generate() if options.file is None else map_array(options.file)
    taken = {"the input file": options.file}
    for option, path in ("--labels", options.labels), ("--centers", options.centers):
        if path is not None:
            check_destination(path, option, taken)
            taken[f"the file of {option}"] = path
    model = kmcore.KMeans(
        _DEMO_GROUPS if options.k is None else options.k,
        init=options.init,
        random_state=options.seed,
        n_threads=options.threads,
        memory_limit=options.memory_limit,
        verbose=options.verbose,
    )
    with contextlib.closing(LabelSink(len(X) if X.ndim else 0, options.labels)) as labels:
        start = time.perf_counter()
        model.fit(X, out=labels)
        seconds = time.perf_counter() - start
        writers: dict[Path, Callable[[IO[bytes]], object]] = {
            options.labels: labels.copy_to,
            options.centers: lambda file: np.save(file, model.cluster_centers_),
        }
        write_together({path: write for path, write in writers.items() if path is not None})

    sizes = np.pad(labels.sizes, (0, model.n_clusters - len(labels.sizes)))
    print(f"data        {X.shape[0]:,} x {X.shape[1]:,} {X.dtype}, {options.file or 'generated'}")
    print(f"clusters    {len(sizes):,}, of {sizes.min():,} to {sizes.max():,} rows")
    print(f"inertia     {model.inertia_:.9g}")
    print(f"iterations  {model.n_iter_}, {'converged' if model.converged_ else 'not converged'}")
    print(f"time        {seconds:.3f} s")
    for name, path in ("labels", options.labels), ("centers", options.centers):
        if path is not None:
            print(f"{name:12}{path}")
    print()
    kmcore.show_config()


def _generate() -> Any:
    rng = np.random.default_rng(0)
    centers = 2 * rng.standard_normal((_DEMO_GROUPS, _DEMO_COLUMNS), dtype=np.float32)
    noise = rng.standard_normal((_DEMO_ROWS, _DEMO_COLUMNS), dtype=np.float32)
    return centers[rng.integers(_DEMO_GROUPS, size=_DEMO_ROWS)] + noise


def map_array(path: Path) -> Any:
    """Map the file. Unlike `numpy.load`, this takes nothing but a plain .npy array."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy passes on whatever parsing a damaged header raises.
        is_short = getattr(error, "winerror", None) == _MAPPING_PASSES_THE_END
        if isinstance(error, OSError) and not is_short:
            raise OSError(f"Cannot read {path}: {error.strerror}.") from error
        cause = "it is shorter than its header says" if is_short else error
        raise ValueError(
            f"{path} is not a complete .npy file of numbers ({cause}). Save a 2-D array with "
            "numpy.save."
        ) from error
