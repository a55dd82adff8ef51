"""The stored state: what a pickle or a copy of an estimator or a result holds.

The state is one dictionary. Public attributes, and those of a user's subclass, stand under their
own names. kmcore's private attributes stand together under `INTERNAL_KEY`, as plain values with
stable names that each class declares, so the attributes themselves may be renamed or rearranged.
States of earlier formats pass through `migrate`. See docs/internals/stored-state.md.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, TypeAlias

from kmcore._estimator._migrations import FORMAT, FORMAT_KEY, INTERNAL_KEY, migrate


class Codec(NamedTuple):
    """The conversion of an attribute to plain values, and back. None is stored as it is."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


# For each stored name: the attribute that it holds, with a codec unless the value is plain.
Schema: TypeAlias = Mapping[str, str | tuple[str, Codec]]


class Stored:
    """Base of the classes that users pickle. A class inherits the schemas of its bases."""

    _stored_as: ClassVar[Schema] = {}

    def __getstate__(self) -> dict[str, Any]:
        schema = _schema(type(self).__mro__)
        attributes = dict(vars(self))
        internal = _encode(schema, attributes)
        hidden = {attribute for _, attribute, _ in _entries(schema)} | _caches(type(self).__mro__)
        state = {name: value for name, value in attributes.items() if name not in hidden}
        return {**state, FORMAT_KEY: FORMAT, INTERNAL_KEY: internal}

    def __setstate__(self, state: dict[str, Any]) -> None:
        bases = type(self).__mro__
        state = migrate([base.__name__ for base in own_classes(bases)], state)
        del state[FORMAT_KEY]
        internal = _decode(_schema(bases), state.pop(INTERNAL_KEY))
        vars(self).update(state, **internal)


def record(
    kind: type, *same: str, unstored: tuple[str, ...] = (), **renamed: str | tuple[str, Codec]
) -> Codec:
    """Return the codec that stores a named tuple, a dict or a tuple as a dict with stable keys.

    Parameters
    ----------
    kind : type
        The type in memory. The items of a plain tuple are named in order.
    *same : str
        The fields that are stored under their own names.
    unstored : tuple of str
        The fields of a named tuple that always have their defaults.
    **renamed
        The other fields, as in a `Schema`.
    """
    schema: Schema = {**{name: name for name in same}, **renamed}
    fields = [field for _, field, _ in _entries(schema)]
    # A field that has a default would otherwise be lost without a sign.
    if forgotten := set(getattr(kind, "_fields", ())) - {*fields, *unstored}:
        raise TypeError(f"The fields {sorted(forgotten)} of {kind.__name__} have no stored name.")

    def encode(value: Any) -> dict[str, Any]:
        if kind is tuple:
            return _encode(schema, dict(zip(fields, value, strict=True)))
        return _encode(schema, value if kind is dict else value._asdict())

    def decode(stored: dict[str, Any]) -> Any:
        values = _decode(schema, stored)
        return tuple(values[field] for field in fields) if kind is tuple else kind(**values)

    return Codec(encode, decode)


def each(item: Codec, kind: type = list) -> Codec:
    """Return the codec for the items of a list or a tuple, or for the values of a dict."""
    if kind is dict:
        return Codec(
            lambda values: {key: item.encode(value) for key, value in values.items()},
            lambda stored: {key: item.decode(value) for key, value in stored.items()},
        )
    return Codec(
        lambda values: list(map(item.encode, values)), lambda stored: kind(map(item.decode, stored))
    )


def own_classes(bases: tuple[type, ...]) -> list[type]:
    """Return those of these classes that are kmcore's, and not a user's."""
    return [base for base in bases if base.__module__.partition(".")[0] == "kmcore"]


@functools.lru_cache
def _schema(bases: tuple[type, ...]) -> Schema:
    schemas = (vars(base).get("_stored_as", {}) for base in reversed(own_classes(bases)))
    return {name: entry for schema in schemas for name, entry in schema.items()}


@functools.lru_cache
def _caches(bases: tuple[type, ...]) -> frozenset[str]:
    members = (member for base in own_classes(bases) for member in vars(base).items())
    return frozenset(name for name, kind in members if isinstance(kind, functools.cached_property))


def _entries(schema: Schema) -> Iterator[tuple[str, str, Codec | None]]:
    for name, entry in schema.items():
        yield (name, entry, None) if isinstance(entry, str) else (name, *entry)


def _encode(schema: Schema, attributes: Mapping[str, Any]) -> dict[str, Any]:
    stored = {}
    for name, attribute, codec in _entries(schema):
        if attribute in attributes:
            value = attributes[attribute]
            stored[name] = value if codec is None or value is None else codec.encode(value)
    return stored


def _decode(schema: Schema, stored: Mapping[str, Any]) -> dict[str, Any]:
    attributes = {}
    for name, attribute, codec in _entries(schema):
        if name in stored:
            value = stored[name]
            attributes[attribute] = value if codec is None or value is None else codec.decode(value)
    return attributes
