// Draws the Mandelbrot set on the device, and checks every point against the host.
// The arithmetic is fixed-point, so the two must agree exactly.

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                   \
  if (cudaError_t error = (call)) {                                   \
    std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
    std::exit(EXIT_FAILURE);                                          \
  }

constexpr int COLUMNS = 78, ROWS = 29;
constexpr int CELL_WIDTH = 8, CELL_HEIGHT = 16, CELL_POINTS = CELL_WIDTH * CELL_HEIGHT;
constexpr int WIDTH = COLUMNS * CELL_WIDTH, HEIGHT = ROWS * CELL_HEIGHT;
constexpr int MAX_STEPS = 128;

__host__ __device__ int steps_to_escape(int column, int row) {
  constexpr int FRACTION = 24;
  constexpr long long ONE = 1 << FRACTION, PITCH = 3 * ONE / WIDTH;
  long long real = (column - WIDTH * 3 / 4) * PITCH, imaginary = (row - HEIGHT / 2) * PITCH;
  long long x = 0, y = 0;
  int steps = 0;
  for (; steps < MAX_STEPS && x * x + y * y <= 4 * ONE * ONE; steps++) {
    long long next_x = ((x * x - y * y) >> FRACTION) + real;
    y = ((2 * x * y) >> FRACTION) + imaginary;
    x = next_x;
  }
  return steps;
}

// One block makes one character: each thread takes a point, and the block adds up their steps.
__global__ void draw(int *points, int *cells) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  int steps = steps_to_escape(column, row);
  points[row * WIDTH + column] = steps;

  __shared__ int warp_sums[CELL_POINTS / 32];
  int thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (int distance = 16; distance > 0; distance /= 2) steps += __shfl_down_sync(~0u, steps, distance);
  if (thread % 32 == 0) warp_sums[thread / 32] = steps;
  __syncthreads();
  if (thread == 0) {
    int sum = 0;
    for (int warp_sum : warp_sums) sum += warp_sum;
    cells[blockIdx.y * COLUMNS + blockIdx.x] = sum;
  }
}

char shade(int mean_steps) {
  const int limits[] = {5, 7, 10, 16, 28, 50, 85, MAX_STEPS};
  int level = 0;
  for (int limit : limits) level += mean_steps >= limit;
  return " .:-=+*#@"[level];
}

int main() {
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));

  std::vector<int> points(WIDTH * HEIGHT), cells(COLUMNS * ROWS);
  int *device_points, *device_cells;
  CHECK(cudaMalloc(&device_points, points.size() * sizeof(int)));
  CHECK(cudaMalloc(&device_cells, cells.size() * sizeof(int)));
  draw<<<dim3(COLUMNS, ROWS), dim3(CELL_WIDTH, CELL_HEIGHT)>>>(device_points, device_cells);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(points.data(), device_points, points.size() * sizeof(int), cudaMemcpyDeviceToHost));
  CHECK(cudaMemcpy(cells.data(), device_cells, cells.size() * sizeof(int), cudaMemcpyDeviceToHost));
  CHECK(cudaFree(device_points));
  CHECK(cudaFree(device_cells));

  for (int row = 0; row < ROWS; row++) {
    for (int column = 0; column < COLUMNS; column++) std::putchar(shade(cells[row * COLUMNS + column] / CELL_POINTS));
    std::putchar('\n');
  }

  std::vector<int> right_points(points.size()), right_cells(cells.size());
  for (int row = 0; row < HEIGHT; row++) {
    for (int column = 0; column < WIDTH; column++) {
      int steps = right_points[row * WIDTH + column] = steps_to_escape(column, row);
      right_cells[row / CELL_HEIGHT * COLUMNS + column / CELL_WIDTH] += steps;
    }
  }
  bool right = points == right_points && cells == right_cells;
  std::printf("\n%d CUDA threads drew this on %s.\n%s\n", WIDTH * HEIGHT, device.name,
              right ? "Every point agrees with the host." : "WRONG: the host computes another picture.");
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
