"""The command line: ``python -m bench [FIGURE ...]``."""

import argparse
import signal
import sys
from importlib import import_module
from pathlib import Path
from time import perf_counter

from bench import machine, store
from bench.libraries import LIBRARIES
from bench.report import footnotes
from bench.runner import Runner
from bench.workloads import NAMES

FIGURES = {
    name: import_module(f"bench.figures.{module}")
    for name, module in {
        "same-work": "same_work",
        "breadth": "breadth",
        "avx2": "avx2",
        "command-line": "command_line",
        "first-passes": "first_passes",
        "seeding": "seeding",
        "table-quality": "table_quality",
        "table-speed": "table_speed",
        "peer-sse": "peer_sse",
        "default-fit": "default_fit",
        "large-k": "large_k",
        "quantizer-tails": "quantizer_tails",
        "narrow-types": "narrow_types",
        "mini-batch": "mini_batch",
        "bisecting": "bisecting",
        "news": "news",
        "one-column": "one_column",
        "small": "small",
        "assign": "assign",
        "rows": "rows",
        "threads": "threads",
        "serial-share": "serial_share",
        "import": "import_time",
        "sweep": "sweep",
        "kernel": "kernel",
        "large-file": "large_file",
        "cluster": "cluster",
        "initializations": "initializations",
        "strategies": "strategies",
        "pairs": "pairs",
        "pairs-peers": "pairs_peers",
        "pairs-speed": "pairs_speed",
        "pairs-memory": "pairs_memory",
        "supervision": "supervision",
        "supervision-shapes": "supervision_shapes",
        "supervision-speed": "supervision_speed",
        "learned-metric": "learned_metric",
        "asking": "asking",
        "guided": "guided",
        "guided-shapes": "guided_shapes",
        "ensemble": "ensemble",
        "sizes-peer": "sizes_peer",
        "sizes-speed": "sizes_speed",
        "sizes-hard": "sizes_hard",
        "constraints-speed": "constraints_speed",
        "sizes-memory": "sizes_memory",
        "sizes-gap": "sizes_gap",
        "refine": "refine",
        "refine-clusters": "refine_clusters",
        "silhouette": "silhouette",
        "choose-k": "choose_k",
        "autoclass": "autoclass",
        "mixture": "mixture",
        "medoids-optima": "medoids_optima",
        "medoids-peer": "medoids_peer",
        "medoids-shortlist": "medoids_shortlist",
        "linkage": "linkage",
        "summaries": "summaries",
        "rock": "rock",
        "categorical-quality": "categorical_quality",
        "dbscan": "dbscan",
        "neighbors": "neighbors",
        "pairwise": "pairwise",
        "grids": "grids",
        "grid-quality": "grid_quality",
        "min-max-cut": "min_max_cut",
        "coclustering": "coclustering",
        "concepts": "concepts",
        "hdbscan": "hdbscan",
        "pairs-shapes": "pairs_shapes",
        "gallery": "gallery",
        "modes-peer": "modes_peer",
        "modes-rows": "modes_rows",
    }.items()
}
# Chart -> the figure whose saved results it draws, and the module that draws them.
CHARTS = {
    "chart": ("same-work", "bench.chart"),
    "quality-chart": ("large-k", "bench.quality_chart"),
    "supervision-chart": ("supervision", "bench.supervision_chart"),
}


def main() -> int:
    """Run the chosen figures. The status is 1 if one could not be made or kmcore failed in one."""
    options = _parse_arguments()
    # Termination unwinds like Ctrl-C, so that no stopped timing process is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    succeeded = True
    for name in options.figures:
        try:
            if name in CHARTS:
                _chart(name, options.chart)
            else:
                succeeded &= _figure(name, options)
        except FileNotFoundError as error:
            print(f"Skipped {name}: {error}\n", file=sys.stderr)
            succeeded = False
    return 0 if succeeded else 1


def _figure(name: str, options: argparse.Namespace) -> bool:
    start = perf_counter()
    saved = store.read(name) if options.redraw else _measure(name, options)
    if not any(saved.results.values()):
        print(f"Skipped {name}: it has no results for these options.\n", file=sys.stderr)
        return not options.redraw
    blocks = [f"## {name}: {_title(name)}", *FIGURES[name].report(saved.results)]
    blocks.append(footnotes(saved.results, saved.hardware))
    print("\n\n".join(blocks), end="\n\n", flush=True)
    if not options.redraw:
        print(f"{name} took {perf_counter() - start:.0f} s: {store.path(name)}\n", file=sys.stderr)
    return not any(
        each.error and contender.partition("/")[0] not in LIBRARIES.keys() - {"kmcore"}
        for row in saved.results.values()
        for contender, each in row.items()
    )


def _measure(name: str, options: argparse.Namespace) -> store.Saved:
    runner = Runner(options.libraries, options.workloads, options.repeats, options.once_over)
    runner.cases, runner.avx2 = options.cases, options.avx2
    runner.contenders = options.only
    if options.reuse and (saved := store.read(name)).hardware == machine.describe():
        runner.earlier = saved.results
    print(name, end=" ", file=sys.stderr, flush=True)
    try:
        FIGURES[name].measure(runner)
    finally:
        # An interrupted figure keeps the cases that it finished.
        store.update(name, runner.results)
        runner.close()
        print(file=sys.stderr)
    return store.Saved(results=runner.results)


def _chart(name: str, speed_chart: Path) -> None:
    figure, module = CHARTS[name]
    path = speed_chart if name == "chart" else speed_chart.with_name(f"{figure}.png")
    # matplotlib is slow to import, and only the charts need it.
    import_module(module).draw(store.read(figure), path)
    print(f"Drew {path}", file=sys.stderr)


def _title(name: str) -> str:
    return str(FIGURES[name].__doc__).splitlines()[0].rstrip(".")


def _parse_arguments() -> argparse.Namespace:
    titles = {name: _title(name) for name in FIGURES}
    titles |= {name: f"Draw the saved {figure} results" for name, (figure, _) in CHARTS.items()}
    titles["all"] = "All of the above"
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Compare kmcore with its peers, on an idle Linux machine. Tables go to the\n"
        "standard output as Markdown. Data and results are kept in KMCORE_BENCH_CACHE\n"
        "(default: ~/.cache/kmcore-bench).",
        epilog="figures:\n" + "\n".join(f"  {name:21}{title}" for name, title in titles.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("figures", nargs="*", default=["same-work"], metavar="FIGURE", help="default: same-work")
    for flag, names in (("workloads", list(NAMES)), ("libraries", list(LIBRARIES))):
        add(
            f"-{flag[0]}",
            f"--{flag}",
            nargs="+",
            choices=names,
            default=names,
            metavar="NAME",
            help=f"run only these, of: {', '.join(names)}",
        )
    add("--only", default="", metavar="REGEX", help="run only the contenders that match")
    add(
        "-c",
        "--cases",
        default="",
        metavar="REGEX",
        help="of a figure that names its cases, run only these",
    )
    add("--avx2", action="store_true", help="breadth, assign: hold every library to AVX2")
    add("-r", "--repeats", type=int, default=3, metavar="N", help="take the best of N (default: 3)")
    add(
        "--once-over",
        type=float,
        default=10,
        metavar="SECONDS",
        help="do not repeat a run that takes longer than this (default: 10)",
    )
    add("--reuse", action="store_true", help="use saved results for the contenders left out")
    add("--redraw", action="store_true", help="print the saved results and measure nothing")
    add(
        "--chart",
        type=Path,
        default=Path(__file__).parent.parent / "docs" / "images" / "speed.png",
        metavar="FILE",
        help="where the chart goes, with the others beside it (default: in docs/images)",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.figures if name not in titles]:
        parser.error(f"unknown figure {unknown[0]!r}; choose from {', '.join(titles)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if "all" in options.figures:
        options.figures = [*FIGURES, *CHARTS]
    return options


if __name__ == "__main__":
    sys.exit(main())
