"""The types that a model file holds beyond those of JSON, each as a list of simpler parts.

Most come from the user: categories, class labels and parameters are stored as they were given. The
tags and the order of the parts describe files that users hold, so they never change. Another
library is imported only to rebuild a value of its own.
"""

from __future__ import annotations

import datetime as dt
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class Kind(NamedTuple):
    """A type, by its module and name, with the conversion of a value to its parts and back."""

    path: str
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def tag_of(value: Any) -> str | None:
    """Return the tag of the first kind that a value belongs to, or None."""
    for tag, kind in KINDS.items():
        module, _, name = kind.path.rpartition(".")
        # A value of a library's type means that the library is loaded.
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return tag
    return None


def _member(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def _call(path: str, *arguments: Any) -> Any:
    return _member(path)(*arguments)


def _by_arguments(path: str, parts: Callable[[Any], list[Any]]) -> Kind:
    """Return the kind whose parts are the arguments of its constructor."""
    return Kind(path, parts, functools.partial(_call, path))


def _by_attributes(path: str, *names: str) -> Kind:
    return _by_arguments(path, lambda value: [getattr(value, name) for name in names])


def _by_text(path: str) -> Kind:
    return _by_arguments(path, lambda value: [str(value)])


def _collection(kind: type) -> Kind:
    return Kind(f"builtins.{kind.__name__}", list, lambda *items: kind(items))


def _set(kind: type) -> Kind:
    # The order of a set follows its hashes, which differ between runs.
    return _collection(kind)._replace(parts=lambda items: sorted(items, key=repr))


def _sparse(path: str, kind: str) -> Kind:
    def parts(matrix: Any) -> list[Any]:
        rows = matrix.tocsr()
        return [rows.data, rows.indices, rows.indptr, list(map(int, rows.shape))]

    def build(data: Any, indices: Any, starts: Any, shape: list[int]) -> Any:
        rows = _member(kind)((data, indices, starts), tuple(shape))
        rows.check_format(full_check=True)
        return rows

    return Kind(path, parts, build)


def _scalar_parts(scalar: Any) -> list[Any]:
    if scalar.dtype.kind == "V" or type(scalar).__module__ != "numpy":
        raise TypeError(f"Cannot save a value of the type {scalar.dtype}. Convert it.")
    array = np.asarray(scalar)
    return [array.dtype.str, array.tobytes().hex()]


def _bit_generator(state: dict[str, Any]) -> Any:
    if (name := state["bit_generator"]) not in _BIT_GENERATORS:
        raise TypeError(f"A model file cannot hold the random generator {name}. Use a seed.")
    generator = getattr(np.random, name)(0)
    generator.state = state
    return generator


def _checked_state(state: dict[str, Any]) -> list[Any]:
    _bit_generator(state)
    return [state]


def _random_state(state: dict[str, Any]) -> Any:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)  # It also holds a normal deviate that is yet to be used.
    return generator


def _zone(moment: Any) -> str | None:
    """Return the IANA name of a time's zone, as zoneinfo or pytz has it, or None."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _datetime(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(_member("zoneinfo.ZoneInfo")(zone)) if zone else moment


def _timestamp(text: str, zone: str | None, unit: str) -> Any:
    moment = _member("pandas.Timestamp")(text).as_unit(unit)
    return moment.tz_convert(_member("zoneinfo.ZoneInfo")(zone)) if zone else moment


# A type comes before its bases: NumPy's float64 is a float, and a Timestamp is a datetime.
KINDS: dict[str, Kind] = {
    "scalar": Kind(
        "numpy.generic",
        _scalar_parts,
        lambda dtype, digits: np.frombuffer(bytes.fromhex(digits), dtype)[0],
    ),
    "tuple": _collection(tuple),
    "float": _by_arguments("builtins.float", lambda value: [float.__repr__(value)]),
    "items": Kind(
        "builtins.dict", lambda values: list(map(list, values.items())), lambda *pairs: dict(pairs)
    ),
    "set": _set(set),
    "frozenset": _set(frozenset),
    "range": _by_attributes("builtins.range", "start", "stop", "step"),
    "slice": _by_attributes("builtins.slice", "start", "stop", "step"),
    "complex": _by_attributes("builtins.complex", "real", "imag"),
    "bytes": Kind("builtins.bytes", lambda value: [value.hex()], bytes.fromhex),
    "decimal": _by_text("decimal.Decimal"),
    "fraction": _by_attributes("fractions.Fraction", "numerator", "denominator"),
    "uuid": _by_text("uuid.UUID"),
    "pandas.NA": Kind("pandas.api.typing.NAType", lambda _: [], lambda: _member("pandas.NA")),
    "pandas.NaT": Kind("pandas.api.typing.NaTType", lambda _: [], lambda: _member("pandas.NaT")),
    "pandas.Timestamp": Kind(
        "pandas.Timestamp", lambda time: [time.isoformat(), _zone(time), time.unit], _timestamp
    ),
    "pandas.Timedelta": _by_attributes("pandas.Timedelta", "asm8"),
    "pandas.Interval": _by_attributes("pandas.Interval", "left", "right", "closed"),
    "pandas.Period": Kind(
        "pandas.Period",
        lambda period: [int(period.ordinal), period.freqstr],
        lambda ordinal, unit: _member("pandas.Period")(ordinal=ordinal, freq=unit),
    ),
    "datetime": Kind("datetime.datetime", lambda time: [time.isoformat(), _zone(time)], _datetime),
    "date": Kind("datetime.date", lambda date: [date.isoformat()], dt.date.fromisoformat),
    "time": Kind("datetime.time", lambda time: [time.isoformat()], dt.time.fromisoformat),
    "timedelta": _by_attributes("datetime.timedelta", "days", "seconds", "microseconds"),
    "Generator": Kind(
        "numpy.random.Generator",
        lambda generator: _checked_state(generator.bit_generator.state),
        lambda state: np.random.Generator(_bit_generator(state)),
    ),
    "RandomState": Kind(
        "numpy.random.RandomState",
        lambda generator: _checked_state(generator.get_state(legacy=False)),
        _random_state,
    ),
    "sparse_array": _sparse("scipy.sparse.sparray", "scipy.sparse.csr_array"),
    "sparse_matrix": _sparse("scipy.sparse.spmatrix", "scipy.sparse.csr_matrix"),
    "pandas.Index": _by_arguments("pandas.Index", lambda index: [index.tolist()]),
    "pandas.Series": _by_arguments("pandas.Series", lambda cells: [cells.to_numpy(), cells.index]),
    "pandas.DataFrame": Kind(
        "pandas.DataFrame",
        lambda frame: [frame.to_numpy(), frame.index, frame.columns],
        lambda *parts: _member("pandas.DataFrame")(*parts).infer_objects(),
    ),
    "polars.DataFrame": _by_arguments(
        "polars.DataFrame", lambda frame: [frame.to_dict(as_series=False)]
    ),
    "pyarrow.Table": Kind(
        "pyarrow.Table",
        lambda table: [table.to_pydict()],
        functools.partial(_call, "pyarrow.table"),
    ),
}
