"""Saved results: one JSON file a figure, holding the latest measurement of everything."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import machine
from bench.cache import cache_directory
from bench.records import Measurement, Results


@dataclass
class Saved:
    """A figure's results and the hardware that gave them."""

    hardware: str = field(default_factory=machine.describe)
    results: Results = field(default_factory=dict)


def path(figure: str) -> Path:
    """Return the file of a figure's results."""
    return cache_directory("results") / f"{figure}.json"


def read(figure: str) -> Saved:
    """Return a figure's saved results, which are empty if it has never run."""
    if not path(figure).exists():
        return Saved()
    content = json.loads(path(figure).read_text())
    results = {
        case: {name: Measurement(**fields) for name, fields in row.items()}
        for case, row in content["results"].items()
    }
    return Saved(content["hardware"], results)


def update(figure: str, results: Results) -> None:
    """Save results over those of the same cases and contenders, and keep the others."""
    saved = read(figure)
    if saved.hardware != machine.describe():
        saved = Saved()
    for case, row in results.items():
        saved.results.setdefault(case, {}).update(row)
    path(figure).write_text(json.dumps(asdict(saved), indent=1))
