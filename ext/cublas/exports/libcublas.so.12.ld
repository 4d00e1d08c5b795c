HIDDEN(cublas_release = cublas_release_12);
VERSION { libcublas.so.12 { global: cublas[A-KM-Z]*; cublasL[a-su-z]*; local: *; }; }
