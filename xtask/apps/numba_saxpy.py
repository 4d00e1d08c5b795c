"""Runs one Numba kernel, and compares its result with NumPy's."""

import numpy as np
from numba import cuda


@cuda.jit
def saxpy(a: float, x: np.ndarray, y: np.ndarray) -> None:
    index = cuda.grid(1)
    if index < len(y):
        y[index] += a * x[index]


def main() -> None:
    x, y = np.random.default_rng(0).integers(-1000, 1000, (2, 100_001)).astype(np.float32)
    result = cuda.to_device(y)
    saxpy.forall(len(y))(np.float32(3), cuda.to_device(x), result)
    np.testing.assert_array_equal(result.copy_to_host(), 3 * x + y)
    print("A kernel gives NumPy's result")


if __name__ == "__main__":
    main()
