"""Markdown tables, ratios and verdicts. NaN stands for anything that was not measured."""

from collections.abc import Iterable, Sequence
from math import isnan, nan
from statistics import geometric_mean

from bench.records import Measurement, Results, Row

ABSENT = "-"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table whose columns also line up as plain text."""
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def get(row: Row, name: str) -> Measurement:
    """Return a contender's measurement, which is all NaN if it did not run."""
    return row.get(name, Measurement())


def fastest(row: Row, names: Iterable[str]) -> str:
    """Return the fastest of the named contenders that finished."""
    finished = [name for name in names if not isnan(get(row, name).seconds)]
    return min(finished, key=lambda name: row[name].seconds, default=ABSENT)


def speedup(row: Row, rivals: Iterable[str], ours: str = "kmcore") -> float:
    """Return how many times faster ``ours`` is than the fastest rival."""
    return get(row, fastest(row, rivals)).seconds / get(row, ours).seconds


def mean_ratio(ratios: Iterable[float]) -> float:
    """Return the geometric mean, or NaN if a ratio is missing: a crash must not raise the mean."""
    ratios = list(ratios)
    return nan if not ratios or any(map(isnan, ratios)) else geometric_mean(ratios)


def worst(ratios: Iterable[float]) -> float:
    """Return the smallest ratio, or NaN if one is missing."""
    ratios = list(ratios)
    return nan if any(map(isnan, ratios)) else min(ratios, default=nan)


def number(value: float, spec: str, unit: str = "") -> str:
    """Format a value that may be missing."""
    return ABSENT if isnan(value) else f"{value:{spec}}{unit}"


def times(ratio: float) -> str:
    """Format a speed ratio."""
    return number(ratio, ".2f", "x")


def megabytes(n_bytes: float) -> str:
    """Format an amount of memory."""
    return number(n_bytes / 1e6, ".1f", " MB")


def duration(measurement: Measurement) -> str:
    """Format a time, with a star if it comes from a single run, or say why there is none."""
    if measurement.error:
        return measurement.error.partition(" (")[0]
    seconds = measurement.seconds
    if isnan(seconds):
        return ABSENT
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "us")
    return f"{seconds * scale:.3f}"[:5].rstrip(".") + f" {unit}" + "*" * (measurement.runs == 1)


def at_least(value: float, target: float, aim: float | None = None) -> str:
    """Judge a value against its target and its higher aim."""
    if isnan(value):
        return "not measured"
    if value < target:
        return "missed"
    if aim is None:
        return "met"
    return "met, aim met" if value >= aim else "met, aim missed"


def at_most(value: float, limit: float) -> str:
    """Judge a value against its limit."""
    return at_least(limit - value, 0)


def holds(condition: bool) -> str:
    """Judge a target that is met or not."""
    return "met" if condition else "missed"


def seeds_of(row: Row, name: str) -> list[Measurement]:
    """Return a contender's measurements that are keyed "name/seed"."""
    return [each for key, each in row.items() if key.rpartition("/")[0] == name]


def goals(*rows: tuple[str, float, float, float | None]) -> str:
    """Return a table of (figure, measured ratio, target, aim) with a verdict on each."""
    return table(
        ["Figure", "Measured", "Target", "Aim", "Verdict"],
        (
            [
                name,
                times(ratio),
                f"{target:g}x",
                f"{aim:g}x" if aim else ABSENT,
                at_least(ratio, target, aim),
            ]
            for name, ratio, target, aim in rows
        ),
    )


def head_to_head(results: Results, peer: str) -> str:
    """Return a table of kmcore beside one peer; paired values are kmcore's, then the peer's."""
    lines = []
    for case, row in results.items():
        ours, theirs = get(row, "kmcore"), get(row, peer)
        lines.append(
            [
                case,
                duration(ours),
                duration(theirs),
                times(speedup(row, [peer])),
                number(ours.sse / theirs.sse, ".5f"),
                " / ".join(number(each.iterations, ".0f") for each in (ours, theirs)),
                " / ".join(megabytes(each.peak_bytes) for each in (ours, theirs)),
            ]
        )
    header = ["Case", "kmcore", peer, "Speed-up", "SSE, ours / theirs", "Iterations", "Peak memory"]
    return table(header, lines)


def footnotes(results: Results, hardware: str) -> str:
    """Return how the results were measured, and every failure."""
    measured = [(case, name, each) for case, row in results.items() for name, each in row.items()]
    dates = sorted({each.started for *_, each in measured})
    runs = max((each.runs for *_, each in measured), default=1)
    method = f"Best of {runs}; a starred time is from one run." if runs > 1 else "One run each."
    notes = [f"{hardware}; {', '.join(dates)}. {method}"]
    if len(dates) > 1:
        notes.append("These results come from several commands, so not all were interleaved.")
    notes += sorted({each.build for *_, each in measured if each.build})
    failures: dict[str, list[str]] = {}
    for case, name, each in measured:
        if each.error:
            failures.setdefault(f"{name}: {each.error}", []).append(case)
    notes += [f"{failure} on {'; '.join(cases)}" for failure, cases in failures.items()]
    return "\n".join(f"- {note}" for note in notes)
