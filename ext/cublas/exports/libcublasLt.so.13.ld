HIDDEN(cublas_release = cublas_release_13);
VERSION { libcublasLt.so.13 { global: cublasLt*; local: *; }; }
