// Stands where NVIDIA's libraries would, and gives a version that ours never does.
int cuDriverGetVersion(int *version) { return *version = -1, 0; }
int cudaDriverGetVersion(int *version) { return *version = -1, 0; }
