"""The types of what kernels take."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# WIDTH float32 values, or a float where an equation serves both. Python has no such class.
Lanes: TypeAlias = Any
LaneArray: TypeAlias = NDArray[Any]  # each element is Lanes

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = NDArray[np.int8]  # choices or statuses
Records: TypeAlias = NDArray[np.void]  # with named fields, read as attributes
Record: TypeAlias = Any  # one of those
Stream: TypeAlias = NDArray[np.uint64]  # a random generator's state
