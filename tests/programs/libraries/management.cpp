#include "../runtime/cases.h"
#include <cstring>
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <sys/wait.h>
#include <unistd.h>

static nvmlDevice_t first_device() {
  nvmlDevice_t device;
  OK(nvmlInit_v2()), OK(nvmlDeviceGetHandleByIndex_v2(0, &device));
  return device;
}

CASE(nvml_agrees_with_cuda) {
  nvmlDevice_t device = first_device(), found;
  cudaDeviceProp cuda;
  OK(cudaGetDeviceProperties(&cuda, 0));
  int number, other;
  unsigned figure;
  OK(cudaDriverGetVersion(&other));
  for (auto get : {nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2}) OK(get(&number)), EQUAL(number, other);
  OK(cudaGetDeviceCount(&other));
  for (auto get : {nvmlDeviceGetCount, nvmlDeviceGetCount_v2}) OK(get(&figure)), EQUAL(figure, other);
  OK(nvmlDeviceGetCudaComputeCapability(device, &number, &other)), EQUAL(number, cuda.major), EQUAL(other, cuda.minor);
  OK(nvmlDeviceGetArchitecture(device, &figure)), EQUAL(figure, NVML_DEVICE_ARCH_AMPERE);
  OK(nvmlDeviceGetIndex(device, &figure)), EQUAL(figure, 0);
  OK(nvmlDeviceGetHandleByIndex(0, &found)), CHECK(found == device);
  OK(nvmlDeviceGetMaxClockInfo(device, NVML_CLOCK_SM, &figure)), EQUAL(figure, cuda.clockRate / 1000);
  EQUAL(nvmlDeviceGetMemoryBusWidth(device, &figure) == NVML_SUCCESS ? figure : 0, cuda.memoryBusWidth);
  nvmlComputeMode_t mode;
  OK(nvmlDeviceGetComputeMode(device, &mode)), EQUAL(mode, cuda.computeMode);

  char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
  OK(nvmlDeviceGetName(device, text, sizeof text)), CHECK(*text && strstr(cuda.name, text));
  OK(nvmlDeviceGetUUID(device, text, sizeof text)), EQUAL(strlen(text), 40);
  EQUAL(strtoul(text + 38, nullptr, 16), (unsigned char)cuda.uuid.bytes[15]);
  OK(nvmlDeviceGetHandleByUUID(text, &found)), CHECK(found == device);

  OK(cudaDeviceGetPCIBusId(text, sizeof text, 0));
  for (auto get : {nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2}) OK(get(text, &found)), CHECK(found == device);
  for (auto get : {nvmlDeviceGetPciInfo, nvmlDeviceGetPciInfo_v2, nvmlDeviceGetPciInfo_v3}) {
    nvmlPciInfo_t pci = {};
    OK(get(device, &pci)), EQUAL(pci.bus, cuda.pciBusID), EQUAL(strcasecmp(pci.busIdLegacy, text), 0);
    EQUAL(strlen(pci.busId), get == nvmlDeviceGetPciInfo_v3 ? 16 : 0);
  }
}

CASE(nvml_counts_the_memory_of_this_process) {
  nvmlDevice_t device = first_device();
  nvmlMemory_t before;
  OK(nvmlDeviceGetMemoryInfo(device, &before)), EQUAL(before.used, 0), EQUAL(before.free, before.total);
  size_t free, total;
  zeroed<char>(8 << 20), OK(cudaMemGetInfo(&free, &total));
  nvmlMemory_v2_t after = {};
  EQUAL(nvmlDeviceGetMemoryInfo_v2(device, &after), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
  after.version = nvmlMemory_v2;
  OK(nvmlDeviceGetMemoryInfo_v2(device, &after)), EQUAL(after.total, total), EQUAL(after.free, free), CHECK(after.used >= 8 << 20);
}

// It starts with every device hidden from CUDA.
CASE(nvml_does_not_start_cuda) {
  nvmlMemory_t memory;
  OK(nvmlDeviceGetMemoryInfo(first_device(), &memory));
  unsetenv("CUDA_VISIBLE_DEVICES");
  if (fork() == 0) _exit(download(zeroed<int>(1), 1)[0]);
  int status;
  wait(&status), EQUAL(status, 0);
}

// It runs as CUDA 12.4.
CASE(nvml_versions_and_errors) {
  unsigned figure;
  char text[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
  EQUAL(nvmlDeviceGetCount_v2(&figure), NVML_ERROR_UNINITIALIZED), EQUAL(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
  nvmlDevice_t device = first_device(), found;
  OK(nvmlInit()), OK(nvmlInitWithFlags(NVML_INIT_FLAG_NO_ATTACH)), OK(nvmlShutdown()), OK(nvmlShutdown());
  OK(nvmlSystemGetDriverVersion(text, 10)), EQUAL(atoi(text), 550);
  EQUAL(nvmlSystemGetDriverVersion(text, 9), NVML_ERROR_INSUFFICIENT_SIZE);
  OK(nvmlSystemGetNVMLVersion(text, sizeof text)), EQUAL(strncmp(text, "12.550.", 7), 0);
  for (nvmlReturn_t status : {nvmlDeviceGetCount_v2(nullptr), nvmlDeviceGetName(device, nullptr, 64), nvmlDeviceGetHandleByUUID(nullptr, &found),
                              nvmlDeviceGetHandleByIndex_v2(99, &found), nvmlDeviceGetIndex(nullptr, &figure),
                              nvmlDeviceGetIndex(nvmlDevice_t(text), &figure), nvmlDeviceGetMemoryInfo_v2(device, nullptr)}) {
    EQUAL(status, NVML_ERROR_INVALID_ARGUMENT);
  }
  EQUAL(nvmlDeviceGetHandleByUUID("GPU-none", &found), NVML_ERROR_NOT_FOUND);
  EQUAL(nvmlDeviceGetPowerUsage(device, &figure), NVML_ERROR_NOT_SUPPORTED);
  EQUAL(strcmp(nvmlErrorString(NVML_ERROR_NOT_SUPPORTED), "Not Supported"), 0);
  OK(nvmlShutdown()), EQUAL(nvmlDeviceGetIndex(device, &figure), NVML_ERROR_UNINITIALIZED);
}

CASE(nvml_without_a_driver) { EQUAL(nvmlInit_v2(), NVML_ERROR_DRIVER_NOT_LOADED); }
