// Matrix products with nvcuda::wmma.
#include "check.h"
#include <cuda_bf16.h>
#include <mma.h>

using namespace nvcuda::wmma;

constexpr int ROWS = 32, COLUMNS = 64, DEPTH = 48;

// c = 2ab - c, with a warp for each tile. A goes by rows through shared memory, and B is stored by columns.
template <int M, int N, int K, class Stored, class Factor, class Sum>
__global__ void multiply(const Stored *a, const Stored *b, Sum *c) {
  __shared__ alignas(32) Stored staged[M * DEPTH];
  int row = blockIdx.x * M, column = threadIdx.y * N;
  for (int i = threadIdx.y * 32 + threadIdx.x; i < M * DEPTH; i += blockDim.y * 32) staged[i] = a[row * DEPTH + i];
  __syncthreads();

  fragment<matrix_a, M, N, K, Factor, row_major> left;
  fragment<matrix_b, M, N, K, Factor, col_major> right;
  fragment<accumulator, M, N, K, Sum> sum, old;
  fill_fragment(sum, Sum(0.0f));
  for (int k = 0; k < DEPTH; k += K) {
    load_matrix_sync(left, staged + k, DEPTH);
    load_matrix_sync(right, b + column * DEPTH + k, DEPTH);
    for (int i = 0; i < left.num_elements; i++) left.x[i] = left.x[i] + left.x[i];
    mma_sync(sum, left, right, sum);
  }
  Sum *tile = c + row * COLUMNS + column;
  load_matrix_sync(old, tile, COLUMNS, mem_row_major);
  for (int i = 0; i < sum.num_elements; i++) sum.x[i] -= old.x[i];
  store_matrix_sync(tile, sum, COLUMNS, mem_row_major);
}

template <int M, int N, int K, class Stored, class Sum, class Factor = Stored> void check(const char *name) {
  auto a = small_numbers<Stored>(ROWS * DEPTH), b = small_numbers<Stored>(COLUMNS * DEPTH);
  auto c = small_numbers<Sum>(ROWS * COLUMNS);
  std::vector<double> wanted(c.size());
  for (int i = 0; i < ROWS * COLUMNS; i++) {
    wanted[i] = -double(c[i]);
    for (int k = 0; k < DEPTH; k++)
      wanted[i] += 2 * double(a[i / COLUMNS * DEPTH + k]) * double(b[i % COLUMNS * DEPTH + k]);
  }
  Sum *result = upload(c);
  multiply<M, N, K, Stored, Factor, Sum><<<ROWS / M, dim3(32, COLUMNS / N)>>>(upload(a), upload(b), result);
  compare(name, result, wanted);
}

// Attention kernels mask an accumulator in place, knowing where its elements are.
__global__ void number_elements(float *out) {
  fragment<accumulator, 16, 16, 16, float> tile;
  for (int i = 0; i < tile.num_elements; i++) {
    int row = threadIdx.x / 4 + i / 2 % 2 * 8, column = threadIdx.x % 4 * 2 + i % 2 + i / 4 * 8;
    tile.x[i] = row * 16 + column;
  }
  store_matrix_sync(out, tile, 16, mem_row_major);
}

int main() {
  check<16, 16, 16, half, float>("half");
  check<32, 8, 16, half, half>("half sums");
  check<8, 32, 16, __nv_bfloat16, float>("bfloat16");
  check<16, 16, 8, float, float, precision::tf32>("tf32");
  check<8, 8, 4, double, double>("double");
  check<16, 16, 16, signed char, int>("char");

  std::vector<double> numbers;
  for (int i = 0; i < 256; i++) numbers.push_back(i);
  float *out = upload(std::vector<float>(numbers.size()));
  number_elements<<<1, 32>>>(out);
  compare("layout", out, numbers);
}
