// Counts the calls that our libraries make to the C library's allocator while kernels are launched and awaited.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <initializer_list>

static std::atomic<bool> counting;
static std::atomic<int> allocations;

static void note(void *caller) {
  Dl_info info;
  if (counting && dladdr(caller, &info))
    for (const char *ours : {"/libcuda.so", "/libcudart.so", "/libze_cpu.so"})
      allocations += strstr(info.dli_fname, ours) != nullptr;
}

#ifndef __CUDA_ARCH__
extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), *__libc_memalign(size_t, size_t);

#define NOTED(call) (note(__builtin_return_address(0)), call)
void *counted_malloc(size_t) asm("malloc"), *counted_calloc(size_t, size_t) asm("calloc");
void *counted_realloc(void *, size_t) asm("realloc");
int counted_memalign(void **, size_t, size_t) asm("posix_memalign");

void *counted_malloc(size_t size) { return NOTED(__libc_malloc(size)); }
void *counted_calloc(size_t count, size_t size) { return NOTED(__libc_calloc(count, size)); }
void *counted_realloc(void *old, size_t size) { return NOTED(__libc_realloc(old, size)); }
int counted_memalign(void **out, size_t align, size_t size) { return !(*out = NOTED(__libc_memalign(align, size))); }
}
#endif

template <int N> struct Numbers { long long values[N]; };

__device__ unsigned long long total;

__global__ void add(int count) { atomicAdd(&total, 1ull * count * gridDim.x); }

// Too many arguments for a small inline buffer.
__global__ void add_all(Numbers<24> numbers) {
  for (long long value : numbers.values) atomicAdd(&total, 1ull * value);
}

// It reads its parameters from memory.
__global__ void add_one(const __grid_constant__ Numbers<256> numbers) { atomicAdd(&total, 1ull * numbers.values[threadIdx.x]); }

template <class Work> static int count_allocations(Work work) {
  allocations = 0;
  counting = true;
  work();
  counting = false;
  return allocations;
}

int main() {
  cudaStream_t stream;
  cudaFree(nullptr);
  printf("a new stream allocates: %s\n", count_allocations([&] { cudaStreamCreate(&stream); }) ? "yes" : "no");

  auto launch = [&] {
    for (cudaStream_t on : {stream, cudaStreamLegacy, cudaStreamPerThread})
      for (int i = 0; i < 40; i++) {
        add<<<1 + i / 20, 1, 0, on>>>(1);
        add_all<<<2, 1, 0, on>>>({{1}});
        add_one<<<2, 1, 0, on>>>({{1}});
        if (i % 10 == 9) cudaStreamSynchronize(on);
      }
    add<<<1, 1>>>(1);
    add<<<1, 1, 0, stream>>>(1);
    cudaDeviceSynchronize();
  };
  // Queues and pools grow until they are as deep as they need to be, which depends on how threads are scheduled.
  int rounds = 0, count;
  do count = count_allocations(launch);
  while (++rounds < 200 && count > 0);

  unsigned long long sum = 0;
  cudaMemcpyFromSymbol(&sum, total, sizeof sum);
  printf("warm launches allocate: %d\nsum of a round: %llu\n", count, sum / rounds);
}
