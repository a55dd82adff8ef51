"""Lets a package import each name on first use, so that a script loads only what it calls."""

from __future__ import annotations

import importlib
import sys
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping


def lazy_names(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return the ``__getattr__`` and the ``__dir__`` of a package.

    `homes` maps each name to the submodule that has it. A name that is its own home is that module.
    """
    names = vars(sys.modules[package])
    # Threads take turns. Python locks a module before its package, so two that enter one package
    # by different modules can block each other, and one then gets a half-built module. Each package
    # has its own lock, since a module that is being imported may ask a lower package for a name.
    lock = threading.RLock()

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with lock:
            module = importlib.import_module(f"{package}.{homes[name]}")
        names[name] = module if homes[name] == name else getattr(module, name)
        return names[name]

    return find, lambda: sorted({*names, *homes})
