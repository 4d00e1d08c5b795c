// Every version of each function, under its own name.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
