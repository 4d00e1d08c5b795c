// Grid synchronisation through the device runtime, as Numba and the headers of CUDA 10 ask for it.

typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

enum { SCOPE_GRID = 1 };

// The arrivals of all blocks add up to this, so the bit flips when the last has come.
#define PHASE 0x80000000u

struct workspace {
    u32 spare, arrivals;
};

#define REGISTER(name) __nvvm_read_ptx_sreg_##name()
#define IS_FIRST(name) ((REGISTER(name##_x) | REGISTER(name##_y) | REGISTER(name##_z)) == 0)
#define BLOCK_BARRIER() __asm__ volatile("barrier.sync 0;" ::: "memory")

// The grid's workspace, or 0 if the launch is not cooperative.
u64 cudaCGGetIntrinsicHandle(u32 scope) {
    u64 workspace;
    __asm__("{ .reg .b32 low, high; mov.u32 low, %%envreg2; mov.u32 high, %%envreg1; mov.b64 %0, {low, high}; }"
            : "=l"(workspace));
    return scope == SCOPE_GRID ? workspace : 0;
}

u32 cudaCGSynchronize(u64 handle, u32 flags) {
    if (!handle) __builtin_trap();
    __attribute__((address_space(1))) u32 *arrivals = &((__attribute__((address_space(1))) struct workspace *)handle)->arrivals;
    BLOCK_BARRIER();
    if (IS_FIRST(tid)) {
        u32 others = REGISTER(nctaid_x) * REGISTER(nctaid_y) * REGISTER(nctaid_z) - 1;
        __nvvm_membar_gl();
        u32 before = __atomic_fetch_add(arrivals, IS_FIRST(ctaid) ? PHASE - others : 1, __ATOMIC_RELAXED);
        while (!((__atomic_load_n(arrivals, __ATOMIC_RELAXED) ^ before) & PHASE)) {}
        __nvvm_membar_gl();
    }
    BLOCK_BARRIER();
    return 0;
}
