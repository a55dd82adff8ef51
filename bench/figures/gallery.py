"""Every method for numeric rows on the same shapes, drawn into docs/images/gallery.png."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kmcore
from bench.figures.guided_shapes import reveal
from bench.moons import moons
from bench.records import Measurement, Results
from bench.report import duration, table
from bench.runner import Runner
from bench.sources import labelled_table, local_files

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "gallery.png"
FILES = ("spiral", "jain", "flame", "aggregation", "compound", "chameleon_t4_8k")
GENERATED_ROWS = 1500
# Longer fits are timed once, which keeps the figure under a minute.
ONCE_OVER = 0.5

# Rows and their classes, where -1 is noise.
Shape = tuple[NDArray[Any], NDArray[Any]]


def measure(runner: Runner) -> None:
    """Fit in this process, since the picture needs the labels."""
    if "kmcore" not in runner.libraries:
        return
    # matplotlib is slow to import, and only the charts need it.
    from bench.gallery_chart import draw

    shapes = _shapes()
    labels = {}
    for name, (X, classes) in shapes.items():
        row, is_scored = {}, classes >= 0
        for method, fit in _fits(X, classes).items():
            seconds: list[float] = []
            while len(seconds) < runner.repeats and min(seconds, default=0) <= ONCE_OVER:
                start = perf_counter()
                found = labels[name, method] = fit().labels_
                seconds.append(perf_counter() - start)
            score = kmcore.metrics.adjusted_rand_score(classes[is_scored], found[is_scored])
            row[method] = Measurement(min(seconds), runs=len(seconds), extras={"rand": score})
        runner.record(name, row)
    draw(shapes, labels, runner.results, PICTURE)


def report(results: Results) -> Iterator[str]:
    """Yield each fit's agreement with the classes, and its time."""
    yield "Adjusted Rand index on the rows that have a class, and the time of the fit."
    rows = list(results.values())
    lines = [
        [method, *(f"{row[method].extras['rand']:z.2f}, {duration(row[method])}" for row in rows)]
        for method in rows[0]
    ]
    yield table(["Method", *results], lines)


def _shapes() -> dict[str, Shape]:
    rng = np.random.default_rng(0)
    classes = np.arange(GENERATED_ROWS) % 2
    angles = rng.uniform(0, 2 * np.pi, GENERATED_ROWS)
    rings = np.c_[np.cos(angles), np.sin(angles)] * (1 + classes[:, None])
    shapes = {
        "moons": (moons(GENERATED_ROWS).X, classes),
        "rings": (rng.normal(rings, 0.12), classes),
    }
    for name in FILES:
        X, classes = labelled_table(*local_files(f"shapes/{name}.csv.gz"))
        # The first class of a chameleon set is its noise.
        shapes[name] = X, classes - name.startswith("chameleon")
    return shapes


def _fits(X: NDArray[Any], classes: NDArray[Any]) -> dict[str, Callable[[], Any]]:
    """Return each method's fit: its defaults, and the number of classes if it takes one."""
    k = int(classes.max()) + 1
    known = np.full(len(X), -1)
    known[classes >= 0] = reveal(classes[classes >= 0], np.random.default_rng(0))
    seeded = (
        kmcore.KMeans,
        kmcore.MiniBatchKMeans,
        kmcore.BisectingKMeans,
        kmcore.FuzzyCMeans,
        kmcore.SelectiveEnsemble,
        kmcore.KMedoids,
        kmcore.GaussianMixture,
        kmcore.AutoClass,
    )
    models: dict[str, Any] = {kind.__name__: kind(k, random_state=0) for kind in seeded}
    models["SelfOrganizingMap, one row of units"] = kmcore.SelfOrganizingMap((1, k), random_state=0)
    for linkage in ("ward", "complete", "average", "single"):
        models[f"Agglomerative, {linkage}"] = kmcore.AgglomerativeClustering(k, linkage=linkage)
    models |= {
        "DivisiveClustering": kmcore.DivisiveClustering(k),
        "Birch": kmcore.Birch(k),
        "CURE": kmcore.CURE(k, random_state=0),
        "DBSCAN": kmcore.DBSCAN("auto"),
        "HDBSCAN": kmcore.HDBSCAN(),
        "STING": kmcore.STING(),
        "CLIQUE": kmcore.CLIQUE(),
        "SpectralClustering": kmcore.SpectralClustering(k, random_state=0),
        "MinMaxCut": kmcore.MinMaxCut(k),
    }
    constrained = kmcore.ConstrainedKMeans(k, random_state=0)
    semi_supervised = kmcore.SemiSupervisedClustering(random_state=0)
    return {name: partial(model.fit, X) for name, model in models.items()} | {
        "SeededKMeans, 5% labels": partial(kmcore.SeededKMeans(random_state=0).fit, X, known),
        "ConstrainedKMeans, 5% labels": partial(constrained.fit, X, known_labels=known),
        "GuidedKMeans, 5% labels": partial(kmcore.GuidedKMeans(random_state=0).fit, X, known),
        "SemiSupervisedClustering, 5% labels": partial(semi_supervised.fit, X, known),
    }
