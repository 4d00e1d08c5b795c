// Everything that libcudart exports. The macro reveals old versions and per-thread-stream variants.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda_runtime_api.h>
#include <cuda_profiler_api.h>
#include <cuda_gl_interop.h>
#include <cuda_egl_interop.h>
#include <cuda_vdpau_interop.h>

// The calls that nvcc generates. The toolkit declares them in headers that only nvcc can read.
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);
char __cudaInitModule(void **binary);
void __cudaRegisterFunction(void **binary, const char *stub, char *unused, const char *name,
                            int thread_limit, uint3 *thread, uint3 *block, dim3 *block_size,
                            dim3 *grid_size, int *warp_size);
void __cudaRegisterVar(void **binary, char *shadow, char *unused, const char *name, int external,
                       size_t size, int constant, int global);
void __cudaRegisterManagedVar(void **binary, void **slot, char *unused, const char *name,
                              int external, size_t size, int constant, int global);
cudaError_t __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream);
cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                                    size_t shared_bytes, cudaStream_t stream);
// No public header gives the parameters of these two, so they can only be refused.
void __cudaRegisterHostVar(void);
void __cudaRegisterUnifiedTable(void);
