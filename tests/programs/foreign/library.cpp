// Like NVIDIA's own libraries, this has their runtime linked in.
#include <cuda_runtime_api.h>

extern "C" int start() { return cudaFree(nullptr); }
