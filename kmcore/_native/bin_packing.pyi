import numpy as np
from numpy.typing import NDArray

class Packer:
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
    def deal(self, order: NDArray[np.int32]) -> None: ...
    def shuffle(self, budget: int) -> bool: ...
    def exhaust(self, order: NDArray[np.int32], budget: int) -> bool | None: ...
