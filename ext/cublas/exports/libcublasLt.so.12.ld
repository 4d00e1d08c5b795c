HIDDEN(cublas_release = cublas_release_12);
VERSION { libcublasLt.so.12 { global: cublasLt*; local: *; }; }
