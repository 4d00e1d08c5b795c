// Built for the device runtime of CUDA 11 and earlier.
#include "../runtime/cases.h"

__global__ void nest(int *result) {
  result[0]++;
  nest<<<1, 1>>>(result);
  if (cudaPeekAtLastError()) result[1] = cudaGetLastError();
}

__global__ void impatient() { cudaDeviceSynchronize(); }

CASE(the_first_version_has_24_levels_and_no_waiting) {
  int *result = zeroed<int>(2);
  nest<<<1, 1>>>(result);
  CHECK(download(result, 2) == std::vector<int>({24, cudaErrorLaunchMaxDepthExceeded}));
  impatient<<<1, 1>>>();
  EQUAL(cudaGetLastError(), cudaErrorNotSupported);
}
