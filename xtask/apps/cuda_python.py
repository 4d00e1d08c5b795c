"""Compiles a kernel at run time through one of cuda-python's layers, and compares its result with NumPy's."""

import sys
from typing import Any

import numpy as np

SOURCE = """
extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""
COUNT, BLOCK, FACTOR = 10_001, 128, np.float32(3)
GRID = -(-COUNT // BLOCK)


def checked(results: tuple[Any, ...]) -> Any:
    status, *values = results
    if status != 0:
        raise RuntimeError(repr(status))
    return values[0] if values else None


def with_bindings(x: np.ndarray, y: np.ndarray) -> str:
    from cuda.bindings import driver, nvrtc

    program = checked(nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"saxpy.cu", 0, [], []))
    checked(nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_86"]))
    ptx = b" " * checked(nvrtc.nvrtcGetPTXSize(program))
    checked(nvrtc.nvrtcGetPTX(program, ptx))

    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(0))))))
    kernel = checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(ptx)), b"saxpy"))
    buffers = [checked(driver.cuMemAlloc(x.nbytes)) for _ in range(2)]
    for buffer, array in zip(buffers, (x, y)):
        checked(driver.cuMemcpyHtoD(buffer, array, array.nbytes))
    values = [np.array(FACTOR), *(np.array(int(buffer), np.uint64) for buffer in buffers), np.array(COUNT, np.int32)]
    addresses = np.array([value.ctypes.data for value in values], np.uint64)
    checked(driver.cuLaunchKernel(kernel, GRID, 1, 1, BLOCK, 1, 1, 0, 0, addresses.ctypes.data, 0))
    checked(driver.cuMemcpyDtoH(y, buffers[1], y.nbytes))
    return "NVRTC's PTX"


def with_core(x: np.ndarray, y: np.ndarray) -> str:
    from cuda.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Program, ProgramOptions, launch

    device = Device()
    device.set_current()
    stream = device.create_stream()
    kernel = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("saxpy")
    staging = LegacyPinnedMemoryResource().allocate(x.nbytes)
    view = np.from_dlpack(staging).view(np.float32)
    buffers = [device.allocate(x.nbytes, stream=stream) for _ in range(2)]
    for buffer, array in zip(buffers, (x, y)):
        view[:] = array
        buffer.copy_from(staging, stream=stream)
        stream.sync()
    launch(stream, LaunchConfig(grid=GRID, block=BLOCK), kernel, FACTOR, *buffers, np.int32(COUNT))
    buffers[1].copy_to(staging, stream=stream)
    stream.sync()
    y[:] = view
    return "NVRTC's cubin"


def main() -> None:
    x, y = np.random.default_rng(0).integers(-1000, 1000, (2, COUNT)).astype(np.float32)
    expected = FACTOR * x + y
    image = {"bindings": with_bindings, "core": with_core}[sys.argv[1]](x, y)
    np.testing.assert_array_equal(y, expected)
    print(f"A kernel from {image} gives NumPy's result")


if __name__ == "__main__":
    main()
