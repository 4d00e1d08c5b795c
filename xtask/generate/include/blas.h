// All of libcublas and libcublasLt. It is read as C++, where alone the functions on 16-bit numbers are declared.

// Only their size matters, and their headers need the C++ library.
#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
struct __half { unsigned short bits; };
struct __nv_bfloat16 { unsigned short bits; };

#include <cublas.h>
// That header only renames functions, and refuses to follow the old one.
#define CUBLAS_V2_H_
#include <cublasLt.h>
#include <cublasXt.h>
