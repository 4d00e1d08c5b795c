// Launches kernels that between them reach every device routine, and checks no result: a dry run has none.
#include "../runtime/cases.h"

__global__ void mirror(int *, int), churn(int *), misuse(int *, void (*)()), arrange(int *, int *), move(char *);
__global__ void ask_on_device(struct Answers *), launch_by_hand(int *), mirror_by_handle(int *, int);

CASE(every_routine_compiles) {
  int *memory = zeroed<int>(1024), rounds = 1;
  void *arguments[] = {&memory, &rounds};
  OK(cudaLaunchCooperativeKernel((void *)mirror, 1, 48, arguments));
  OK(cudaLaunchCooperativeKernel((void *)mirror_by_handle, 1, 48, arguments));
  misuse<<<1, 2>>>(memory, nullptr);
  arrange<<<1, 1>>>(zeroed<int>(16), zeroed<int>(16));
  launch_by_hand<<<1, 1>>>(zeroed<int>(16));
  move<<<1, 1>>>((char *)memory);
  ask_on_device<<<1, 1>>>((Answers *)memory);
  churn<<<1, 64>>>(memory);
  OK(cudaGetLastError());
  OK(cudaDeviceSynchronize());
}
