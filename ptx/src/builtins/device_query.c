// The half of the device runtime that answers at once: errors, memory, attributes and occupancy.

#include "device_runtime.h"

enum { ATTRIBUTES = 256 };

struct facts {
    u64 device, device_count, attribute_count, error_count;
    u64 attributes[ATTRIBUTES];
    // The last stands for any other code.
    struct message {
        u64 code;
        const char *name, *description;
    } errors[];
};

extern const struct facts *__zluda_facts(void);
extern void *malloc(u64 size);
extern int lock_free_release(void *pointer);

#define ANSWER(place, value) ((place) ? (*(place) = (value), SUCCESS) : noted(INVALID_VALUE))

enum error cudaPeekAtLastError(void) {
    return __zluda_last_error();
}

enum error cudaGetLastError(void) {
    enum error error = __zluda_last_error();
    __zluda_set_last_error(SUCCESS);
    return error;
}

static const struct message *message_of(enum error error) {
    const struct facts *facts = __zluda_facts();
    u64 index = 0;
#pragma nounroll
    while (index + 1 < facts->error_count && facts->errors[index].code != error) index++;
    return &facts->errors[index];
}

const char *cudaGetErrorName(enum error error) {
    return message_of(error)->name;
}

const char *cudaGetErrorString(enum error error) {
    return message_of(error)->description;
}

enum error cudaMalloc(void **pointer, u64 size) {
    if (!pointer) return noted(INVALID_VALUE);
    void *memory = *pointer = size ? malloc(size) : 0;
    return noted(size && !memory ? OUT_OF_MEMORY : SUCCESS);
}

enum error cudaFree(void *pointer) {
    return noted(!pointer || lock_free_release(pointer) ? SUCCESS : INVALID_VALUE);
}

enum error cudaGetDevice(int *device) {
    return ANSWER(device, __zluda_facts()->device);
}

enum error cudaGetDeviceCount(int *count) {
    return ANSWER(count, __zluda_facts()->device_count);
}

enum error cudaDeviceGetAttribute(int *value, u32 attribute, int device) {
    const struct facts *facts = __zluda_facts();
    if (device != facts->device) return noted(INVALID_DEVICE);
    if (attribute == 0 || attribute > facts->attribute_count) return noted(INVALID_VALUE);
    return ANSWER(value, facts->attributes[attribute - 1]);
}

enum error cudaDeviceGetLimit(u64 *value, u32 limit) {
    return limit < LIMITS ? ANSWER(value, __zluda_mailbox()->limits[limit]) : noted(UNSUPPORTED_LIMIT);
}

enum error cudaDeviceGetCacheConfig(int *config) {
    return ANSWER(config, __zluda_mailbox()->cache_config);
}

enum error cudaDeviceGetSharedMemConfig(int *config) {
    enum { FOUR_BYTE_BANKS = 1 };
    return ANSWER(config, FOUR_BYTE_BANKS);
}

enum error cudaRuntimeGetVersion(int *version) {
    return ANSWER(version, __zluda_mailbox()->runtime_version);
}

struct function_attributes {
    u64 shared_bytes, constant_bytes, local_bytes;
    int max_threads, registers, ptx_version, binary_version, cache_mode, max_dynamic_shared, carveout;
    // CUDA 12 added these.
    int of_clusters[6];
};

enum error cudaFuncGetAttributes(struct function_attributes *out, const void *function) {
    const struct kernel *kernel = find_kernel(function);
    if (!out || !kernel) return noted(out ? NOT_A_KERNEL : INVALID_VALUE);
    out->shared_bytes = kernel->shared_bytes;
    out->constant_bytes = kernel->constant_bytes;
    out->local_bytes = kernel->local_bytes;
    out->max_threads = kernel->max_threads;
    out->registers = kernel->registers;
    out->ptx_version = kernel->ptx_version;
    out->binary_version = kernel->binary_version;
    out->cache_mode = kernel->cache_mode;
    out->max_dynamic_shared = kernel->max_dynamic_shared;
    out->carveout = kernel->carveout;
    if (__zluda_mailbox()->runtime_version >= 12000) {
        for (int index = 0; index < 6; index++) out->of_clusters[index] = 0;
    }
    return SUCCESS;
}

// How many blocks that each need this much fit in the amount that an attribute gives.
static u32 fitting(u32 attribute, u32 needed) {
    return needed ? (u32)__zluda_facts()->attributes[attribute - 1] / needed : ~0u;
}

enum error cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function, int threads,
                                                                  u64 dynamic_shared, u32 flags) {
    enum { THREADS = 39, SHARED_BYTES = 81, BLOCKS = 106 };
    const struct kernel *kernel = find_kernel(function);
    if (!kernel) return noted(NOT_A_KERNEL);
    if (threads <= 0 || flags > 1) return noted(INVALID_VALUE);
    if (threads > kernel->max_threads || dynamic_shared > kernel->max_dynamic_shared) return ANSWER(blocks, 0);
    u32 by_threads = fitting(THREADS, (threads + 31) & -32);
    u32 by_shared = fitting(SHARED_BYTES, kernel->shared_bytes + dynamic_shared);
    return ANSWER(blocks, __builtin_elementwise_min(fitting(BLOCKS, 1), __builtin_elementwise_min(by_threads, by_shared)));
}

enum error cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads,
                                                         u64 dynamic_shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, dynamic_shared, 0);
}
