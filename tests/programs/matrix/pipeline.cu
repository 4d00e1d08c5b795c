// Asynchronous copies with cuda::pipeline and cuda::barrier. Each kernel sums batches, mirrored within the block.
#include "check.h"
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
using barrier = cuda::barrier<cuda::thread_scope_block>;

constexpr int THREADS = 96, BATCHES = 5, STAGES = 2;
#define BATCH_BYTES cuda::aligned_size_t<16>(THREADS * sizeof(int))

__device__ int weighed(const int *batch, int number) { return (number + 1) * batch[THREADS - 1 - threadIdx.x]; }

__global__ void with_own_pipeline(const int *in, int *out) {
  __shared__ int staged[STAGES][THREADS];
  auto pipeline = cuda::make_pipeline();
  int sum = 0;
  for (int done = 0, fetched = 0; done < BATCHES; done++) {
    for (; fetched < min(BATCHES, done + STAGES); fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(&staged[fetched % STAGES][threadIdx.x], in + fetched * THREADS + threadIdx.x, sizeof(int),
                         pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    __syncthreads();
    sum += weighed(staged[done % STAGES], done);
    __syncthreads();
    pipeline.consumer_release();
  }
  out[threadIdx.x] = sum;
}

// One more warp only fetches.
__global__ void with_a_producer(const int *in, int *out) {
  __shared__ alignas(16) int staged[STAGES][THREADS];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, STAGES> state;
  auto block = cg::this_thread_block();
  auto warp = cg::tiled_partition<32>(block);
  bool produces = threadIdx.x >= THREADS;
  auto pipeline =
      cuda::make_pipeline(block, &state, produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
  int sum = 0;
  for (int batch = 0; batch < BATCHES; batch++) {
    if (produces) {
      pipeline.producer_acquire();
      cuda::memcpy_async(warp, staged[batch % STAGES], in + batch * THREADS, BATCH_BYTES, pipeline);
      pipeline.producer_commit();
    } else {
      pipeline.consumer_wait();
      sum += weighed(staged[batch % STAGES], batch);
      pipeline.consumer_release();
    }
  }
  if (!produces) out[threadIdx.x] = sum;
}

__global__ void with_a_barrier(const int *in, int *out) {
  __shared__ alignas(16) int staged[THREADS];
  __shared__ barrier ready;
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&ready, THREADS);
  block.sync();
  int sum = 0;
  for (int batch = 0; batch < BATCHES; batch++) {
    cuda::memcpy_async(block, staged, in + batch * THREADS, BATCH_BYTES, ready);
    ready.arrive_and_wait();
    int term = weighed(staged, batch);
    barrier::arrival_token token = ready.arrive();
    sum += term;
    ready.wait(std::move(token));
  }
  out[threadIdx.x] = sum;
}

__global__ void with_a_group(const int *in, int *out) {
  __shared__ alignas(16) int staged[THREADS];
  auto block = cg::this_thread_block();
  int sum = 0;
  for (int batch = 0; batch < BATCHES; batch++) {
    cg::memcpy_async(block, staged, in + batch * THREADS, BATCH_BYTES);
    cg::wait(block);
    sum += weighed(staged, batch);
    block.sync();
  }
  out[threadIdx.x] = sum;
}

void check(const char *name, void (*kernel)(const int *, int *), int threads) {
  auto in = small_numbers<int>(BATCHES * THREADS);
  std::vector<double> wanted(THREADS);
  for (int i = 0; i < BATCHES * THREADS; i++) wanted[THREADS - 1 - i % THREADS] += (i / THREADS + 1) * in[i];
  int *out = upload(std::vector<int>(THREADS));
  kernel<<<1, threads>>>(upload(in), out);
  compare(name, out, wanted);
}

int main() {
  check("own pipeline", with_own_pipeline, THREADS);
  check("producer", with_a_producer, THREADS + 32);
  check("barrier", with_a_barrier, THREADS);
  check("group", with_a_group, THREADS);
}
