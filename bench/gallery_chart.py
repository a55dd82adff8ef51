"""The gallery's picture: a row of panels for each method, and a column for each set."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from bench import machine
from bench.records import Results
from bench.report import duration

# tab20's strong colors, then its pale ones, without the grays. Gray is for noise.
COLORS = np.array(colormaps["tab20"]([*range(0, 14, 2), 16, 18, *range(1, 14, 2), 17, 19]))
NOISE = (0.72, 0.72, 0.72, 1)
# In inches.
PANEL_WIDTH, PANEL_HEIGHT, LEFT, TOP, BOTTOM = 1.3, 1.15, 2.0, 0.45, 0.35
# A palette, and dots with hard edges, keep the file small.
PALETTE_SIZE = 64


def draw(
    shapes: dict[str, tuple[NDArray[Any], NDArray[Any]]],
    labels: dict[tuple[str, str], NDArray[Any]],
    results: Results,
    path: Path,
) -> None:
    """Draw the classes of each set, and below them the `labels` of each (set, method)."""
    methods = ["Classes", *next(iter(results.values()))]
    width, height = LEFT + PANEL_WIDTH * len(shapes), TOP + BOTTOM + PANEL_HEIGHT * len(methods)
    figure = Figure(figsize=(width, height), dpi=92)
    figure.subplots_adjust(LEFT / width, BOTTOM / height, 0.997, 1 - TOP / height, 0.04, 0.04)
    grid = figure.subplots(len(methods), len(shapes), subplot_kw={"xticks": [], "yticks": []})
    for column, (name, (X, classes)) in zip(grid.T, shapes.items(), strict=True):
        column[0].set_title(f"{name}\n{len(X):,} rows", fontsize=9)
        points = (X - X.min(axis=0)) / np.ptp(X, axis=0)
        for axes, method in zip(column, methods, strict=True):
            colors = _colors(labels.get((name, method), classes))
            axes.scatter(*points.T, s=80 / len(X) ** 0.5, c=colors, linewidths=0, antialiased=False)
            # The room at the bottom holds the figures.
            axes.set(xlim=(-0.05, 1.05), ylim=(-0.22, 1.05))
            axes.spines[:].set_color("#d0d7de")
            if each := results[name].get(method):
                axes.text(0, -0.17, f"{each.extras['rand']:z.2f}", fontsize=8, weight="bold")
                axes.text(1, -0.17, duration(each), fontsize=8, ha="right")
    for axes, method in zip(grid[:, 0], methods, strict=True):
        axes.set_ylabel(method.replace(", ", ",\n"), rotation=0, ha="right", va="center", size=9)
    note = f"Adjusted Rand index and time of the fit (* one run). {machine.describe()}."
    figure.supxlabel(note, y=0.1 / height, fontsize=8)

    buffer = BytesIO()
    figure.savefig(buffer, format="png")
    image = Image.open(buffer).convert("RGB")
    image.quantize(PALETTE_SIZE, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def _colors(labels: NDArray[Any]) -> NDArray[Any]:
    """Color clusters in the order of their first rows, so that equal results look equal."""
    _, firsts, clusters = np.unique(labels[labels >= 0], return_index=True, return_inverse=True)
    colors = np.tile(NOISE, (len(labels), 1))
    colors[labels >= 0] = COLORS[np.argsort(np.argsort(firsts))[clusters] % len(COLORS)]
    return colors
