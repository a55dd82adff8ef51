"""Errors for rows whose columns differ from those of the fit.

Their opening phrases are the ones that scikit-learn's estimator checks look for. `Clusterer`
raises them before any query.
"""

from __future__ import annotations

from collections.abc import Iterable

_MAX_LISTED = 5


def wrong_count(estimator: object, given: int, fitted: int) -> ValueError:
    """Return the error for `given` columns where the fit had `fitted`."""
    return ValueError(
        f"X has {given} features, but {type(estimator).__name__} is expecting {fitted} features "
        "as input. Pass the columns that it was fitted on."
    )


def wrong_names(given: list[str], fitted: list[str]) -> ValueError:
    """Return the error that names the columns in which `given` and `fitted` differ."""
    message = "The feature names should match those that were passed during fit.\n"
    if unseen := set(given) - set(fitted):
        message += "Feature names unseen at fit time:\n" + _bullets(sorted(unseen))
    if missing := set(fitted) - set(given):
        message += "Feature names seen at fit time, yet now missing:\n" + _bullets(sorted(missing))
    if not unseen and not missing:
        if len(given) == len(fitted):
            message += "Feature names must be in the same order as they were in fit.\n"
            message += _bullets(
                f"column {column} is {now!r} but was {before!r}"
                for column, (now, before) in enumerate(zip(given, fitted, strict=True))
                if now != before
            )
        else:
            message += f"A repeated name makes {len(given)} columns of {len(fitted)}.\n"
    return ValueError(message + "Select the same columns as the fit had, in their order.")


def _bullets(items: Iterable[str]) -> str:
    lines = list(items)
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"and {len(lines) - _MAX_LISTED} more"]
    return "".join(f"- {line}\n" for line in lines)
