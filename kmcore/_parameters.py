"""Checks of single parameters. Each returns the value as a plain Python object."""

from __future__ import annotations

import numbers
import reprlib
import sys
from collections.abc import Collection
from typing import TypeGuard

import numpy as np

from kmcore._errors import ParameterError

_SEED_END = 2**64


def is_int(value: object) -> TypeGuard[int]:
    """Tell whether `value` is a Python or NumPy integer. True and False are not."""
    return type(value) is int or (
        isinstance(value, numbers.Integral) and not isinstance(value, bool)
    )


def check_int(name: str, value: object, minimum: int) -> int:
    """Return `value` if it is an integer of at least `minimum` that fits in 64 bits."""
    if not is_int(value) or value < minimum:
        raise _wrong(name, f"an integer of at least {minimum}", value)
    if value > sys.maxsize:
        raise _wrong(name, f"at most {sys.maxsize}", value)
    return int(value)


def check_real(name: str, value: object, minimum: float) -> float:
    """Return `value` if it is a finite number of at least `minimum`."""
    number = float(value) if isinstance(value, np.floating) else value
    if (isinstance(number, float) or is_int(number)) and minimum <= number <= sys.float_info.max:
        return float(number)
    raise _wrong(name, f"a finite number of at least {minimum:g}", value)


def real_or_auto(name: str, value: object, minimum: float) -> float | None:
    """Return None for "auto", and otherwise do as `check_real`."""
    if not isinstance(value, str):
        return check_real(name, value, minimum)
    if value != "auto":
        raise _wrong(name, f"'auto' or a finite number of at least {minimum:g}", value)
    return None


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of the strings in `choices`."""
    if isinstance(value, str) and value in choices:
        return str(value)
    raise _wrong(name, "one of " + ", ".join(map(repr, choices)), value)


def check_auto_flag(name: str, value: object, automatic: bool) -> bool:
    """Return a flag that may also be "auto", which stands for `automatic`."""
    if isinstance(value, str) and value == "auto":
        return automatic
    if not isinstance(value, bool | np.bool_):
        raise _wrong(name, "'auto', True or False", value)
    return bool(value)


def check_flag(name: str, value: object) -> bool:
    """Return `value` if it is True or False."""
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    raise _wrong(name, "True or False", value)


def check_level(name: str, value: object) -> int:
    """Return `value` as an integer of at least 0, if it is one or is True or False."""
    return int(value) if isinstance(value, (bool, np.bool_)) else check_int(name, value, 0)


def as_seed(random_state: object) -> int:
    """Return a seed in [0, 2**64).

    An integer is its own seed. A RandomState or a Generator gives one draw, and so does
    NumPy's global generator for None.
    """
    if is_int(random_state):
        if 0 <= int(random_state) < _SEED_END:
            return int(random_state)
    elif random_state is None:
        return int(np.random.randint(_SEED_END, dtype=np.uint64))
    elif isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEED_END, dtype=np.uint64))
    elif isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEED_END, dtype=np.uint64))
    expected = "an integer from 0 to 2**64 - 1, a NumPy RandomState or Generator, or None"
    raise _wrong("random_state", expected, random_state)


def _wrong(name: str, expected: str, value: object) -> ParameterError:
    return ParameterError(f"{name} must be {expected}; got {reprlib.repr(value)}.")
