// Grids whose blocks wait for each other.
#include "../runtime/cases.h"
#include <cooperative_groups.h>

namespace cg = cooperative_groups;

// In each round, every thread takes the value of the thread opposite it in the grid, and adds its own rank.
__global__ void mirror(int *values, int rounds) {
  cg::grid_group grid = cg::this_grid();
  int rank = grid.thread_rank();
  for (int round = 0; round < rounds; round++) {
    int other = values[grid.size() - 1 - rank];
    grid.sync();
    values[rank] = other + rank;
    grid.sync();
  }
}

// The same through the device runtime, as Numba does it.
__global__ void mirror_by_handle(int *values, int rounds) {
  cg::grid_group grid = cg::this_grid();
  unsigned long long handle = cudaCGGetIntrinsicHandle(cudaCGScopeGrid);
  int rank = grid.thread_rank();
  for (int round = 0; round < rounds; round++) {
    int other = values[grid.size() - 1 - rank];
    cudaCGSynchronize(handle, 0);
    values[rank] = other + rank;
    round % 2 ? grid.sync() : (void)cudaCGSynchronize(handle, 0);
  }
}

__global__ void ask_validity(int *is_valid) { *is_valid = cg::this_grid().is_valid(); }

static int resident_blocks(int threads) {
  int each, multiprocessors;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, mirror, threads, 0));
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  return each * multiprocessors;
}

CASE(a_grid_synchronises) {
  int threads = 48, blocks = resident_blocks(threads), size = threads * blocks, rounds = 5;
  int *values = zeroed<int>(size);
  void *arguments[] = {&values, &rounds};
  OK(cudaLaunchCooperativeKernel((void *)mirror, blocks, threads, arguments));

  cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  cudaLaunchConfig_t config = {dim3(blocks), dim3(threads), 0, 0, &attribute, 1};
  OK(cudaLaunchKernelEx(&config, mirror, values, 2));
  OK(cudaLaunchKernelEx(&config, mirror_by_handle, values, 4));

  std::vector<int> expected(size);
  for (int round = 0; round < 11; round++) {
    expected = {expected.rbegin(), expected.rend()};
    for (int rank = 0; rank < size; rank++) expected[rank] += rank;
  }
  CHECK(download(values, size) == expected);
  FAILS(cudaLaunchCooperativeKernel((void *)mirror, blocks + 1, threads, arguments), cudaErrorCooperativeLaunchTooLarge);
}

CASE(only_a_cooperative_grid_is_valid) {
  int *is_valid = zeroed<int>(1);
  void *arguments[] = {&is_valid};
  OK(cudaLaunchCooperativeKernel((void *)ask_validity, 1, 1, arguments));
  EQUAL(download(is_valid, 1)[0], 1);
  ask_validity<<<1, 1>>>(is_valid);
  EQUAL(download(is_valid, 1)[0], 0);
}

CASE(each_block_is_a_cluster) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {1, 1, 1};
  cudaLaunchConfig_t config = {dim3(1), dim3(48), 0, 0, &attribute, 1};
  int size, clusters;
  OK(cudaOccupancyMaxPotentialClusterSize(&size, mirror, &config));
  OK(cudaOccupancyMaxActiveClusters(&clusters, mirror, &config));
  EQUAL(size, 1);
  EQUAL(clusters, resident_blocks(48));
  FAILS(cudaOccupancyMaxActiveClusters(&clusters, mirror, nullptr), cudaErrorInvalidValue);
}
