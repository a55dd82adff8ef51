"""The arithmetic rate of the tile kernels, beside the machine's peak."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from math import nan
from pathlib import Path

from bench import machine
from bench.records import Job, Measurement, Results
from bench.report import get, number, table
from bench.runner import Runner
from bench.workloads import generate

SHAPES = ((4, 256), (16, 256), (64, 256), (64, 1024), (256, 1024), (784, 256), (784, 1024))
MOST_VALUES = 16_000_000
MOST_ROWS = 400_000
PEAK = "peak"
# Strategy -> the unit of its rate.
UNITS = {"plain": "float32 GFLOP/s", "codes": "Quantized, GOP/s"}


def measure(runner: Runner) -> None:
    """Measure the peak, then time ``predict`` with each kernel forced."""
    runner.record(PEAK, _peak())
    for d, k in SHAPES:
        data = partial(generate, min(MOST_ROWS, MOST_VALUES // d), d, k, "float32", clustered=True)
        jobs = {
            strategy: Job("kmcore", "predict", data, strategy=strategy, calls=2)
            for strategy in UNITS
        }
        runner.compare(f"d = {d}, k = {k}", jobs, keep_processes=True, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield each shape's rate and its share of the peak."""
    peaks = {strategy: 1 / get(results[PEAK], strategy).seconds for strategy in UNITS}
    lines = [["Measured peak"]]
    for peak in peaks.values():
        lines[0] += [number(peak, ".0f"), ""]
    for case, row in results.items():
        if case != PEAK:
            lines.append([case])
            for strategy, peak in peaks.items():
                each = get(row, strategy)
                rate = 2 * each.n_rows * each.d * each.k / each.seconds / 1e9
                lines[-1] += [number(rate, ".0f"), number(rate / peak, ".0%")]
    yield table(["Shape", *(name for unit in UNITS.values() for name in (unit, "Of peak"))], lines)
    yield (
        "A rate is 2ndk over the time of a whole `predict` on all cores, so it includes input "
        "checks, packing, the argmin and exact tie-breaking. The quantized peak is that of int8; "
        "short rows use int16, at half that peak. This figure has no target."
    )


def _peak() -> dict[str, Measurement]:
    """Compile and run peak.c; each time is that of 10^9 operations."""
    source = Path(__file__).parent.parent / "peak.c"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "peak")
        subprocess.run([*compiler, *flags, source, "-o", program], check=True)
        rates = subprocess.check_output([program, str(machine.cores())]).split()
    return {
        strategy: Measurement(1e9 / (float(rate) or nan))
        for strategy, rate in zip(UNITS, rates, strict=True)
    }
