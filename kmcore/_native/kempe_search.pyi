import numpy as np
from numpy.typing import NDArray

from kmcore._native.engine import CostTable

class KempeSearch:
    def __init__(
        self,
        table: CostTable,
        starts: NDArray[np.int64],
        neighbors: NDArray[np.int32],
        strengths: NDArray[np.float64],
        weights: NDArray[np.float64],
        pins: NDArray[np.int32],
        labels: NDArray[np.int32],
    ) -> None: ...
    @property
    def work(self) -> int: ...
    def relax(self, cap: float) -> bool: ...
    def improve(self, budget: int) -> None: ...
    def penalty(self) -> float: ...
