"""The chart of accuracy against the amount of supervision."""

from math import isnan
from pathlib import Path

from matplotlib.figure import Figure

from bench.figures.supervision import CLASSIFIERS, LEARNING, OURS, mean
from bench.store import Saved
from bench.supervision_protocol import SEEDS, set_names

# The unit of a panel's axis -> its amounts, as the names of the cases have them.
PANELS = {"labels": ("2%", "5%", "10%"), "pairs": ("100", "300", "1,000")}
# Name in the legend -> the color, and the methods of which the line shows the best.
LINES = {
    OURS: ("#0b62c4", [OURS]),
    "Best of six scikit-learn classifiers": ("#d1600a", CLASSIFIERS),
    "GuidedKMeans": ("#1a8a5a", ["GuidedKMeans"]),
    LEARNING: ("#7a5cc0", [LEARNING]),
    "ConstrainedKMeans": ("#777777", ["ConstrainedKMeans"]),
}


def draw(saved: Saved, path: Path) -> None:
    """Draw one panel for labels and one for pairs, on one scale."""
    if not (results := saved.results):
        raise FileNotFoundError("The chart needs saved results. Run `python -m bench supervision`.")
    figure, lines = Figure(figsize=(9, 4.4), dpi=90, layout="constrained"), {}
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (unit, amounts) in zip(panels, PANELS.items(), strict=True):
        for label, (color, methods) in LINES.items():
            scores = [max(mean(results, f"{n} {unit}", each) for each in methods) for n in amounts]
            if not isnan(scores[0]):
                width = 2.5 if label == OURS else 1.2
                (lines[label],) = axes.plot(amounts, scores, "o-", color=color, lw=width, ms=4)
        axes.set_xlabel(unit)
        axes.grid(axis="y", color="#eeeeee")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("accuracy, %")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(
        f"Accuracy on rows that no label or pair touches: mean of {len(set_names())} sets and "
        f"{len(SEEDS)} seeds"
    )
    figure.savefig(path)
