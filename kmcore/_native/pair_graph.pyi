from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Int32s: TypeAlias = NDArray[np.int32]
_Int64s: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

def distinct_pairs(
    pairs: _Int64s, weights: _Floats | None, n_rows: int
) -> tuple[_Int64s, _Floats | None]: ...
def first_connected(pairs: _Int64s, size: int) -> _Int32s: ...
def are_together(pairs: _Int64s, labels: _Int32s) -> NDArray[np.bool_]: ...
def count_ends(pairs: _Int64s, weights: _Floats, leaders: _Int32s, counts: _Int64s) -> None: ...
def merged_edges(
    kinds: Iterable[tuple[_Int64s, _Floats, float]], node_of: _Int32s, degrees: _Int64s
) -> tuple[_Int64s, _Int32s, _Floats]: ...
