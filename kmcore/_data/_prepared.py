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
# Prepared centers label so many rows, and one more for every 32 of their values up to a limit.
# Further rows repay the set-up of an assigner, which spends less on each.
_FEW_ROWS, _MOST_FEW_ROWS = 12, 1024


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
        self, rows: engine.Rows, n_rows: int, count: int, n_threads: int
    ) -> engine.PackedCenters | None:
        """Return the packed form for finding `count` centers a row, or None if it would not repay.

        Threads that meet here may each pack the centers, which costs only time.
        """
        if (forms := self._forms) is None or (
            count == 1 and (n_rows > _FEW_ROWS + self.size // 32 or n_rows > _MOST_FEW_ROWS)
        ):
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
