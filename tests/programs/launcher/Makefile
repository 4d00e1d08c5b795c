# Left alone, this links the static runtime and embeds no PTX.
squares: squares.cu
	nvcc -gencode arch=compute_80,code=sm_80 -o $@ $<
