"""The README's chart of time against quality, from the large-k results."""

from math import isnan
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from bench.chart import INK, OURS
from bench.figures.large_k import FAISS, KMEANS, QUANTIZER, ROUGH
from bench.figures.peer_sse import saved_sse
from bench.records import Row
from bench.report import get
from bench.store import Saved
from bench.workloads import LARGE_K

FAISS_COLOR, SUPER_COLOR = "#c4560b", "#6e7781"
# The beginning of a contender's name -> its legend, color and marker.
SERIES = {
    KMEANS: ("kmcore KMeans(k), with labels", OURS, "o"),
    ROUGH: ("kmcore CoarseQuantizer(k, n_passes=0)", OURS, "^"),
    QUANTIZER: ("kmcore CoarseQuantizer(k)", OURS, "s"),
    FAISS: ("faiss, 10 iterations", FAISS_COLOR, "o"),
    "faiss/SuperKmeans": ("faiss SuperKmeans", FAISS_COLOR, "D"),
    "SuperKMeans/flat": ("SuperKMeans, flat modes", SUPER_COLOR, "o"),
    "SuperKMeans/hierarchical": ("SuperKMeans, hierarchical modes", SUPER_COLOR, "^"),
}
COLUMNS = 3
# A few quantized modes lie far above this, and would flatten all the others.
WORST_SHOWN = 0.2


def draw(saved: Saved, path: Path) -> None:
    """Draw one panel a workload, with a point for every call."""
    rows = {name: saved.results[name] for name in LARGE_K if name in saved.results}
    if not rows:
        raise FileNotFoundError("The chart needs saved results. Run `python -m bench large-k`.")
    n_lines = -(-len(rows) // COLUMNS)
    figure = Figure(figsize=(10, 1.6 + 2.5 * n_lines), dpi=130, layout="constrained")
    for index, (name, row) in enumerate(rows.items()):
        _draw_panel(figure.add_subplot(n_lines, COLUMNS, index + 1), name, row)
    figure.suptitle("Time against quality at large k (lower left is better)", color=INK)
    figure.supylabel("SSE above that of 10 faiss iterations", fontsize=10, color=INK)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        title=f"{saved.hardware}. Points above +{WORST_SHOWN:.0%} are left out.",
        loc="outside lower center",
        ncols=3,
        frameon=False,
    )
    figure.savefig(path)


def _draw_panel(axes: Axes, name: str, row: Row) -> None:
    base, left = get(row, FAISS), dict(row)
    for prefix, (label, color, marker) in SERIES.items():
        fits = [left.pop(contender) for contender in list(left) if contender.startswith(prefix)]
        shown = [fit for fit in fits if fit.sse / base.sse - 1 <= WORST_SHOWN]
        gaps = [fit.sse / base.sse - 1 for fit in shown]
        face = color if color == OURS else "none"
        style = {"marker": marker, "edgecolors": color, "facecolors": face, "label": label}
        axes.scatter([fit.seconds for fit in shown], gaps, 45, zorder=3, **style)
    if not isnan(longer := saved_sse(name, "faiss") / base.sse - 1):
        axes.axhline(longer, color=FAISS_COLOR, linestyle=":", label="SSE of 25 faiss iterations")
    axes.set_xscale("log")
    shortest, longest = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if longest < 300 * shortest else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g} s"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(f"{name}: {base.n_rows:,} x {base.d}, k = {base.k:,}", loc="left", fontsize=10)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
