import numpy as np
from numpy.typing import NDArray

class BinPacker:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbors: NDArray[np.int32],
        pins: NDArray[np.int32],
        demands: NDArray[np.int64],
        lower: NDArray[np.int64],
        upper: NDArray[np.int64],
        labels: NDArray[np.int32],
        seed: int,
    ) -> None: ...
    def place_greedily(self, order: NDArray[np.int32]) -> None: ...
    def local_search(self, budget: int) -> bool: ...
    def backtrack(self, order: NDArray[np.int32], budget: int) -> bool | None: ...
