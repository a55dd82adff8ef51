"""The paths by which pickles name kmcore's classes and functions.

A pickle names each by its ``__module__``, which `publish` makes a public package. Pickles of format
1 name private modules instead. `_FORMAT_1_MODULES` lists those, and an import finder stands in for
any whose file is gone. Its keys describe files that users hold, so they never change.
"""

from __future__ import annotations

import importlib
import operator
import sys
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

# Each private module of format 1, and the public package that has its classes and functions.
_FORMAT_1_MODULES = {
    "kmcore._errors": "kmcore",
    "kmcore.constraints._feasibility": "kmcore.constraints",
    "kmcore.constraints._violations": "kmcore.constraints",
    "kmcore.grid._covers": "kmcore.grid",
    "kmcore.grid._mesh": "kmcore.grid",
    "kmcore.grid._tree": "kmcore.grid",
    "kmcore.kmeans._callback": "kmcore",
    "kmcore.metrics._agreement": "kmcore.metrics",
    "kmcore.metrics._centers": "kmcore.metrics",
    "kmcore.metrics._hopkins": "kmcore.metrics",
    "kmcore.metrics._silhouette": "kmcore.metrics",
    "kmcore.seeding._parallel": "kmcore.seeding",
    "kmcore.seeding._plusplus": "kmcore.seeding",
    "kmcore.seeding._random_rows": "kmcore.seeding",
    "kmcore.seeding._segments": "kmcore.seeding",
}


class _Format1Mesh(NamedTuple):
    """The grid of a `SubspaceCluster`, until the migration has read it."""

    columns: Any
    bounds: Any
    n_intervals: int


class PublicModule(str):
    """The ``__module__`` of a public class: its public package, which leads to its real module.

    `pickle` and tracebacks write out the text of ``__module__``, which must stay the same when a
    file moves. `inspect` and `typing` look it up in ``sys.modules``, and need the module that has
    the source. So the text is the public package, and as a key it stands for the real module.
    """

    _real: str

    def __new__(cls, public: str, real: str) -> Self:
        name = super().__new__(cls, public)
        name._real = real
        return name

    def __hash__(self) -> int:
        return hash(self._real)

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self._real)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def set_public_module(value: Any, package: str) -> None:
    """Make pickles name a class or a function as a member of `package`."""
    line = vars(value).get("__firstlineno__")
    value.__module__ = (
        PublicModule(package, value.__module__) if isinstance(value, type) else package
    )
    if line is not None:  # From Python 3.13, `inspect` needs it and the line above deletes it.
        value.__firstlineno__ = line


def publish(package: str) -> None:
    """Make pickles name everything in the ``__all__`` of `package` by a public path."""
    module = sys.modules[package]
    for name in module.__all__:
        if "._" in (value := getattr(module, name)).__module__:
            set_public_module(value, package)


def format_1_names(module: str) -> Callable[[str], Any]:
    """Return a ``__getattr__`` that finds what pickles of format 1 look for in `module`.

    A file that still has a listed path, but has lost such a name, must set this as its own.
    """

    def find(name: str) -> Any:
        # Two names have no public counterpart.
        if (module, name) == ("kmcore._errors", "_instance"):
            return operator.call
        if (module, name) == ("kmcore.grid._mesh", "Mesh"):
            return _Format1Mesh
        if not name.startswith("_"):
            package = importlib.import_module(_FORMAT_1_MODULES[module])
            if name in package.__all__:
                return getattr(package, name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class Format1Finder:
    """Finds and loads the listed modules. It is last in ``sys.meta_path``, so real files win."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self  # Inheriting from importlib.abc.Loader would slow the import.
        return ModuleSpec(name, loader) if name in _FORMAT_1_MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = format_1_names(module.__name__)
