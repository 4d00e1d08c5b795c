// The functions of arrays and textures that CUDA 13 changed or added.
#include "../runtime/cases.h"
#include <cstring>

CASE(descriptions_have_their_new_fields) {
  cudaResourceDesc resource = {}, found;
  auto texel = cudaCreateChannelDesc<float>();
  OK(cudaMallocArray(&resource.res.array.array, &texel, 4, 2));
  cudaResourceViewDesc view = {cudaResViewFormatUnsignedChar4, 4, 2}, same;
  cudaTextureDesc sampler = {};
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  OK(cudaCreateTextureObject(&texture, &resource, &sampler, &view));
  OK(cudaCreateSurfaceObject(&surface, &resource));
  memset(&same, 1, sizeof same);
  OK(cudaGetTextureObjectResourceViewDesc(&same, texture));
  CHECK(same.format == view.format && same.width == 4 && same.reserved[15] == 0);
  for (bool of_texture : {true, false}) {
    memset(&found, 1, sizeof found);
    OK(of_texture ? cudaGetTextureObjectResourceDesc(&found, texture) : cudaGetSurfaceObjectResourceDesc(&found, surface));
    CHECK(found.res.array.array == resource.res.array.array && found.flags == 0);
  }
}

CASE(batched_boxes) {
  int values[] = {1, 2, 3, 4}, *memory = zeroed<int>(2);
  cudaMemcpy3DBatchOp copy = {{cudaMemcpyOperandTypePointer}, {cudaMemcpyOperandTypePointer}, {4, 2, 1}};
  copy.src.op.ptr = {values, 8}, copy.dst.op.ptr = {memory}, copy.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  OK(cudaMemcpy3DBatchAsync(1, &copy, 0, cudaStreamPerThread));
  CHECK(download(memory, 2) == (std::vector<int>{1, 3}));
  copy.src.op.ptr.ptr = values + 1;
  OK(cudaMemcpy3DWithAttributesAsync(&copy, 0, cudaStreamPerThread));
  CHECK(download(memory, 2) == (std::vector<int>{2, 4}));
}
