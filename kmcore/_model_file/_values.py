"""The conversion of a stored state to a JSON tree and a list of arrays, and back.

None, booleans, integers, finite floats, text and lists stand for themselves. Any other value is an
object with one key, its tag, as in ``{"tuple": [1, 2]}``. The tags for arrays, dictionaries and
kmcore's own objects are here, and the others in `_kinds`.

A file can name only kmcore's public classes with a stored state, and its seedings. Nothing else is
imported or called on its word.
"""

from __future__ import annotations

import importlib
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kmcore._arrays import Array
from kmcore._estimator import Stored
from kmcore._model_file._kinds import KINDS, tag_of

# The public packages whose classes a file may name.
_PACKAGES = ("kmcore", "kmcore.constraints", "kmcore.grid", "kmcore.selection")
_SEEDINGS = "kmcore.seeding"
_JSON_TYPES = (type(None), bool, int, str)
# The kinds of NumPy data that .npy stores without pickle.
_PLAIN_KINDS = "biufcmMSU"
# For fewer integers, finding their range takes longer than their spare bytes do.
_FEWEST_NARROWED = 10_000


class UnknownNameError(Exception):
    """A file has a tag, a class or a seeding that this release lacks."""


class Encoder:
    """Turns values into JSON trees, and collects their arrays. A shared array is stored once."""

    def __init__(self) -> None:
        # Each array with the type that it is to be stored in.
        self.arrays: list[tuple[Array, np.dtype[Any]]] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, path: str) -> Any:
        """Return the tree of a value. `path` names it in errors."""
        kind = type(value)
        if kind in _JSON_TYPES or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item, path) for item in value]
        if kind in (np.ndarray, np.memmap):
            return self._array(value, path)
        if isinstance(value, dict) and all(type(key) is str for key in value):
            return {"dict": self._members(value, path)}
        if isinstance(value, Stored) and _class_named(name := _name_of(kind)) is kind:
            return {"object": [name, self._members(value.__getstate__(), path)]}
        if inspect.isfunction(value) and _seeding_named(name := _name_of(value)) is value:
            return {"seeding": name}
        if (tag := tag_of(value)) is None:
            raise _refusal(value, path)
        return {tag: self.encode(KINDS[tag].parts(value), path)}

    def _members(self, values: dict[str, Any], path: str) -> dict[str, Any]:
        return {
            key: value if type(value) in _JSON_TYPES else self.encode(value, f"{path}.{key}")
            for key, value in values.items()
        }

    def _array(self, array: Array, path: str) -> Any:
        if array.dtype.kind in "OT":  # T is NumPy's text of variable width.
            return {"objects": [list(array.shape), self.encode(array.ravel().tolist(), path)]}
        if array.dtype.kind not in _PLAIN_KINDS or array.dtype.type.__module__ != "numpy":
            raise TypeError(f"Cannot save {path}: it is an array of {array.dtype}. Convert it.")
        # The list keeps each array alive, so no other takes its id.
        if (number := self._numbers.setdefault(id(array), len(self.arrays))) == len(self.arrays):
            self.arrays.append((array, _stored_type(array)))
        if self.arrays[number][1] == array.dtype:
            return {"array": number}
        return {"integers": [number, array.dtype.str]}


def _stored_type(array: Array) -> np.dtype[Any]:
    """Return the narrowest type that holds a long array of signed integers, such as labels."""
    if array.dtype.kind == "i" and array.size >= _FEWEST_NARROWED:
        least, most = int(array.min()), int(array.max())
        # A signed type holds n just if it holds ~n, so one negative number stands for both ends.
        narrow = np.min_scalar_type(most if least >= 0 else min(least, ~most))
        if narrow.itemsize < array.itemsize:
            return narrow
    return array.dtype


def decode(tree: Any, read_array: Callable[[int, str | None], Array]) -> Any:
    """Return the value of a tree from `Encoder.encode`."""
    if isinstance(tree, list):
        return [decode(item, read_array) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, content),) = tree.items()
    match tag:
        case "array":
            return read_array(int(content), None)
        case "integers":
            return read_array(int(content[0]), str(content[1]))
        case "objects":
            shape, cells = decode(content, read_array)
            return np.fromiter(cells, object, len(cells)).reshape(shape)
        case "dict":
            return {key: decode(item, read_array) for key, item in content.items()}
        case "object" if kind := _class_named(content[0]):
            value = object.__new__(kind)
            value.__setstate__(decode({"dict": content[1]}, read_array))
            return value
        case "object":
            raise UnknownNameError(f"the class {content[0]!r}")
        case "seeding" if seeding := _seeding_named(content):
            return seeding
        case "seeding":
            raise UnknownNameError(f"the seeding {content!r}")
    if tag not in KINDS:
        raise UnknownNameError(f"a value of the kind {tag!r}")
    return KINDS[tag].build(*decode(content, read_array))


def _name_of(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}"


def _public(path: str, packages: tuple[str, ...]) -> Any:
    package, _, name = path.rpartition(".")
    if package in packages and name in (module := importlib.import_module(package)).__all__:
        return getattr(module, name)
    return None


def _class_named(path: str) -> type[Stored] | None:
    found = _public(path, _PACKAGES)
    return found if isinstance(found, type) and issubclass(found, Stored) else None


def _seeding_named(path: str) -> Any:
    return _public(path, (_SEEDINGS,))


def _refusal(value: Any, path: str) -> TypeError:
    name = _name_of(type(value))
    if isinstance(value, Stored):
        what = f"a subclass of one of kmcore's classes ({name})"
    elif hasattr(value, "fit"):
        what = f"another library's estimator ({name})"
    elif callable(value):
        what = f"a callable ({getattr(value, '__qualname__', name)})"
    else:
        what = f"an object of the type {name}"
    return TypeError(
        f"Cannot save {path}: it holds {what}, and a model file holds only data. Replace it, or "
        "use pickle and open that file only if you trust it."
    )
