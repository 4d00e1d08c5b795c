// malloc, free, new and delete in kernels.
#include "../runtime/cases.h"
#include <algorithm>

__device__ int rank() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void allocate(char **blocks, size_t size, size_t align) {
  blocks[rank()] = (char *)(align ? __nv_aligned_device_malloc(size, align) : malloc(size));
}

__global__ void release(char **blocks) { free(blocks[rank()]); }

// The blocks that so many threads get, in ascending order.
static std::vector<char *> allocated(char **blocks, int grid, int threads, size_t size, size_t align = 0) {
  allocate<<<grid, threads>>>(blocks, size, align);
  auto found = download(blocks, grid * threads);
  found.erase(std::remove(found.begin(), found.end(), nullptr), found.end());
  std::sort(found.begin(), found.end());
  for (size_t index = 0; index < found.size(); index++) {
    EQUAL(size_t(found[index]) % (align ? align : 16), 0);
    CHECK(index == 0 || found[index - 1] + size <= found[index]);
  }
  return found;
}

CASE(the_heap_runs_out_and_is_whole_again) {
  size_t size;
  OK(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize));
  EQUAL(size, 8 << 20);
  FAILS(cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t(1) << 50), cudaErrorMemoryAllocation);
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, size = 1 << 20));
  char **blocks = zeroed<char *>(40 * 64);
  for (size_t each : {512, 96 << 10, 3000, 1 << 20}) {
    // Threads that race can leave gaps.
    size_t count = allocated(blocks, 40, 64, each).size();
    CHECK(count <= size / each && count >= size / each * 3 / 4 && count > 0);
    release<<<40, 64>>>(blocks);
    EQUAL(allocated(blocks, 1, 64, size).size(), 1);
    release<<<1, 64>>>(blocks);
  }
  for (size_t too_much : {size + 1, ~size_t(0)}) EQUAL(allocated(blocks, 1, 64, too_much).size(), 0);
  EQUAL(allocated(blocks, 1, 64, 100, 4096).size(), 64);
  EQUAL(allocated(blocks, 1, 64, 100, 48).size(), 0);
  FAILS(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 2 << 20), cudaErrorInvalidValue);
}

// Each thread keeps a few blocks of changing sizes, and finds each as it left it.
__global__ void churn(int *faults) {
  unsigned random = rank() * 2654435761u + 1, *blocks[4] = {}, sizes[4] = {};
  for (int round = 0; round < 104; round++) {
    unsigned *&block = blocks[round % 4], &size = sizes[round % 4];
    for (unsigned index = 0; index < size; index++) {
      if (block[index] != rank() + index) atomicAdd(faults, 1);
    }
    free(block);
    random = random * 1664525 + 1013904223;
    size = round >= 100 ? 0 : 1 + (random >> 8) % (random >> 28 ? 40 : 1500);
    block = size ? (unsigned *)malloc(size * sizeof(unsigned)) : nullptr;
    if (size && !block) atomicAdd(faults, 1), size = 0;
    for (unsigned index = 0; index < size; index++) block[index] = rank() + index;
  }
}

CASE(blocks_are_reused_and_never_shared) {
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 4 << 20));
  int *faults = zeroed<int>(1);
  churn<<<16, 64>>>(faults);
  EQUAL(download(faults, 1)[0], 0);
  EQUAL(allocated(zeroed<char *>(64), 1, 64, 4 << 20).size(), 1);
}

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int area() const = 0;
};

struct Square : Shape {
  int side;
  __device__ Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};

struct Strip : Shape {
  int *cells, count;
  __device__ Strip(int count) : cells(new int[count]), count(count) { cells[count - 1] = -count; }
  __device__ ~Strip() { delete[] cells; }
  __device__ int area() const override { return cells[count - 1]; }
};

__global__ void build(Shape **shapes) { shapes[rank()] = rank() % 2 ? (Shape *)new Strip(rank()) : new Square(rank()); }

__global__ void measure(Shape **shapes, int *areas) {
  areas[rank()] = shapes[rank()]->area();
  delete shapes[rank()];
}

CASE(objects_outlive_their_kernel) {
  Shape **shapes = zeroed<Shape *>(100);
  int *areas = zeroed<int>(100);
  build<<<2, 50>>>(shapes);
  measure<<<2, 50>>>(shapes, areas);
  auto found = download(areas, 100);
  for (int index = 0; index < 100; index++) EQUAL(found[index], index % 2 ? -index : index * index);
  EQUAL(allocated(zeroed<char *>(64), 1, 64, 8 << 20).size(), 1);
}
