"""The chart of accuracy against the amount of supervision."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.figures.supervision import METHODS, NOISE, PLAIN, SEEDS, mean
from bench.records import Results
from bench.store import Saved

COLORS = ("#0b62c4", "#d1600a")
# Title -> the unit of supervision, and each method's name in the legend.
PANELS = {
    "Labels": ("labels a row", {"pinned": "pinned", "seeded": "seeded"}),
    "True pairs": ("pairs a row", {"hard": "hard", "soft": 'soft, "auto"'}),
    f"Pairs, {NOISE:.0%} of them wrong": (
        "pairs a row",
        {"noisy hard": "hard (% that raise, scored as plain)", "noisy soft": 'soft, "auto"'},
    ),
}


def draw(saved: Saved, path: Path) -> None:
    """Draw one panel for each kind of supervision, on one scale."""
    results = saved.results
    if not results:
        raise FileNotFoundError("The chart needs saved results. Run `python -m bench supervision`.")
    figure = Figure(figsize=(10, 3.8), dpi=90, layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (title, (unit, methods)) in zip(panels, PANELS.items(), strict=True):
        for color, (method, label) in zip(COLORS, methods.items(), strict=True):
            _draw_line(axes, results, method, label, color)
        axes.axhline(100 * mean(results, PLAIN), color="gray", ls="--", label="plain k-means")
        axes.set(title=title, xlabel=unit)
        axes.margins(0.12)
        axes.legend(frameon=False, loc="upper left", fontsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("accuracy, %")
    figure.suptitle(
        f"Accuracy on rows that no constraint touches: mean of {len(results)} UCI sets and "
        f"{SEEDS} seeds"
    )
    figure.savefig(path)


def _draw_line(axes: Axes, results: Results, method: str, label: str, color: str) -> None:
    amounts = METHODS[method]
    accuracy = [100 * mean(results, f"{method}/{amount}") for amount in amounts]
    axes.semilogx(amounts, accuracy, "o-", color=color, label=label)
    axes.set_xticks(amounts, [f"{amount:g}" for amount in amounts])
    axes.minorticks_off()
    for point in zip(amounts, accuracy, strict=True):
        if failed := mean(results, f"{method}/{point[0]}", "failed"):
            style = {"ha": "center", "va": "bottom", "color": color, "fontsize": 8}
            axes.annotate(f"{failed:.0%}", point, (0, 6), textcoords="offset points", **style)
