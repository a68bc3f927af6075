"""Names for the arrays that the mathematics passes around."""

from collections.abc import Callable, Sequence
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
    return np.require(array, dtype, ["C", "W"])


def is_dense(rows: Rows) -> bool:
    return isinstance(rows, np.ndarray)


def to_dense(rows: Rows) -> Floats:
    return np.array(rows, np.float64) if is_dense(rows) else np.asarray(rows.toarray())


def stack(parts: Sequence[Rows]) -> Rows:
    """One under another; sparse if any is."""
    if all(map(is_dense, parts)):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(part, dtype=np.float64) for part in parts], format="csr")


def size_in_bytes(rows: Rows) -> int:
    return int(rows.nbytes if is_dense(rows) else rows.data.nbytes + rows.indices.nbytes)
