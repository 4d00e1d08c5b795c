// What a kernel can do to the graph that it runs in.

typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

// A conditional handle is the address of its value, which the host reads once the kernel has ended.
void cudaGraphSetConditional(u64 handle, u32 value) {
    *(__attribute__((address_space(1))) u32 *)handle = value;
}
