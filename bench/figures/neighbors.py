"""The neighbor search: spanning trees, single linkage, DBSCAN, and how they grow."""

import re
from collections.abc import Iterator

from bench.cases import SAME, Blobs, Case
from bench.figures.breadth import OURS, compare
from bench.records import Results
from bench.report import at_least, at_most, duration, fastest, get, megabytes, speedup, table, times
from bench.runner import Runner

MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = 15, 10
PLANE = Blobs(1_000_000, 2, 20, "float64")
TREE = (
    "from kmcore._neighbors import NeighborIndex, read_rows; import os; t = os.cpu_count()\n"
    "NeighborIndex(read_rows(X, 'euclidean', t), 'euclidean', t).spanning_tree(4)"
)
SINGLE = "AgglomerativeClustering(k, linkage='single').fit(X)"
# About nine rows in ten are core.
PLANE_EPS = "eps = (20 * m * k / n) ** 0.5"
RANGE_SEARCH = (
    "index = IndexFlatL2(d)\n(index.reset(), index.add(X), index.range_search(X, float(eps) ** 2))"
)

# Each case, with the least speed-up over the fastest peer, and the aim.
GOALS = [
    (
        Case(
            "spanning tree",
            TREE,
            [PLANE, Blobs(200_000, 8, 20, "float64")],
            {"quitefastmst": "mst_euclid(X, 4)"},
        ),
        1,
        2,
    ),
    (
        Case(
            "single linkage",
            SINGLE,
            [Blobs(100_000, d, 20, "float64") for d in (2, 5)],
            {"quitefastmst": "mst_euclid(X)"},
        ),
        1,
        2,
    ),
    *(
        (
            Case(
                f"DBSCAN, min_samples={m}",
                "DBSCAN(eps, min_samples=m).fit(X)",
                [PLANE],
                {"dbscan": "from dbscan import DBSCAN; DBSCAN(X, eps, m)[0]"},
                f"m = {m}; {PLANE_EPS}",
            ),
            1.5,
            3,
        )
        for m in (5, 100, 1000)
    ),
    (
        Case(
            "DBSCAN, many columns",
            "DBSCAN(eps, n_jobs=-1).fit(X)",
            [Blobs(20_000, d, 20) for d in (100, 768)],
            {"intelex": SAME, "scikit-learn": SAME, "faiss": RANGE_SEARCH},
            "eps = (2 * d) ** 0.5 - 2.2",
        ),
        3,
        6,
    ),
]
GROWTH = [
    Case(f"growth of {name}", code, [Blobs(100_000, 2, 20, "float64"), PLANE], setup=setup)
    for name, code, setup in [
        ("single linkage", SINGLE, ""),
        ("DBSCAN", "DBSCAN(eps).fit(X)", f"m = 5; {PLANE_EPS}"),
        ("eps='auto'", "DBSCAN('auto').fit(X)", ""),
    ]
]


def measure(runner: Runner) -> None:
    """Time the chosen cases."""
    for case in [goal[0] for goal in GOALS] + GROWTH:
        if re.search(runner.cases, case.name, re.IGNORECASE):
            compare(runner, case.name, case)
            runner.close()


def report(results: Results) -> Iterator[str]:
    """Yield the speed-ups, and the growth from 100,000 rows to ten times as many."""
    lines = []
    for case, least, aim in GOALS:
        for data in case.inputs:
            if row := results.get(name := f"{case.name}: {data}"):
                peer, ratio = fastest(row, case.peers), speedup(row, case.peers)
                ours, theirs = get(row, OURS), get(row, peer)
                memory = f"{megabytes(ours.peak_bytes)} / {megabytes(theirs.peak_bytes)}"
                cells = duration(ours), peer, duration(theirs), memory, times(ratio)
                lines.append([name, *cells, at_least(ratio, least, aim)])
    header = ["Case", OURS, "Fastest peer", "Its time", "Peak memory", "Speed-up", "Verdict"]
    yield table(header, lines)

    lines = []
    for case in GROWTH:
        small, large = (get(results.get(f"{case.name}: {data}", {}), OURS) for data in case.inputs)
        time, space = large.seconds / small.seconds, large.peak_bytes / max(small.peak_bytes, 1)
        verdicts = at_most(time, MOST_TIME_GROWTH), at_most(space, MOST_MEMORY_GROWTH)
        costs = duration(large), megabytes(large.peak_bytes), times(time), times(space)
        lines.append([case.name, *costs, ", ".join(verdicts)])
    yield table(["Case", "Time", "Peak memory", "Time grows", "Memory grows", "Verdicts"], lines)
