"""Recognizes lazy arrays, such as HDF5 datasets and Zarr or Dask arrays, without importing them.

Their rows may not be in memory, so converting one whole is never safe. `kmcore._data` reads them in
chunks, and everything else refuses them with the messages here.
"""

from __future__ import annotations

import itertools
import sys
from typing import Any

import numpy as np

from kmcore._errors import called_name

_TITLES = {"h5py": "an HDF5 dataset", "zarr": "a Zarr array"}

_GROUPS = {
    ("h5py", "Group"): "an HDF5 file or group",
    ("zarr", "Group"): "a Zarr group",
    ("numpy.lib.npyio", "NpzFile"): "an .npz file",
}
_KEYS_SHOWN = 5

# An object with one of these holds its values in memory.
_IN_MEMORY = ("__array_interface__", "__array_struct__", "__dlpack__", "tocsr", "iloc")


def is_dask_array(X: Any) -> bool:
    """Tell whether `X` is a Dask array, without importing Dask."""
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def has_numpy_dtype(X: Any) -> bool:
    """Tell whether `X` has a ``dtype`` in NumPy's terms, unlike a polars series, say."""
    return isinstance(getattr(X, "dtype", None), np.dtype | type | str)


def is_lazy_array(X: Any) -> bool:
    """Tell whether `X` has a shape, a NumPy type and slices, but gives no view of its values."""
    return (
        not isinstance(X, np.ndarray | np.generic)
        and has_numpy_dtype(X)
        and hasattr(X, "shape")
        and hasattr(X, "__getitem__")
        and not any(_declares(X, name) for name in (*_IN_MEMORY, "to_dask_array"))
        and (_package(X) != "xarray" or X.chunks is not None)
    )


def refuse_lazy_array(X: Any, name: str) -> None:
    """Raise if `X` would have to be loaded whole."""
    if is_lazy_array(X):
        title = "a Dask array" if is_dask_array(X) else _TITLES.get(_package(X))
        raise TypeError(
            f"{called_name()} needs its rows in memory, but {name} is "
            f"{title or f'a {type(X).__name__} that is read by slices'}. Load it with "
            f"numpy.asarray({name}[:]) if it fits. KMeans, SeededKMeans, MiniBatchKMeans and "
            "assign can read it in chunks."
        )
    refuse_collection(X, name)


def refuse_collection(X: Any, name: str) -> None:
    """Raise for what holds arrays but is not one: a group in a file, or a Dask frame or series."""
    for (module, kind), title in _GROUPS.items():
        if isinstance(X, getattr(sys.modules.get(module), kind, ())):
            keys = _some_keys(X)
            choices = f" Its members include {', '.join(map(repr, keys))}." if keys else ""
            raise TypeError(
                f"{name} is {title}, not an array. Pick a dataset in it, as in "
                f"{name}[{keys[0] if keys else 'name'!r}].{choices}"
            )
    if _declares(X, "to_dask_array"):
        raise TypeError(
            f"{name} is a Dask data frame or series. Load it with {name}.compute() if it fits, or "
            f"pass {name}.to_dask_array() to KMeans, SeededKMeans, MiniBatchKMeans or assign."
        )


def _some_keys(group: Any) -> list[str]:
    is_closed = _package(group) == "h5py" and not group
    return [] if is_closed else list(itertools.islice(group.keys(), _KEYS_SHOWN))


def _declares(X: Any, name: str) -> bool:
    """Look for an attribute without running a property or `__getattr__`, which may load rows."""
    return hasattr(type(X), name) or name in getattr(X, "__dict__", ())


def _package(X: Any) -> str:
    return type(X).__module__.partition(".")[0]
