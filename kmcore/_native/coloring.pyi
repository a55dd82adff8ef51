import numpy as np
from numpy.typing import NDArray

class Colorer:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbors: NDArray[np.int32],
        pins: NDArray[np.int32],
        k: int,
    ) -> None: ...
    @property
    def core_size(self) -> int: ...
    def solve(
        self, hint: NDArray[np.int32] | None, budget: int
    ) -> tuple[NDArray[np.int32] | None, NDArray[np.int32] | None]: ...
    def find_clique(self, budget: int) -> NDArray[np.int32] | None: ...
