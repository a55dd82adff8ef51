"""Rules for the values of parameters, and their error messages.

An estimator lists a `Rule` for each parameter in its ``_rules`` table, as scikit-learn's estimators
do, and its ``fit`` applies them with ``_checked_params``. A function checks each argument with
`Rule.check`, or with `check_int` and its like. NumPy scalars come back as plain Python values,
since arithmetic on a ``uint8`` would overflow.
"""

from __future__ import annotations

import functools
import math
import numbers
import os
import reprlib
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, TypeAlias, TypeGuard, TypeVar

import numpy as np

from kmcore._errors import ParameterError

_T = TypeVar("_T")
_U = TypeVar("_U")
_T_co = TypeVar("_T_co", covariant=True)

_SEED_END = 2**64


class Rule(Generic[_T_co]):
    """The values that a parameter may take. ``one | other`` accepts those of either rule.

    Parameters
    ----------
    expected : str
        Ends the sentence "x must be ...".
    accepts : callable
        Tells whether a value is such.
    convert : callable, optional
        Takes the name and an accepted value, and returns the plain value. It may still raise, for a
        fault that needs a message of its own.
    """

    def __init__(
        self,
        expected: str,
        accepts: Callable[[Any], bool],
        convert: Callable[[str, Any], _T_co] = lambda _, value: value,
    ) -> None:
        self.expected, self.accepts, self.convert = expected, accepts, convert

    def check(self, name: str, value: object) -> _T_co:
        """Return the plain value, or raise a `ParameterError` that names the parameter."""
        if not self.accepts(value):
            raise _wrong(name, self.expected, value)
        return self.convert(name, value)

    def __or__(self, other: Rule[_U]) -> Rule[_T_co | _U]:
        return Rule(
            f"{self.expected}{',' if ' ' in self.expected else ''} or {other.expected}",
            lambda value: self.accepts(value) or other.accepts(value),
            lambda name, value: (self if self.accepts(value) else other).convert(name, value),
        )


Rules: TypeAlias = Mapping[str, Rule[Any]]


def is_int(value: object) -> TypeGuard[int]:
    """Tell whether `value` is a Python or NumPy integer. True and False are not."""
    return type(value) is int or (
        value is not None and isinstance(value, numbers.Integral) and not isinstance(value, bool)
    )


@functools.lru_cache
def integer(minimum: int, maximum: int = sys.maxsize) -> Rule[int]:
    """Return the rule for an integer in a closed range."""
    return Rule(
        f"an integer of at least {minimum}",
        lambda value: is_int(value) and value >= minimum,
        lambda name, value: _at_most(name, int(value), maximum),
    )


@functools.lru_cache
def real(minimum: float, maximum: float = math.inf, *, above: bool = False) -> Rule[float]:
    """Return the rule for a finite number in a range. `above` leaves out the minimum itself."""

    def accepts(value: object) -> bool:
        number = float(value) if isinstance(value, np.floating) else value
        if not (isinstance(number, float) or is_int(number)):
            return False
        return (minimum < number if above else minimum <= number) and number <= sys.float_info.max

    return Rule(
        f"a finite number {'above' if above else 'of at least'} {minimum:g}",
        accepts,
        lambda name, value: _at_most(name, float(value), maximum),
    )


def choice(*choices: str) -> Rule[str]:
    """Return the rule for one of these strings."""
    return Rule(
        ("one of " if len(choices) > 1 else "") + ", ".join(map(repr, choices)),
        lambda value: isinstance(value, str) and value in choices,
        lambda _, value: str(value),
    )


def instance_of(kind: Any, expected: str) -> Rule[Any]:
    """Return the rule for the instances of a type, or of a union of types."""
    return Rule(expected, lambda value: isinstance(value, kind))


def checked_by(check: Callable[[Any], _T]) -> Rule[_T]:
    """Return a rule that leaves the check, and the message, to a function of the value."""
    return Rule("", lambda _: True, lambda _, value: check(value))


NONE: Rule[None] = instance_of(type(None), "None")
AUTO = choice("auto")
COUNT = integer(1)
NON_NEGATIVE = real(0)
FLAG = Rule("True or False", lambda v: isinstance(v, bool | np.bool_), lambda _, v: bool(v))
# A degree of effort or of verbosity, where True counts as 1.
LEVEL: Rule[int] = integer(0) | FLAG
SEED = Rule[Any](
    "an integer from 0 to 2**64 - 1, a NumPy RandomState or Generator, or None",
    lambda value: (
        0 <= int(value) < _SEED_END
        if is_int(value)
        else value is None or isinstance(value, np.random.RandomState | np.random.Generator)
    ),
)
# For initial centers, lists of columns and the like. Only the data can tell what is valid, so the
# code that reads such a parameter checks it.
DEFERRED = checked_by(lambda value: value)


def check_int(name: str, value: object, minimum: int) -> int:
    """Return `value` if it is an integer of at least `minimum` that fits in 64 bits."""
    if type(value) is int and minimum <= value <= sys.maxsize:  # The usual case, for small fits.
        return value
    return integer(minimum).check(name, value)


def check_real(name: str, value: object, minimum: float) -> float:
    """Return `value` if it is a finite number of at least `minimum`."""
    return real(minimum).check(name, value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of the strings in `choices`."""
    # The first test only saves building the rule and its message.
    return value if type(value) is str and value in choices else choice(*choices).check(name, value)


def check_flag(name: str, value: object) -> bool:
    """Return `value` if it is True or False."""
    return FLAG.check(name, value)


def as_seed(random_state: object) -> int:
    """Return a seed in [0, 2**64).

    An integer is its own seed. A RandomState or a Generator gives one draw, and so does
    NumPy's global generator for None.
    """
    state = SEED.check("random_state", random_state)
    if is_int(state):
        return int(state)
    # Importing numpy.random takes longer than a small fit, and until then nobody has seeded it.
    if state is None and "numpy.random" not in sys.modules:
        return int.from_bytes(os.urandom(8))
    if isinstance(state, np.random.Generator):
        return int(state.integers(_SEED_END, dtype=np.uint64))
    return int((state or np.random).randint(_SEED_END, dtype=np.uint64))


_Number = TypeVar("_Number", int, float)


def _at_most(name: str, value: _Number, maximum: float) -> _Number:
    if value > maximum:
        raise _wrong(name, f"at most {maximum}", value)
    return value


def _wrong(name: str, expected: str, value: object) -> ParameterError:
    return ParameterError(f"{name} must be {expected}; got {reprlib.repr(value)}.")
