// What the two halves of the device runtime share. `abi::device_runtime` describes the structs.

typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

enum error {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_CONFIGURATION = 9,
    INVALID_PITCH = 12,
    INVALID_DIRECTION = 21,
    TOO_DEEP = 65,
    TOO_MANY_PENDING = 69,
    NOT_A_KERNEL = 98,
    INVALID_DEVICE = 101,
    UNSUPPORTED_LIMIT = 215,
    INVALID_HANDLE = 400,
};

struct kernel {
    u64 address, parameter_bytes;
    u64 max_threads, shared_bytes, constant_bytes, local_bytes, registers, ptx_version, binary_version, cache_mode,
        max_dynamic_shared, carveout;
};

enum { LIMITS = 7 };

struct mailbox {
    u64 used, requests, tail_requests, refused, handles;
    u64 capacity, room, tail_room, depth;
    const struct kernel *kernels;
    u64 kernel_count, max_grid[3], max_block[3];
    u64 limits[LIMITS], cache_config, runtime_version;
    u64 padding[6];
    char contents[];
};

extern struct mailbox *__zluda_mailbox(void);
extern enum error __zluda_last_error(void);
extern void __zluda_set_last_error(enum error);

// Every function returns its status through this.
static inline enum error noted(enum error error) {
    __zluda_set_last_error(error ? error : __zluda_last_error());
    return error;
}

static inline const struct kernel *find_kernel(const void *function) {
    const struct mailbox *mailbox = __zluda_mailbox();
#pragma nounroll
    for (u64 index = 0; index < mailbox->kernel_count; index++) {
        if (mailbox->kernels[index].address == (u64)function) return &mailbox->kernels[index];
    }
    return 0;
}
