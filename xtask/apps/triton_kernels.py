"""Runs one of a few Triton kernels, without PyTorch, and compares its result with NumPy's."""

import ctypes
import sys

import numpy as np
import triton
import triton.language as tl

RANDOM = np.random.default_rng(0)


def call(function: str, *arguments: object) -> None:
    status = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    if status != 0:
        raise RuntimeError(f"{function} returned {status}")


class DeviceArray:
    """All that Triton needs of a tensor."""

    def __init__(self, array: np.ndarray) -> None:
        self.host, self.dtype, self.address = array, array.dtype, ctypes.c_uint64()
        call("cuMemAlloc_v2", ctypes.byref(self.address), ctypes.c_size_t(array.nbytes))
        call("cuMemcpyHtoD_v2", self.address, array.ctypes, ctypes.c_size_t(array.nbytes))

    def data_ptr(self) -> int:
        return self.address.value

    def read(self) -> np.ndarray:
        array = np.empty_like(self.host)
        call("cuMemcpyDtoH_v2", array.ctypes, self.address, ctypes.c_size_t(array.nbytes))
        return array


def noise(*shape: int, dtype: type = np.float32) -> DeviceArray:
    return DeviceArray(RANDOM.standard_normal(shape).astype(dtype))


@triton.jit
def add_kernel(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit
def softmax_kernel(x: tl.tensor, out: tl.tensor, width: int, BLOCK: tl.constexpr) -> None:
    inside = tl.arange(0, BLOCK) < width
    at = tl.program_id(0) * width + tl.arange(0, BLOCK)
    row = tl.load(x + at, inside, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), inside)


@triton.jit
def layer_norm_kernel(
    x: tl.tensor, scale: tl.tensor, shift: tl.tensor, out: tl.tensor, width: int, BLOCK: tl.constexpr
) -> None:
    column = tl.arange(0, BLOCK)
    inside, at = column < width, tl.program_id(0) * width + column
    row = tl.load(x + at, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    normal = centred / tl.sqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(out + at, normal * tl.load(scale + column, inside) + tl.load(shift + column, inside), inside)


@triton.jit
def matmul_kernel(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, m: int, n: int, k: int, TILE: tl.constexpr, PRECISION: tl.constexpr
) -> None:
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, 32):
        step = start + tl.arange(0, 32)
        left = tl.load(a + row * k + step[None, :], (row < m) & (step[None, :] < k), 0.0)
        right = tl.load(b + step[:, None] * n + column, (step[:, None] < k) & (column < n), 0.0)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    tl.store(out + row * n + column, total, (row < m) & (column < n))


def add() -> tuple[DeviceArray, np.ndarray]:
    count = 98_765
    x, y, out = noise(count), noise(count), noise(count)
    add_kernel[(triton.cdiv(count, 1024),)](x, y, out, count, 1024)
    return out, x.host + y.host


def softmax() -> tuple[DeviceArray, np.ndarray]:
    x, out = noise(123, 781), noise(123, 781)
    softmax_kernel[(123,)](x, out, 781, 1024)
    powers = np.exp(x.host.astype(np.float64))
    return out, powers / powers.sum(1, keepdims=True)


def layer_norm() -> tuple[DeviceArray, np.ndarray]:
    x, scale, shift, out = noise(123, 781), noise(781), noise(781), noise(123, 781)
    layer_norm_kernel[(123,)](x, scale, shift, out, 781, 1024)
    wide = x.host.astype(np.float64)
    normal = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    return out, normal * scale.host + shift.host


def matmul(dtype: type, precision: str) -> tuple[DeviceArray, np.ndarray]:
    # Rows that are multiples of 16 make Triton pipeline its loads with asynchronous copies.
    m, n, k = 150, 144, 208
    a, b, out = noise(m, k, dtype=dtype), noise(k, n, dtype=dtype), noise(m, n, dtype=dtype)
    matmul_kernel[(triton.cdiv(m, 64), triton.cdiv(n, 64))](a, b, out, m, n, k, 64, precision)
    return out, a.host.astype(np.float64) @ b.host.astype(np.float64)


# Each with its tolerance, as a part of the greatest value. f16 and tf32 have 10 bits of fraction.
CHECKS = {
    "add": (add, 0),
    "softmax": (softmax, 1e-5),
    "layer-norm": (layer_norm, 1e-5),
    "matmul-f32": (lambda: matmul(np.float32, "ieee"), 1e-5),
    "matmul-tf32": (lambda: matmul(np.float32, "tf32"), 2**-9),
    "matmul-f16": (lambda: matmul(np.float16, "ieee"), 2**-10),
}


def main() -> None:
    triton.runtime.driver.active.set_current_device(0)
    run, tolerance = CHECKS[sys.argv[1]]
    out, expected = run()
    error = np.abs(out.read() - expected).max() / np.abs(expected).max()
    print(f"Differs from NumPy by {error:.1e} of the greatest value" if error else "Equals NumPy's result")
    sys.exit(not error <= tolerance)


if __name__ == "__main__":
    main()
