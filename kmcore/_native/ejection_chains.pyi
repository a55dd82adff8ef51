import numpy as np
from numpy.typing import NDArray

from kmcore._native.engine import CostTable

class EjectionChains:
    def __init__(
        self,
        table: CostTable,
        starts: NDArray[np.int64],
        neighbors: NDArray[np.int32],
        strengths: NDArray[np.float64],
        weights: NDArray[np.float64],
        demands: NDArray[np.int64],
        lower: NDArray[np.int64],
        upper: NDArray[np.int64],
        labels: NDArray[np.int32],
    ) -> None: ...
    @property
    def work(self) -> int: ...
    def repair(self, budget: int) -> bool: ...
    def improve(self, budget: int) -> None: ...
