// For the cost of a launch, and a buffer to copy.
kernel void empty(global uint *buffer) {}
