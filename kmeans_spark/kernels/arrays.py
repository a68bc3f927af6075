"""Names for the kinds of array."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, cast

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

# In kernels, widening every index to one type means that each kernel is compiled once.
index = cast(Callable[[Any], int], np.int64)


def for_kernel(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """Contiguous and writable, copied only if need be. Numba would compile afresh for any other kind."""
    if (
        isinstance(array, np.ndarray) and array.flags.carray and (dtype is None or dtype == array.dtype)
    ):  # far quicker to ask
        return array
    return np.require(array, dtype, ["C", "W"])


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no vector in it straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + 64, np.uint8)
    start = -spare.ctypes.data % 64
    return np.ndarray(shape, dtype, spare, start)
