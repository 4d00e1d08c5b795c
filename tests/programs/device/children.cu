// Kernels that launch kernels.
#include "../runtime/cases.h"

using Ints = std::vector<int>;

// Adds to a list that starts with its length.
__global__ void note(int *list, int value) { list[atomicAdd(list, 1) + 1] = value; }

static Ints noted(int *list) { return download(list + 1, download(list, 1)[0]); }

struct Mixed {
  char small;
  double wide;
  short many[700];
};

__global__ void spread(int *out, char first, Mixed mixed) {
  extern __shared__ int shared[];
  int thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
  shared[thread] = thread + first + mixed.small + mixed.wide + mixed.many[699];
  __syncthreads();
  out[blockIdx.y * threads + thread] += shared[threads - 1 - thread];
}

__global__ void fan_out(int *out) {
  int own = blockIdx.x * blockDim.x + threadIdx.x;
  for (int index = 0; index < 12; index++) out[own * 12 + index] = 10000 * own;
  Mixed mixed = {2, 30};
  mixed.many[699] = 400;
  spread<<<dim3(1, 2), dim3(3, 2), 6 * sizeof(int)>>>(out + own * 12, 1, mixed);
}

CASE(every_thread_launches_a_child) {
  int *out = zeroed<int>(80 * 12);
  fan_out<<<2, 40>>>(out);
  auto found = download(out, 80 * 12);
  for (int index = 0; index < 80 * 12; index++) EQUAL(found[index], index / 12 * 10000 + 433 + 5 - index % 6);
}

__global__ void middle(int *list) {
  note<<<1, 1, 0, cudaStreamTailLaunch>>>(list, 3);
  note<<<1, 1>>>(list, 2);
}

__global__ void arrange(int *list, int *unordered) {
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  note<<<1, 1, 0, cudaStreamTailLaunch>>>(list, 5);
  note<<<1, 1, 0, first>>>(list, 1);
  middle<<<1, 1, 0, first>>>(list);
  cudaEventRecord(event, first);
  cudaStreamWaitEvent(second, event);
  note<<<1, 1, 0, second>>>(list, 4);
  note<<<1, 1, 0, cudaStreamFireAndForget>>>(unordered, 9);
  cudaEventDestroy(event);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
  note<<<1, 1, 0, cudaStreamTailLaunch>>>(list, 6 + cudaGetLastError());
}

CASE(streams_and_events_order_children) {
  cudaStream_t streams[2];
  int *lists[2], *unordered = zeroed<int>(8);
  for (int *&list : lists) list = zeroed<int>(16);
  for (int index : {0, 1}) {
    OK(cudaStreamCreate(&streams[index]));
    arrange<<<1, 1, 0, streams[index]>>>(lists[index], unordered);
    note<<<1, 1, 0, streams[index]>>>(lists[index], 7);
  }
  for (int *list : lists) CHECK(noted(list) == Ints({1, 2, 3, 4, 5, 6, 7}));
  CHECK(noted(unordered) == Ints({9, 9}));
}

// Counts its levels, and keeps the error that ended them.
__global__ void descend(int *result, int levels, cudaStream_t stream) {
  if (++result[0] == levels) return;
  descend<<<1, 1, 0, stream>>>(result, levels, stream);
  if (cudaPeekAtLastError()) result[1] = cudaGetLastError();
}

__global__ void flood(int *result, int launches) {
  while (launches--) {
    note<<<1, 1>>>(result + 1, 0);
    if (cudaPeekAtLastError()) result[0] = cudaGetLastError();
  }
}

static Ints descended(int levels, cudaStream_t stream) {
  int *result = zeroed<int>(2);
  descend<<<1, 1>>>(result, levels, stream);
  return download(result, 2);
}

static Ints flooded(int launches) {
  int *result = zeroed<int>(2 + launches);
  flood<<<1, 1>>>(result, launches);
  return download(result, 2);
}

CASE(pending_launches_have_a_limit) {
  CHECK(flooded(3000) == Ints({cudaSuccess, 3000}));
  OK(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 40));
  CHECK(flooded(50) == Ints({cudaErrorLaunchPendingCountExceeded, 40}));
  CHECK(descended(100, 0) == Ints({41, cudaErrorLaunchPendingCountExceeded}));
  CHECK(descended(100, cudaStream_t(3)) == Ints({100, cudaSuccess}));
  FAILS(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, size_t(1) << 50), cudaErrorMemoryAllocation);
}

__global__ void hoard(int *result) {
  while (cudaGetParameterBuffer(8, 30000)) result[1]++;
  result[0] = cudaGetLastError();
}

CASE(parameter_buffers_run_out) {
  int *result = zeroed<int>(2);
  hoard<<<1, 1>>>(result);
  EQUAL(download(result, 2)[0], cudaErrorLaunchPendingCountExceeded);
  CHECK(download(result, 2)[1] * 30000 >= 2048 * 4096);
}

__global__ void launch_by_hand(int *list) {
  struct Parameters {
    int *list, value;
  } *buffers[2];
  for (int index : {0, 1}) {
    buffers[index] = (Parameters *)cudaGetParameterBuffer(alignof(Parameters), sizeof(Parameters));
    *buffers[index] = {list, index + int(size_t(buffers[index]) % 64)};
  }
  cudaLaunchDevice((void *)note, buffers[1], 1, 1, 0, 0);
  cudaLaunchDevice((void *)note, buffers[0], 1, 2, 0, 0);
  note<<<1, 1>>>(list, cudaLaunchDevice((void *)note, list, 1, 1, 0, 0) == cudaErrorInvalidValue ? 7 : 8);
}

CASE(launches_go_in_their_own_order_not_that_of_their_buffers) {
  int *list = zeroed<int>(8);
  launch_by_hand<<<1, 1>>>(list);
  CHECK(noted(list) == Ints({1, 0, 0, 7}));
}

// The memory is two slices of four rows of four bytes, twice.
__global__ void move(char *memory) {
  char *second = memory + 32, *own;
  cudaMalloc(&own, 4);
  cudaMemsetAsync(own, 0x101, 4);
  cudaMemset3DAsync({memory, 4, 4, 4}, 2, {3, 2, 2});
  cudaMemset2DAsync(memory + 1, 4, 3, 1, 3);
  cudaMemcpyAsync(memory + 12, own, 3, cudaMemcpyDeviceToDevice);
  cudaMemcpy3DParms box = {};
  box.srcPtr = {memory, 4, 4, 4}, box.dstPtr = {second, 4, 4, 4}, box.dstPos = {2, 1, 0};
  box.extent = {2, 2, 2}, box.kind = cudaMemcpyDeviceToDevice;
  cudaMemcpy2DAsync(second, 4, second + 7, 4, 1, 2, cudaMemcpyDeviceToDevice, cudaStreamTailLaunch);
  cudaMemcpy3DAsync(&box);
}

CASE(kernels_copy_and_fill) {
  char *memory = zeroed<char>(64);
  move<<<1, 1>>>(memory);
  std::string digits;
  for (char byte : download(memory, 64)) digits += '0' + byte;
  CHECK(digits == "2320" "2320" "0300" "1110"  "2220" "2220" "0000" "0000"
                  "3000" "3023" "0023" "0000"  "0000" "0022" "0022" "0000");
}

__global__ __launch_bounds__(64) void narrow() {}

__global__ void misuse(int *errors, void (*not_a_kernel)()) {
  if (threadIdx.x == 1) {
    errors[0] = cudaGetLastError();
    return;
  }
  int count = 1;
  auto keep = [&] { errors[count++] = cudaGetLastError(); };
  void *memory;
  cudaStream_t stream;
  cudaEvent_t event;
  narrow<<<0, 1>>>(), keep();
  narrow<<<1, 4096>>>(), keep();
  narrow<<<1, 1, 1 << 20>>>(), keep();
  narrow<<<1, 1, 0, cudaStream_t(errors)>>>(), keep();
  not_a_kernel<<<1, 1>>>(), keep();
  cudaMalloc(&memory, size_t(1) << 40), keep();
  cudaFree(errors), keep();
  cudaMemcpyAsync(errors, errors, 4, cudaMemcpyDeviceToHost), keep();
  cudaMemcpy2DAsync(errors, 2, errors, 2, 4, 2, cudaMemcpyDeviceToDevice), keep();
  cudaStreamCreateWithFlags(&stream, cudaStreamDefault), keep();
  cudaEventCreateWithFlags(&event, cudaEventDefault), keep();
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaEventRecord(event, cudaStreamTailLaunch), keep();
  cudaDeviceGetAttribute(errors, cudaDevAttrWarpSize, 99), keep();
  narrow<<<1, 65>>>(), narrow<<<1, 64>>>(), errors[count++] = cudaPeekAtLastError(), keep(), keep();
}

CASE(each_thread_has_its_last_error) {
  int *errors = zeroed<int>(17);
  misuse<<<1, 2>>>(errors, (void (*)())12345);
  Ints expected = {cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorInvalidConfiguration, cudaErrorInvalidValue,
                   cudaErrorInvalidResourceHandle, cudaErrorInvalidDeviceFunction, cudaErrorMemoryAllocation,
                   cudaErrorInvalidValue, cudaErrorInvalidMemcpyDirection, cudaErrorInvalidPitchValue,
                   cudaErrorInvalidValue, cudaErrorInvalidValue, cudaErrorInvalidValue, cudaErrorInvalidDevice,
                   cudaErrorInvalidConfiguration, cudaErrorInvalidConfiguration, cudaSuccess};
  auto found = download(errors, 17);
  for (int index = 0; index < 17; index++) EQUAL(found[index] + 1000 * index, expected[index] + 1000 * index);
  OK(cudaGetLastError());
}

struct Answers {
  int device, devices, multiprocessors, version, blocks;
  size_t heap;
  cudaFuncCache cache;
  cudaFuncAttributes attributes;
  char name[40], text[40];
};

__host__ __device__ void ask(Answers *answers) {
  cudaGetDevice(&answers->device);
  cudaGetDeviceCount(&answers->devices);
  cudaDeviceGetAttribute(&answers->multiprocessors, cudaDevAttrMultiProcessorCount, answers->device);
  cudaRuntimeGetVersion(&answers->version);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&answers->blocks, (void *)narrow, 64, 40000);
  cudaDeviceGetLimit(&answers->heap, cudaLimitMallocHeapSize);
  cudaDeviceGetCacheConfig(&answers->cache);
  cudaFuncGetAttributes(&answers->attributes, (void *)narrow);
  const char *name = cudaGetErrorName(cudaErrorInvalidConfiguration), *text = cudaGetErrorString(cudaSuccess);
  for (int index = 0; (answers->name[index] = name[index]); index++) {}
  for (int index = 0; (answers->text[index] = text[index]); index++) {}
}

__global__ void ask_on_device(Answers *answers) { ask(answers); }

CASE(kernels_get_the_answers_of_the_host) {
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 3 << 20));
  OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  OK(cudaFuncSetAttribute(narrow, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
  Answers host = {}, *answers = zeroed<Answers>(1);
  ask(&host);
  ask_on_device<<<1, 1>>>(answers);
  Answers device = download(answers, 1)[0];
  CHECK(device.device == host.device && device.devices == host.devices && device.cache == host.cache);
  CHECK(device.multiprocessors == host.multiprocessors && device.blocks == host.blocks && device.heap == host.heap);
  EQUAL(device.version, CUDART_VERSION);
  CHECK(device.attributes.maxThreadsPerBlock == 64 && device.attributes.maxDynamicSharedSizeBytes == 50000);
  CHECK(device.attributes.ptxVersion == host.attributes.ptxVersion && device.attributes.preferredShmemCarveout == -1);
  CHECK(std::string(device.name) == host.name && std::string(device.text) == host.text);
}

__global__ void greet(int depth) {
  printf("depth %d\n", depth);
  if (depth == 2) __trap();
  greet<<<1, 1>>>(depth + 1);
  greet<<<1, 1, 0, cudaStreamTailLaunch>>>(100);
}

CASE(a_childs_trap_fails_the_context) {
  greet<<<1, 1>>>(0);
  FAILS(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
  void *memory;
  FAILS(cudaMalloc(&memory, 4), cudaErrorLaunchFailure);
  OK(cudaDeviceReset());
  CHECK(descended(3, 0) == Ints({3, cudaSuccess}));
}

__global__ void overrun(int *memory) { cudaMemsetAsync(memory, 0, 1 << 20); }

CASE(a_fill_past_the_end_fails_the_context) {
  overrun<<<1, 1>>>(zeroed<int>(1));
  FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

__global__ void endless() { endless<<<1, 1, 0, cudaStreamTailLaunch>>>(); }

CASE(exit_does_not_wait_for_a_family) {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  endless<<<1, 1, 0, stream>>>();
  CHECK(descended(50, 0) == Ints({50, cudaSuccess}));
  EQUAL(cudaStreamQuery(stream), cudaErrorNotReady);
}
