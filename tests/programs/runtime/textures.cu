// Arrays, their copies, and textures and surfaces as CUDA C++ uses them.
#include "cases.h"
#include <cstring>
#include <numeric>

using Shorts = std::vector<unsigned short>;

static cudaArray_t array_of_shorts(size_t width, size_t height) {
  cudaArray_t array;
  auto texel = cudaCreateChannelDesc<unsigned short>();
  OK(cudaMallocArray(&array, &texel, width, height));
  OK(cudaMemcpyToArray(array, 0, 0, Shorts(width * height).data(), width * height * 2, cudaMemcpyHostToDevice));
  return array;
}

static cudaResourceDesc in_array(cudaArray_t array) {
  cudaResourceDesc resource = {};
  resource.res.array.array = array;
  return resource;
}

CASE(runs_and_rectangles_pass_through_arrays) {
  cudaArray_t wide = array_of_shorts(5, 4), narrow = array_of_shorts(3, 6);
  Shorts source(14), all(18), part(6);
  std::iota(source.begin(), source.end(), 1);
  auto *device = zeroed<unsigned short>(14);
  OK(cudaMemcpyToArrayAsync(wide, 6, 0, source.data(), 28, cudaMemcpyDefault));
  OK(cudaMemcpyArrayToArray(narrow, 2, 1, wide, 6, 0, 28));
  OK(cudaMemcpyFromArrayAsync(device, narrow, 2, 1, 28, cudaMemcpyDeviceToDevice));
  CHECK(download(device, 14) == source);

  OK(cudaMemcpy2DToArray(narrow, 0, 0, device, 10, 2, 2, cudaMemcpyDeviceToDevice));
  OK(cudaMemcpy2DToArrayAsync(narrow, 4, 0, &source[13], 0, 2, 1, cudaMemcpyHostToDevice));
  OK(cudaMemcpy2DArrayToArray(narrow, 2, 4, wide, 0, 1, 4, 2));
  OK(cudaMemcpyFromArray(all.data(), narrow, 0, 0, 36, cudaMemcpyDeviceToHost));
  CHECK(all == (Shorts{1, 0, 14, 6, 1, 2, 3, 4, 5, 6, 7, 8, 9, 3, 4, 12, 8, 9}));
  OK(cudaMemcpy2DFromArray(part.data(), 6, narrow, 2, 1, 4, 2, cudaMemcpyDeviceToHost));
  OK(cudaMemcpy2DFromArrayAsync(&part[2], 6, narrow, 0, 4, 2, 2, cudaMemcpyDeviceToHost));
  CHECK(part == (Shorts{1, 2, 9, 4, 5, 12}));

  FAILS(cudaMemcpyToArray(wide, 6, 1, source.data(), 28, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  FAILS(cudaMemcpy2DToArray(wide, 0, 0, source.data(), 2, 4, 2, cudaMemcpyHostToDevice), cudaErrorInvalidPitchValue);
  FAILS(cudaMemcpy2DToArray(wide, 0, 0, device, 4, 4, 2, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
  OK(cudaFreeArray(wide));
  OK(cudaFreeArray(nullptr));
}

__global__ void halve(cudaTextureObject_t from, cudaSurfaceObject_t to, float level) {
  float size = blockDim.x, x = (threadIdx.x + 0.5f) / size, y = (threadIdx.y + 0.5f) / size;
  float2 mean = tex2DLayeredLod<float2>(from, x, y, blockIdx.x, level);
  surf2DLayeredwrite(mean, to, threadIdx.x * sizeof(float2), threadIdx.y, blockIdx.x);
}

CASE(a_kernel_builds_a_mipmap) {
  cudaMipmappedArray_t mipmap;
  auto texel = cudaCreateChannelDesc<float2>();
  OK(cudaMallocMipmappedArray(&mipmap, &texel, {4, 4, 2}, 3, cudaArrayLayered | cudaArraySurfaceLoadStore));
  cudaArray_t level;
  OK(cudaGetMipmappedArrayLevel(&level, mipmap, 0));
  std::vector<float> values(64);
  std::iota(values.begin(), values.end(), 0);
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = {values.data(), 32, 4, 4}, copy.dstArray = level, copy.extent = {4, 4, 2}, copy.kind = cudaMemcpyDefault;
  OK(cudaMemcpy3D(&copy));

  cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
  resource.res.mipmap.mipmap = mipmap;
  cudaTextureDesc sampler = {};
  sampler.filterMode = cudaFilterModeLinear, sampler.normalizedCoords = 1, sampler.maxMipmapLevelClamp = 2;
  cudaTextureObject_t texture;
  OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  for (int index : {1, 2}) {
    OK(cudaGetMipmappedArrayLevel(&level, mipmap, index));
    cudaSurfaceObject_t surface;
    auto target = in_array(level);
    OK(cudaCreateSurfaceObject(&surface, &target));
    halve<<<2, dim3(4 >> index, 4 >> index)>>>(texture, surface, index - 1);
    OK(cudaGetSurfaceObjectResourceDesc(&target, surface));
    CHECK(target.res.array.array == level);
    OK(cudaDestroySurfaceObject(surface));
  }
  float mean[2];
  copy = {};
  copy.srcArray = level, copy.srcPos = {0, 0, 1}, copy.dstPtr = {mean, 8, 1, 1}, copy.extent = {1, 1, 1};
  copy.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3D(&copy));
  CHECK(mean[0] == 47 && mean[1] == 48);

  cudaExtent extent;
  unsigned flags;
  OK(cudaArrayGetInfo(nullptr, &extent, &flags, level));
  CHECK(extent.width == 1 && extent.height == 1 && extent.depth == 2 && flags == 3);
  FAILS(cudaGetMipmappedArrayLevel(&level, mipmap, 3), cudaErrorInvalidValue);
  OK(cudaDestroyTextureObject(texture));
  OK(cudaFreeMipmappedArray(mipmap));
}

__constant__ cudaTextureObject_t tables[2];

__global__ void look_up(float *out) {
  int index = threadIdx.x;
  out[index] = tex1Dfetch<short>(tables[0], index - 1) + tex2Dgather<float4>(tables[1], 1, 1).w;
}

CASE(textures_of_linear_memory) {
  short values[32] = {32767, -5, 9};
  auto *memory = zeroed<short>(32);
  OK(cudaMemcpy(memory, values, sizeof values, cudaMemcpyHostToDevice));
  auto texel = cudaCreateChannelDesc<short>();
  cudaResourceDesc linear = {cudaResourceTypeLinear}, rows = {cudaResourceTypePitch2D}, found;
  linear.res.linear = {memory, texel, 4};
  rows.res.pitch2D = {memory, texel, 3, 2, 32};
  cudaTextureDesc plain = {}, normalized = {}, sampler;
  normalized.readMode = cudaReadModeNormalizedFloat, normalized.addressMode[1] = cudaAddressModeBorder;
  cudaTextureObject_t textures[2];
  OK(cudaCreateTextureObject(&textures[0], &linear, &plain, nullptr));
  OK(cudaCreateTextureObject(&textures[1], &rows, &normalized, nullptr));
  OK(cudaMemcpyToSymbol(tables, textures, sizeof textures));
  auto *out = zeroed<float>(4);
  look_up<<<1, 4>>>(out);
  CHECK(download(out, 4) == (std::vector<float>{1, 32768, -4, 1}));

  OK(cudaGetTextureObjectResourceDesc(&found, textures[0]));
  CHECK(found.resType == linear.resType && found.res.linear.sizeInBytes == 4 && found.res.linear.desc.x == 16);
  OK(cudaGetTextureObjectResourceDesc(&found, textures[1]));
  CHECK(found.res.pitch2D.devPtr == memory && found.res.pitch2D.height == 2 && found.res.pitch2D.pitchInBytes == 32);
  OK(cudaGetTextureObjectTextureDesc(&sampler, textures[1]));
  CHECK(!memcmp(&sampler, &normalized, sizeof sampler));
  size_t most;
  OK(cudaDeviceGetTexture1DLinearMaxWidth(&most, &texel, 0));
  EQUAL(most, 1 << 28);
  plain.filterMode = cudaFilterModeLinear;
  FAILS(cudaCreateTextureObject(&textures[0], &rows, &plain, nullptr), cudaErrorInvalidFilterSetting);
}

CASE(channels_and_views) {
  cudaArray_t array;
  auto texel = cudaCreateChannelDesc<cudaChannelFormatKindSignedNormalized16X2>();
  OK(cudaMalloc3DArray(&array, &texel, {2, 2, 12}, cudaArrayCubemap | cudaArrayLayered));
  cudaChannelFormatDesc found;
  OK(cudaGetChannelDesc(&found, array));
  CHECK(!memcmp(&found, &texel, sizeof found));

  cudaResourceViewDesc view = {cudaResViewFormatUnsignedChar4, 2, 2, 12, 0, 0, 1, 1}, same;
  cudaTextureDesc sampler = {};
  cudaTextureObject_t texture;
  auto resource = in_array(array);
  OK(cudaCreateTextureObject(&texture, &resource, &sampler, &view));
  OK(cudaGetTextureObjectResourceViewDesc(&same, texture));
  CHECK(!memcmp(&same, &view, sizeof view));

  auto three = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
  FAILS(cudaMallocArray(&array, &three, 4), cudaErrorInvalidChannelDescriptor);
  FAILS(cudaMallocArray(&array, nullptr, 4), cudaErrorInvalidValue);
  FAILS(cudaCreateTextureObject(&texture, nullptr, &sampler, nullptr), cudaErrorInvalidValue);
}
