"""Draws docs/images/u_matrix.png, for the example in docs/methods/self-organizing-map.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import kmcore

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "u_matrix.png"

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = rng.normal(0, 4, (4, 6))[np.arange(4000) % 4] + rng.normal(size=(4000, 6))
    model = kmcore.SelfOrganizingMap((10, 14), topology="hexagonal", random_state=0).fit(X)
    figure = Figure((6.4, 3.6), layout="constrained")
    kmcore.plot.u_matrix(model, ax=figure.add_subplot())
    figure.savefig(PICTURE, dpi=100)
