// Functions that came after CUDA 12.4.
#include "../runtime/cases.h"
#include <cstring>
#include <cuda.h>
#include <future>
#include <unistd.h>

static const char ptx[] = R"(.version 8.0
.target sm_80
.address_size 64
.global .u32 total = 40;
.global .attribute(.managed) .u32 shared_total = 9;
.visible .entry add(.param .u32 amount) {
  .reg .u32 %r;
  ld.param.u32 %r, [amount];
  red.global.add.u32 [total], %r;
  ret;
})";

CASE(libraries) {
  char path[] = "/tmp/library-XXXXXX";
  EQUAL(write(mkstemp(path), ptx, strlen(ptx)), strlen(ptx));
  cudaLibrary_t from_memory, from_file;
  OK(cudaLibraryLoadData(&from_memory, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryLoadFromFile(&from_file, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(unlink(path));
  FAILS(cudaLibraryLoadFromFile(&from_file, path, nullptr, nullptr, 0, nullptr, nullptr, 0), cudaErrorFileNotFound);

  cudaKernel_t kernel, listed;
  int amount = 2, *total;
  void *arguments[] = {&amount}, *function;
  for (auto library : {from_memory, from_file}) {
    unsigned count;
    size_t size;
    const char *name;
    OK(cudaLibraryGetKernel(&kernel, library, "add"));
    OK(cudaLibraryGetKernelCount(&count, library));
    OK(cudaLibraryEnumerateKernels(&listed, 1, library));
    OK(cudaFuncGetName(&name, (const void *)kernel));
    CHECK(count == 1 && listed == kernel && name == std::string("add"));
    OK(cudaLaunchKernel((const void *)kernel, 1, 1, arguments, 0, nullptr));
    OK(cudaLibraryGetGlobal((void **)&total, &size, library, "total"));
    CHECK(size == sizeof *total && download(total, 1)[0] == 42);
  }
  OK(cudaLibraryGetManaged((void **)&total, nullptr, from_file, "shared_total"));
  EQUAL(*total, 9);
  cudaFuncAttributes attributes;
  OK(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 100, 0));
  OK(cudaFuncGetAttributes(&attributes, (const void *)kernel));
  EQUAL(attributes.maxDynamicSharedSizeBytes, 100);
  FAILS(cudaLibraryGetKernel(&listed, from_file, "absent"), cudaErrorSymbolNotFound);
  FAILS(cudaLibraryGetUnifiedFunction(&function, from_file, "add"), cudaErrorSymbolNotFound);
  OK(cudaLibraryUnload(from_file));
  FAILS(cudaLaunchKernel((const void *)kernel, 1, 1, arguments, 0, nullptr), cudaErrorInvalidDeviceFunction);
}

CASE(execution_contexts) {
  cudaExecutionContext_t context;
  cudaStream_t first, second;
  int device = -1, stream_device = -1;
  unsigned long long id, driver_id;
  CUcontext current;
  OK(cudaDeviceGetExecutionCtx(&context, 0));
  OK(cudaExecutionCtxStreamCreate(&first, context, cudaStreamNonBlocking, 0));
  OK(cudaExecutionCtxStreamCreate(&second, context, cudaStreamNonBlocking, 0));
  OK(cudaExecutionCtxGetDevice(&device, context));
  OK(cudaExecutionCtxGetId(context, &id));
  OK(cuCtxGetCurrent(&current));
  OK(cudaStreamGetDevice(first, &stream_device));
  OK(cuCtxGetId(nullptr, &driver_id));
  CHECK(!current && device == 0 && stream_device == 0 && id == driver_id);

  static std::promise<void> gate;
  static int steps = 0;
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaLaunchHostFunc_v2(first, [](void *) { gate.get_future().wait(), steps += 1; }, nullptr, cudaHostTaskBlocking));
  OK(cudaExecutionCtxRecordEvent(context, event));
  OK(cudaExecutionCtxWaitEvent(context, event));
  EQUAL(cudaStreamQuery(second), cudaErrorNotReady);
  OK(cudaLaunchHostFunc_v2(second, [](void *) { steps *= 10; }, nullptr, cudaHostTaskSpinWait));
  gate.set_value();
  OK(cudaExecutionCtxSynchronize(context));
  EQUAL(steps, 10);
  FAILS(cudaExecutionCtxSynchronize(nullptr), cudaErrorInvalidValue);
}

CASE(the_error_log) {
  std::string heard;
  cudaLogIterator start, again;
  cudaLogsCallbackHandle handle;
  auto hear = [](void *heard, cudaLogLevel, char *line, size_t length) { ((std::string *)heard)->append(line, length); };
  OK(cudaLogsCurrent(&start, 0));
  OK(cudaLogsRegisterCallback(hear, &heard, &handle));
  FAILS(cudaEventQuery(nullptr), cudaErrorInvalidResourceHandle);
  OK(cudaLogsUnregisterCallback(handle));
  char text[200], written[200] = "", path[] = "/tmp/log-XXXXXX";
  size_t size = sizeof text;
  int file = mkstemp(path);
  OK(cudaLogsDumpToFile(&(again = start), path, 0));
  OK(unlink(path));
  OK(cudaLogsDumpToMemory(&start, text, &size, 0));
  EQUAL(read(file, written, sizeof written), size);
  CHECK(strstr(text, "no live event") && heard == text && heard == written && again == start);
}

CASE(atomics_with_the_host) {
  const cudaAtomicOperation operations[] = {cudaAtomicOperationIntegerAdd, cudaAtomicOperation(99)};
  unsigned capabilities[] = {1, 1};
  int native;
  OK(cudaDeviceGetAttribute(&native, cudaDevAttrHostNativeAtomicSupported, 0));
  OK(cudaDeviceGetHostAtomicCapabilities(capabilities, operations, 1, 0));
  CHECK(bool(capabilities[0]) == bool(native) && capabilities[1] == 1);
  FAILS(cudaDeviceGetHostAtomicCapabilities(capabilities, operations, 2, 0), cudaErrorInvalidValue);
  FAILS(cudaDeviceGetHostAtomicCapabilities(capabilities, operations, 0, 0), cudaErrorInvalidValue);
}

CASE(batches_in_three_dimensions) {
  cudaStream_t stream;
  cudaArray_t array;
  auto format = cudaCreateChannelDesc<short>();
  OK(cudaStreamCreate(&stream));
  OK(cudaMalloc3DArray(&array, &format, make_cudaExtent(4, 3, 2)));
  std::vector<short> source(24), part(12, -1);
  for (short index = 0; index < 24; index++) source[index] = index;
  char *bytes = zeroed<char>(4), letters[] = "abcdef";

  auto pointer = [](void *start, size_t row, size_t layer) {
    cudaMemcpy3DOperand operand = {cudaMemcpyOperandTypePointer};
    operand.op.ptr = {start, row, layer};
    return operand;
  };
  auto within = [&](cudaOffset3D offset) {
    cudaMemcpy3DOperand operand = {cudaMemcpyOperandTypeArray};
    operand.op.array = {array, offset};
    return operand;
  };
  const auto order = cudaMemcpySrcAccessOrderStream;
  cudaMemcpy3DBatchOp in[] = {{pointer(source.data(), 0, 0), within({}), {4, 3, 2}, order},
                              {pointer(letters, 3, 0), pointer(bytes, 0, 0), {2, 2, 1}, order}};
  cudaMemcpy3DBatchOp out = {within({1, 2, 0}), pointer(part.data(), 3, 2), {2, 1, 2}, order};
  OK(cudaMemcpy3DBatchAsync(2, in, 0, stream));
  OK(cudaMemcpy3DWithAttributesAsync(&out, 0, stream));
  OK(cudaStreamSynchronize(stream));
  CHECK((part == std::vector<short>{9, 10, -1, -1, -1, -1, 21, 22, -1, -1, -1, -1}));
  CHECK((download(bytes, 4) == std::vector<char>{'a', 'b', 'd', 'e'}));

  FAILS(cudaMemcpy3DBatchAsync(2, in, 0, nullptr), cudaErrorInvalidValue);
  out.dst.op.ptr.rowLength = 1;
  FAILS(cudaMemcpy3DWithAttributesAsync(&out, 0, stream), cudaErrorInvalidValue);
}
