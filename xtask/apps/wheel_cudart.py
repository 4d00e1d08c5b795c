"""Opens the libcudart of NVIDIA's wheel by its full path, as cuda-python does, and fills device memory with it."""

import ctypes

from cuda import pathfinder

SIZE, VALUE, DEVICE_TO_HOST = ctypes.c_size_t(64), 7, 2


def main() -> None:
    path = pathfinder.load_nvidia_dynamic_lib("cudart").abs_path
    assert "site-packages/nvidia" in path, path
    cudart, device, host = ctypes.CDLL(path), ctypes.c_void_p(), ctypes.create_string_buffer(SIZE.value)
    assert cudart.cudaMalloc(ctypes.byref(device), SIZE) == 0
    assert cudart.cudaMemset(device, VALUE, SIZE) == 0
    assert cudart.cudaMemcpy(host, device, SIZE, DEVICE_TO_HOST) == 0
    assert set(host.raw) == {VALUE}
    print("Opening the libcudart of NVIDIA's wheel by its path gives ours")


if __name__ == "__main__":
    main()
