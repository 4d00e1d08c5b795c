// Needs no header of the toolkit, so that NVRTC and clang take it as it is.
#ifdef __clang__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __shfl_down_sync(mask, value, distance) __nvvm_shfl_sync_down_i32(mask, value, distance, 31)
#define atomicAdd __nvvm_atom_add_gen_i
extern "C" __device__ int printf(const char*, ...);
#endif
#define CALLED __device__ __attribute__((noinline))

template <int Width> __device__ int warp_sum(int value) {
    for (int distance = Width / 2; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);
    return value;
}

extern "C" __global__ void sum(const short* values, int count, int* total) {
    __shared__ int of_warps[32];
    int own = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) own += values[i];
    own = warp_sum<32>(own);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    own = warp_sum<32>(threadIdx.x < blockDim.x / 32 ? of_warps[threadIdx.x] : 0);
    if (threadIdx.x == 0) atomicAdd(total, own);
}

struct Line {
    double slope;
    float offset;
    signed char steps[4];
};

CALLED Line shifted(Line line, unsigned by) {
    line.offset += line.steps[by % 4];
    return line;
}

CALLED unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

struct Rule {
    __device__ virtual long long apply(long long value) const { return value / -3; }
};

struct Square : Rule {
    __device__ long long apply(long long value) const override { return value * value; }
};

__constant__ unsigned char primes[5] = {2, 3, 5, 7, 251};

extern "C" __global__ void language(Line line, double* out) {
    unsigned t = threadIdx.x;
    Rule plain;
    Square square;
    const Rule* rules[] = {&plain, &square};
    switch (t % 5) {
    case 0: out[t] = line.slope * t + shifted(line, t).offset; break;
    case 1: out[t] = fibonacci(t % 11); break;
    case 2: out[t] = rules[t & 1]->apply(t * 100000ll); break;
    case 3: out[t] = primes[t / 5 % 5]; break;
    default: out[t] = (unsigned long long)((unsigned __int128)(~0ull / t) * (t * t + 1) >> 64);
    }
}

extern "C" __global__ void greet(int number) {
    if (threadIdx.x == 3) printf("%s %d %.2f %lld\n", "thread", threadIdx.x, number / 4.0f, -1ll << 40);
}
