"""Where results for each row go: to a new array, or to the user's ``out``.

`Dataset.predict` takes an `Output` for each result. An ``out`` is checked before the work, so that
a long fit cannot fail at its very end.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmcore._data._slices import write
from kmcore._input._lazy_arrays import has_numpy_dtype, is_dask_array
from kmcore._mappings import check_files

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Output(NamedTuple):
    """The type and shape of one row's result, and the user's array for all results, or None."""

    dtype: Any
    shape: tuple[int, ...] = ()
    out: Any = None

    def check(self, n_rows: int, n_clusters: int, *inputs: Any) -> None:
        """Raise if `out` cannot take the results, or would overwrite one of the `inputs`."""
        if (out := self.out) is None:
            return
        shape, wanted = (n_rows, *self.shape), np.dtype(self.dtype)
        is_array = has_numpy_dtype(out) and hasattr(out, "shape") and hasattr(out, "__setitem__")
        if is_dask_array(out) or not is_array:
            raise TypeError(
                "out must be a NumPy array, a memmap, an HDF5 dataset, a Zarr array or the like; "
                f"got {type(out).__name__}."
            )
        if tuple(out.shape) != shape:
            raise ValueError(f"out has shape {tuple(out.shape)}, but the answer has shape {shape}.")
        dtype = np.dtype(out.dtype)
        holds_labels = (
            wanted.kind == "i" and dtype.kind in "iu" and np.iinfo(dtype).max >= n_clusters - 1
        )
        if not (holds_labels or (dtype.kind in "iuf" and np.can_cast(wanted, dtype))):
            raise TypeError(f"out has dtype {dtype}, which cannot hold the answer. Use {wanted}.")
        if any(overlap(out, each) for each in inputs):
            raise ValueError("out shares memory with an input, which it would overwrite.")
        try:
            out[0:1] = out[0:1]
        except Exception as error:  # Each library has errors of its own.
            raise ValueError(
                f"out cannot be written to. {type(error).__name__}: {error}"
            ) from error


def overlap(one: Any, other: Any) -> bool:
    """Tell whether writing to one container would change the other."""
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.shares_memory(one, other)
    return one is other


def deliver(result: NDArray[Any], out: Any) -> Any:
    """Return a result that is in memory, or `out` with the result in it."""
    if out is None:
        check_files()
        return result
    write(out, 0, result)
    return out
