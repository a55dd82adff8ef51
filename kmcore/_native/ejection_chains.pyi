import numpy as np
from numpy.typing import NDArray

from kmcore._native.engine import CostTable

class Exchange:
    def __init__(
        self,
        cost_table: CostTable,
        starts: NDArray[np.int64],
        neighbors: NDArray[np.int32],
        strengths: NDArray[np.float64],
        masses: NDArray[np.float64],
        demands: NDArray[np.int64],
        lower: NDArray[np.int64],
        upper: NDArray[np.int64],
        labels: NDArray[np.int32],
    ) -> None: ...
    @property
    def work(self) -> int: ...
    def mend(self, budget: int) -> bool: ...
    def polish(self, budget: int) -> None: ...
