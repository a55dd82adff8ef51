import numpy as np
from numpy.typing import NDArray

def nearest_within(
    offsets: NDArray[np.float64], radius: float, slack: float
) -> NDArray[np.float64]: ...
