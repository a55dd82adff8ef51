"""Turns the truncation of a memory-mapped file, which would end the process, into an OSError.

Every public call that can read in chunks is decorated with `guards_files`. During the call, the
sizes of the files behind its arguments are checked between chunks. A file that shrinks within a
chunk, or whose disk fails, is caught by the SIGBUS handler of src/core/mappings.c.
"""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from kmcore._arrays import Array
from kmcore._native import engine

P = ParamSpec("P")
T = TypeVar("T")


class _File(NamedTuple):
    """A guarded mapping, and the bytes that its file must have to hold an argument."""

    title: str
    mapping: mmap.mmap
    guard: engine.MappingGuard
    needed: int


_files: ContextVar[tuple[_File, ...]] = ContextVar("mapped files", default=())


def guards_files(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function raise an OSError if the file behind one of its arguments fails."""

    @functools.wraps(function)
    def guarded_call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not (arrays := _mapped_arrays((*args, *kwargs.values()))):
            return function(*args, **kwargs)
        with _guarding(arrays):
            return function(*args, **kwargs)

    return guarded_call


def check_files() -> None:
    """Raise if a file of the running call has failed. Call it before a result is kept."""
    for title, mapping, guard, needed in _files.get():
        if needed and (size := mapping.size()) < needed:
            raise OSError(
                f"{title} was truncated: it has {size:,} bytes, and its array needs {needed:,}. "
                "A mapped file must stay whole while it is in use."
            )
        if guard.has_failed:
            raise OSError(
                f"{title} could not be read or written. It was truncated and written anew during "
                "the call, or its disk is full or has failed."
            )


def mapping_of(array: Any) -> mmap.mmap | None:
    """Return the mapping that an array is a view of, if there is one."""
    while (owner := _owner(array)) is not None:
        array = owner
    return array if isinstance(array, mmap.mmap) else None


def byte_range(array: Array) -> tuple[int, int]:
    """Return the address of an array's first byte in memory, and that after its last."""
    reaches = [(count - 1) * step for count, step in zip(array.shape, array.strides, strict=True)]
    low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
    return array.ctypes.data + low, array.ctypes.data + high + array.itemsize


def _owner(view: Any) -> Any:
    return view.obj if isinstance(view, memoryview) else getattr(view, "base", None)


def _mapped_arrays(arguments: Iterable[Any]) -> list[tuple[Array, mmap.mmap]]:
    found = []
    for each in arguments:
        kind = type(each)  # `isinstance` would call the slow `__class__` of an estimator.
        if issubclass(kind, np.ndarray):
            if each.base is not None and each.size and (mapping := mapping_of(each)) is not None:
                found.append((each, mapping))
        elif issubclass(kind, tuple) and len(each) == 2:  # As `assign` takes for `out`.
            found += _mapped_arrays(each)
    return found


@contextlib.contextmanager
def _guarding(arrays: Iterable[tuple[Array, mmap.mmap]]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        files = [
            _describe(array, mapping, stack.enter_context(engine.MappingGuard(mapping)))
            for array, mapping in arrays
        ]
        stack.callback(_files.reset, _files.set((*_files.get(), *files)))
        check_files()
        try:
            yield
        except Exception:
            check_files()  # A failed file reads as zeros, which may have caused any other error.
            raise
        check_files()


def _describe(array: Array, mapping: mmap.mmap, guard: engine.MappingGuard) -> _File:
    whole: Any = array
    while (owner := _owner(whole)) is not mapping:
        whole = owner
    path = getattr(whole, "filename", None)
    title = f"The mapped file {path}" if path else "A mapped file"
    # Only a memmap tells where in the file it starts. A device's size says nothing of its content.
    if not isinstance(whole, np.memmap) or (
        path and os.path.exists(path) and not os.path.isfile(path)
    ):
        return _File(title, mapping, guard, 0)
    return _File(title, mapping, guard, whole.offset + byte_range(array)[1] - whole.ctypes.data)
