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
from typing import TYPE_CHECKING, Any, NamedTuple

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


def publish(package: str) -> None:
    """Make pickles name everything in the ``__all__`` of `package` by a public path."""
    module = sys.modules[package]
    for name in module.__all__:
        if "._" in (value := getattr(module, name)).__module__:
            value.__module__ = package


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
