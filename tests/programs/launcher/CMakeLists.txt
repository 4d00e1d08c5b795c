# Left alone, this links the static runtime, by name and by path, and embeds no PTX.
cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES 80-real)
project(squares CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_executable(squares squares.cu)
target_link_libraries(squares CUDA::cudart_static)
