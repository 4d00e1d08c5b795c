// The types that CUDA's EGL functions take, so that generating needs no graphics headers.
#pragma once
typedef int EGLint;
