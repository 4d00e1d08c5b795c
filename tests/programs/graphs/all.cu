// One translation unit, since nvcc is slow to start.
#include "building.h"
#include "capture.h"
#include "conditional.h"
#include "memory.h"
#include "updating.h"

__global__ void append(int *value, int digit) { *value = *value * 10 + digit; }
