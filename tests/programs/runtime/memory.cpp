// Allocations, copies and fills.
#include "cases.h"
#include <numeric>

using Bytes = std::vector<unsigned char>;

static Bytes counting(size_t count) {
  Bytes bytes(count);
  std::iota(bytes.begin(), bytes.end(), 1);
  return bytes;
}

CASE(allocation) {
  void *memory = &memory;
  OK(cudaMalloc(&memory, 0));
  CHECK(!memory);
  OK(cudaFreeHost(nullptr));
  FAILS(cudaMalloc(nullptr, 1), cudaErrorInvalidValue);
  FAILS(cudaMalloc(&memory, size_t(1) << 60), cudaErrorMemoryAllocation);
  OK(cudaMalloc(&memory, 1));
  EQUAL((size_t)memory % 256, 0);
  OK(cudaFree(memory));
  FAILS(cudaFree(memory), cudaErrorInvalidValue);
  size_t free, total;
  OK(cudaMemGetInfo(&free, &total));
  CHECK(0 < free && free <= total);
}

CASE(copies_in_every_direction) {
  auto *a = zeroed<unsigned char>(100), *b = zeroed<unsigned char>(100), *c = zeroed<unsigned char>(100);
  for (bool infer : {false, true}) {
    auto kind = [=](cudaMemcpyKind named) { return infer ? cudaMemcpyDefault : named; };
    Bytes source = counting(100), middle(100), target(100);
    source[0] = infer;
    OK(cudaMemcpy(a, source.data(), 100, kind(cudaMemcpyHostToDevice)));
    OK(cudaMemcpyAsync(b, a, 100, kind(cudaMemcpyDeviceToDevice)));
    OK(cudaMemcpyPeer(c, 0, b, 0, 50));
    OK(cudaMemcpyPeerAsync(c + 50, 0, b + 50, 0, 50));
    OK(cudaMemcpy(middle.data(), c, 100, kind(cudaMemcpyDeviceToHost)));
    OK(cudaMemcpy(target.data(), middle.data(), 100, kind(cudaMemcpyHostToHost)));
    CHECK(target == source);
  }
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  FAILS(cudaMemcpy(a, b, 1, cudaMemcpyKind(7)), cudaErrorInvalidMemcpyDirection);
  FAILS(cudaMemcpy(nullptr, &a, 1, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy(nullptr, &a, 1, cudaMemcpyHostToHost), cudaErrorInvalidValue);
}

CASE(copy_past_the_end) {
  Bytes host(2048);
  FAILS(cudaMemcpy(zeroed<char>(1024), host.data(), 2048, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
}

CASE(pitched_memory) {
  unsigned char *rows;
  size_t pitch;
  OK(cudaMallocPitch(&rows, &pitch, 5, 3));
  CHECK(pitch >= 5 && pitch % 16 == 0);
  Bytes source = counting(15), target(15);
  OK(cudaMemcpy2D(rows, pitch, source.data(), 5, 5, 3, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(rows + pitch + 1, pitch, 0x100, 1, 2));
  OK(cudaMemset2DAsync(rows + pitch + 2, pitch, 0, 1, 2));
  OK(cudaMemcpy2DAsync(target.data(), 5, rows, pitch, 5, 3, cudaMemcpyDefault));
  OK(cudaDeviceSynchronize());
  CHECK((target == Bytes{1, 2, 3, 4, 5, 6, 0, 0, 9, 10, 11, 0, 0, 14, 15}));
  FAILS(cudaMemcpy2D(rows, pitch, source.data(), 4, 5, 3, cudaMemcpyDefault), cudaErrorInvalidPitchValue);
}

CASE(volumes) {
  const cudaExtent whole = make_cudaExtent(4, 3, 2);
  cudaPitchedPtr volume, twin;
  OK(cudaMalloc3D(&volume, whole));
  OK(cudaMalloc3D(&twin, whole));
  OK(cudaMemset3D(volume, 7, whole));
  OK(cudaMemset3DAsync(volume, 8, make_cudaExtent(1, 2, 2)));

  Bytes block = counting(4), result(24);
  cudaMemcpy3DParms in = {};
  in.srcPtr = make_cudaPitchedPtr(block.data(), 2, 2, 2);
  in.dstPtr = volume;
  in.dstPos = make_cudaPos(2, 1, 1);
  in.extent = make_cudaExtent(2, 2, 1);
  in.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3DAsync(&in));

  cudaMemcpy3DPeerParms across = {};
  across.srcPtr = volume;
  across.dstPtr = twin;
  across.extent = whole;
  OK(cudaMemcpy3DPeer(&across));
  OK(cudaMalloc3D(&across.dstPtr, whole));
  across.srcPtr = twin;
  OK(cudaMemcpy3DPeerAsync(&across));

  cudaMemcpy3DParms out = {};
  out.srcPtr = across.dstPtr;
  out.dstPtr = make_cudaPitchedPtr(result.data(), 4, 4, 3);
  out.extent = whole;
  out.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3D(&out));
  CHECK((result == Bytes{8, 7, 7, 7, 8, 7, 7, 7, 7, 7, 7, 7, 8, 7, 7, 7, 8, 7, 1, 2, 7, 7, 3, 4}));
  FAILS(cudaMemcpy3D(nullptr), cudaErrorInvalidValue);
}

CASE(pointer_attributes) {
  char *device = zeroed<char>(16), *pinned, pageable;
  OK(cudaHostAlloc(&pinned, 16, cudaHostAllocMapped));
  cudaPointerAttributes found;
  OK(cudaPointerGetAttributes(&found, device + 3));
  CHECK(found.type == cudaMemoryTypeDevice && found.device == 0);
  CHECK(found.devicePointer == device + 3 && !found.hostPointer);
  OK(cudaPointerGetAttributes(&found, pinned));
  CHECK(found.type == cudaMemoryTypeHost && found.hostPointer == pinned);
  OK(cudaPointerGetAttributes(&found, &pageable));
  CHECK(found.type == cudaMemoryTypeUnregistered && found.device == cudaInvalidDeviceId);
  unsigned flags;
  OK(cudaHostGetFlags(&flags, pinned));
  CHECK(flags & cudaHostAllocMapped);
  OK(cudaFreeHost(pinned));
}
