"""The README's chart of the same-work results."""

from math import isnan
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from bench.contenders import lead, rivals
from bench.libraries import EXACT_PEERS, ITERATIONS
from bench.records import Row
from bench.report import duration, fastest, get, mean_ratio, number
from bench.store import Saved
from bench.workloads import SAME_WORK

OURS, EXACT, APPROXIMATE, INK = "#0b62c4", "#8b949e", "#c9cfd6", "#24292f"
COLORS = {"kmcore": OURS} | dict.fromkeys(EXACT_PEERS, EXACT) | {"SuperKMeans": APPROXIMATE}
COLUMNS = 3


def draw(saved: Saved, path: Path) -> None:
    """Draw one panel a workload, with a bar from zero for every library's time."""
    rows = {name: saved.results[name] for name in SAME_WORK if name in saved.results}
    ratios = [lead(row) for row in rows.values()]
    if not rows or not all(ratio > 0 for ratio in ratios):
        raise FileNotFoundError(
            "The chart needs saved times of kmcore and a peer. Run `python -m bench same-work`."
        )

    n_lines = -(-len(rows) // COLUMNS)
    layout = ConstrainedLayoutEngine(hspace=0.1, h_pad=0.08, w_pad=0.1)
    figure = Figure(figsize=(10, 1.2 + 1.75 * n_lines), dpi=160, layout=layout)
    for index, (name, row) in enumerate(rows.items()):
        axes = figure.add_subplot(n_lines, COLUMNS, index + 1)
        _draw_panel(axes, name, row)
        axes.tick_params(labelleft=index % COLUMNS == 0)

    figure.suptitle(
        f"Time for {ITERATIONS} k-means iterations (shorter is better)\n"
        f"kmcore runs at {mean_ratio(ratios):.1f}x the speed of the fastest peer "
        f"(geometric mean; {min(ratios):.1f}x to {max(ratios):.1f}x)",
        fontsize=13,
        color=INK,
    )
    labels = {
        OURS: "kmcore",
        EXACT: "peer, same centers",
        APPROXIMATE: "approximate, own centers, fastest mode",
    }
    measurements = [each for row in rows.values() for each in row.values()]
    method = f"Best of {max(each.runs for each in measurements)} (* one run)"
    if len({each.started for each in measurements}) > 1:
        method += ", not all interleaved"
    figure.legend(
        handles=[Patch(color=color, label=label) for color, label in labels.items()],
        title=f"{saved.hardware}. {method}. Each panel has its own scale.",
        loc="outside lower center",
        ncols=len(labels),
        frameon=False,
    )
    figure.savefig(path)


def _draw_panel(axes: Axes, name: str, row: Row) -> None:
    approximate = fastest(row, (each for each in rivals(row) if each not in EXACT_PEERS))
    measurements = [get(row, each) for each in ("kmcore", *EXACT_PEERS, approximate)]
    seconds = [0 if isnan(each.seconds) else each.seconds for each in measurements]
    bars = axes.barh(list(COLORS), seconds, color=list(COLORS.values()), height=0.72)
    labels = [duration(each) for each in measurements]
    labels[0] += f"  ({number(lead(row), '.1f', 'x')})"
    ours, *_ = axes.bar_label(bars, labels, padding=3, fontsize=9.5, color=INK)
    ours.set(color=OURS, fontweight="bold")

    shape = row["kmcore"]
    bits = 8 * shape.input_bytes // (shape.n_rows * shape.d)
    title = f"{name}\n{shape.n_rows:,} x {shape.d}, float{bits}, k = {shape.k:,}"
    axes.set_title(title, loc="left", fontsize=10, color=INK)
    # The room on the right holds the longest bar's label.
    axes.set(xlim=(0, 1.32 * max(seconds)), xticks=[])
    axes.invert_yaxis()
    axes.tick_params(left=False, labelsize=10, labelcolor=INK)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
