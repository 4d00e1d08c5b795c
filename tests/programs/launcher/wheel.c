// Like a Python extension, this is linked to a renamed copy of the runtime.
int cudaDriverGetVersion(int *version);

int cuDriverGetVersion(int *version) { return cudaDriverGetVersion(version); }
