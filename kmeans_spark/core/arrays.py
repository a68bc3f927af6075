"""Names for the arrays that the mathematics passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Labels: TypeAlias = NDArray[np.int32]
Hashes: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]
Dense: TypeAlias = NDArray[Any]  # (n, d), C-ordered, float32 or float64
Rows: TypeAlias = Any  # Dense, or a scipy.sparse.csr_array of float64 with sorted indices
