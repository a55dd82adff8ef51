import numpy as np
from numpy.typing import NDArray

def nearest_within(
    offsets: NDArray[np.float64],
    starts: NDArray[np.int64],
    radius: float,
    slacks: NDArray[np.float64],
) -> NDArray[np.float64]: ...
