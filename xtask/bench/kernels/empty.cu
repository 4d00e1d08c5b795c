// For the cost of a launch, and a buffer to copy.
extern "C" __global__ void empty(unsigned *buffer) {}
