"""A search for cliffs: auto against forced strategies and peers, over d, k, float type and data."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from bench.figures.strategies import CLEARLY_SLOWER
from bench.libraries import strategies
from bench.records import Job, Results, Row
from bench.report import duration, fastest, get, number, speedup, table, times
from bench.runner import Runner
from bench.workloads import generate

PEERS = ("scikit-learn", "faiss")
WIDTHS = (1, 3, 8, 32, 128, 512, 4096)
CLUSTER_COUNTS = (2, 16, 128, 1024, 16_384)
# A fit needs more rows than centers, so the largest k is affordable only on narrow rows.
SHAPES = [(d, k) for d, k in product(WIDTHS, CLUSTER_COUNTS) if k <= 1024 or d in (3, 32)]
KINDS = list(product(("float32", "float64"), ("clustered", "structureless")))

# Multiply-adds a cell: about a tenth of a second for a peer on two cores.
WORK = 8e9
MOST_ROWS = 500_000
MOST_VALUES = 8_000_000
FEWEST_ITERATIONS, MOST_ITERATIONS = 3, 10
# Longer runs are steady enough to judge from one; a suspected cliff is then timed again.
ONCE_OVER = 0.02
# Confirmation repeats the runs that take fewer seconds than this.
CONFIRM_UNDER = 0.3


def measure(runner: Runner) -> None:
    """Time every cell, and confirm those where auto loses."""
    for (d, k), (dtype, structure) in product(SHAPES, KINDS):
        n_rows, iterations = _size(d, k)
        data = partial(generate, n_rows, d, k, dtype, clustered=structure == "clustered")
        job = partial(Job, task="same_work", data=data, settings={"max_iter": iterations})
        jobs = {"auto": job("kmcore")} | {
            each: job("kmcore", strategy=each) for each in strategies(d)
        }
        jobs["scikit-learn"] = job("scikit-learn")
        # The others stop at a fixed point, which well separated blobs reach at once.
        jobs["faiss"] = job("faiss", settings={"max_iter": iterations, "stop_when_settled": True})

        compare = partial(runner.compare, _case(d, k, dtype, structure), keep_processes=True)
        row = compare(jobs, once_over=ONCE_OVER, with_sse=False)
        if _is_cliff(row):
            suspects = {
                name: jobs[name]
                for name in row
                if name == "auto" or speedup(row, [name], ours="auto") < CLEARLY_SLOWER
            }
            if any(row[name].runs == 1 for name in suspects):
                compare(suspects, once_over=CONFIRM_UNDER, with_sse=False)


def report(results: Results) -> Iterator[str]:
    """Yield a grid for each kind of data, then the cliffs."""
    yield "Each cell is auto's speed relative to the best forced strategy / the best peer."
    for dtype, structure in KINDS:
        yield table(
            [f"{dtype}, {structure}", *(f"k = {k:,}" for k in CLUSTER_COUNTS)],
            (
                [f"d = {d:,}"]
                + [_cell(results.get(_case(d, k, dtype, structure), {})) for k in CLUSTER_COUNTS]
                for d in WIDTHS
            ),
        )
    cliffs = {case: row for case, row in results.items() if _is_cliff(row)}
    judged = sum(speedup(row, [_best_rival(row)], ours="auto") > 0 for row in results.values())
    verdict = "missed" if cliffs else "met" if judged == len(results) else "not measured"
    yield (
        f"A cliff (!) is a cell where auto has under {CLEARLY_SLOWER}x the speed of a rival. "
        f"Target: none. Found: {len(cliffs)} in {judged} cells, {verdict}."
    )
    if cliffs:
        yield table(
            ["Cell", "Rows", "Iterations", "Auto", "Rival", "Its time", "Auto's speed"],
            ([case, *_describe_cliff(row)] for case, row in cliffs.items()),
        )


def _size(d: int, k: int) -> tuple[int, int]:
    """Return the rows and iterations that fit the work of a cell."""
    # A peer pays for the product, an argmin over k, and reading and summing the row.
    row_work = k * (d + 60) + 40 * d + 500
    n_rows = min(WORK / (MOST_ITERATIONS * row_work), MOST_ROWS, MOST_VALUES / d)
    n_rows = max(int(n_rows), 2 * k)
    iterations = round(WORK / (n_rows * row_work))
    return n_rows, min(max(iterations, FEWEST_ITERATIONS), MOST_ITERATIONS)


def _case(d: int, k: int, dtype: str, structure: str) -> str:
    return f"d = {d}, k = {k}, {dtype}, {structure}"


def _best_rival(row: Row) -> str:
    return fastest(row, [*strategies(), *PEERS])


def _is_cliff(row: Row) -> bool:
    return speedup(row, [_best_rival(row)], ours="auto") < CLEARLY_SLOWER


def _cell(row: Row) -> str:
    if not row:
        return ""
    ratios = (number(speedup(row, rivals, ours="auto"), ".2f") for rivals in (strategies(), PEERS))
    return " / ".join(ratios) + " !" * _is_cliff(row)


def _describe_cliff(row: Row) -> list[str]:
    auto, rival = get(row, "auto"), _best_rival(row)
    ratio = times(speedup(row, [rival], ours="auto"))
    size = [f"{auto.n_rows:,}", f"{auto.iterations:.0f}"]
    return [*size, duration(auto), rival, duration(row[rival]), ratio]
