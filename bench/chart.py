"""The README's chart of the same-work results."""

from pathlib import Path

from matplotlib.figure import Figure

from bench.contenders import lead, rivals
from bench.libraries import ITERATIONS
from bench.records import Row
from bench.report import duration, fastest, mean_ratio
from bench.store import Saved
from bench.workloads import SAME_WORK

OURS, PEER, INK = "#0b62c4", "#6e7781", "#24292f"


def draw(saved: Saved, path: Path) -> None:
    """Draw a bar from zero for kmcore's speed-up on each workload, beside both times."""
    rows = {name: saved.results[name] for name in SAME_WORK if name in saved.results}
    ratios = [lead(row) for row in rows.values()]
    if not rows or not all(ratio > 0 for ratio in ratios):
        raise FileNotFoundError(
            "The chart needs saved times of kmcore and a peer. Run `python -m bench same-work`."
        )

    figure = Figure(figsize=(10, 1.5 + 0.33 * len(rows)), dpi=160, layout="constrained")
    axes = figure.add_subplot()
    bars = axes.barh([_shape(*each) for each in rows.items()], ratios, color=OURS, height=0.7)
    labels = [f"{ratio:.1f}x" for ratio in ratios]
    axes.bar_label(bars, labels, padding=3, color=OURS, fontweight="bold")
    axes.axvline(1, color="white", linewidth=1)
    # The room on the right holds the longest bar's label.
    axes.set(xlim=(0, 1.15 * max(ratios)), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("Speed-up over the fastest peer (the white line is 1x)", color=INK)
    axes.tick_params(left=False, labelcolor=INK)
    axes.spines[["top", "right"]].set_visible(False)

    times = axes.secondary_yaxis("right")
    times.set_yticks(range(len(rows)), [_times(row) for row in rows.values()])
    times.tick_params(right=False, labelcolor=PEER)
    times.spines["right"].set_visible(False)

    figure.suptitle(
        f"{ITERATIONS} k-means iterations: {mean_ratio(ratios):.1f}x the speed of the fastest peer "
        "(geometric mean)",
        fontsize=13,
        color=INK,
    )
    measurements = [each for row in rows.values() for each in row.values()]
    method = f"Best of up to {max(each.runs for each in measurements)} runs (* one run)"
    if len({each.started for each in measurements}) > 1:
        method += ", not all interleaved"
    figure.supxlabel(f"{saved.hardware}. {method}.", fontsize=9, color=PEER)
    figure.savefig(path)


def _shape(name: str, row: Row) -> str:
    ours = row["kmcore"]
    return f"{name}: {ours.n_rows:,} x {ours.d}, k = {ours.k:,}"


def _times(row: Row) -> str:
    peer = fastest(row, rivals(row))
    return f"{duration(row['kmcore'])} against {duration(row[peer])} ({peer})"
