HIDDEN(cublas_release = cublas_release_13);
VERSION { libcublas.so.13 { global: cublas[A-KM-Z]*; cublasL[a-su-z]*; local: *; }; }
