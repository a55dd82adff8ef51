"""Checked centers that keep their packed form from one search to the next, as a flat index does.

They are an array, so they pass through every `Predictor`. `MemoryDataset` finds the packed form on
them. The center models make them, in `kmcore.kmeans._center_cache`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kmcore._native import engine

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The plan counts on so many rows in all, which repay any filter.
_EXPECTED_ROWS = 2**16
# The forms that are kept: enough for dense and sparse rows of both float types.
_MOST_FORMS = 4


class PreparedCenters(np.ndarray[Any, np.dtype[Any]]):
    """Centers that nothing modifies. A view, a copy or a pickle of them has no packed form."""

    _forms: tuple[engine.PackedCenters, ...] | None = None
    _is_new = True

    @classmethod
    def of(cls, centers: NDArray[Any]) -> PreparedCenters:
        """Wrap checked centers, which nobody may change from now on."""
        prepared = centers.view(cls)
        prepared._forms = ()
        return prepared

    def packed_for(
        self, rows: engine.Rows, n_rows: int, n_threads: int
    ) -> engine.PackedCenters | None:
        """Return the packed form that suits these rows, or None if packing would not repay.

        Threads that meet here may each pack the centers, which costs only time.
        """
        if (forms := self._forms) is None:
            return None
        for form in forms:
            if form.suits(rows):
                return form
        # Centers that change after every row, as they may in a stream, are never packed.
        is_new, self._is_new = self._is_new, False
        if is_new and n_rows == 1:
            return None
        form = engine.PackedCenters(np.asarray(self), rows, _EXPECTED_ROWS, n_threads)
        self._forms = form, *forms[: _MOST_FORMS - 1]
        return form
