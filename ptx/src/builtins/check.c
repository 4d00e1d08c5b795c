// The test that precedes each access of a checked kernel. `abi::check` describes the structs.

#include "heap.h"

typedef __UINT32_TYPE__ u32;

#define GLOBAL __attribute__((address_space(1)))

enum memory { GLOBAL_MEMORY, SHARED_MEMORY, LOCAL_MEMORY };
enum action { READ };
enum rights { MAY_READ, MAY_WRITE, MAY_USE_BLOCKS };
enum problem { MISALIGNED, OUTSIDE, READ_ONLY, NONE };

struct report {
    u64 kernel, problem, action, memory, address, bytes, site, thread[3], block[3];
};

struct table {
    u64 kernel;
    GLOBAL u32 *claim;
    GLOBAL struct report *report;
    u64 count;
    struct region {
        u64 start, end, rights;
    } regions[];
};

extern GLOBAL struct table *__zluda_checks(void);
extern u32 __zluda_is_shared_variable(u64 address, u32 bytes);
extern u32 __zluda_dynamic_shared(void), __zluda_dynamic_shared_bytes(void), __zluda_local_bytes(void);

static _Bool is_within(u64 address, u32 bytes, u64 start, u64 end) {
    return start <= address && address < end && bytes <= end - address;
}

static _Bool is_in_block(struct heap *heap, u64 address, u32 bytes) {
    u64 end = end_of_block(heap, (address - heap->memory) / GRANULE);
    return end && address + bytes <= LOAD(*exact_end(heap, end));
}

static enum problem examine(u64 address, u32 bytes, u32 align, enum memory memory, enum action action) {
    if (address & (align - 1)) return MISALIGNED;
    if (memory == LOCAL_MEMORY) return is_within(address, bytes, 0, __zluda_local_bytes()) ? NONE : OUTSIDE;
    if (memory == SHARED_MEMORY) {
        u64 dynamic = __zluda_dynamic_shared();
        _Bool is_declared = __zluda_is_shared_variable(address, bytes) ||
                            is_within(address, bytes, dynamic, dynamic + __zluda_dynamic_shared_bytes());
        return is_declared ? NONE : OUTSIDE;
    }

    GLOBAL struct table *table = __zluda_checks();
    u64 first = 0, count = table->count;
    if (count == 0) return OUTSIDE;
#pragma nounroll
    for (; count > 1; count -= count / 2) {
        if (table->regions[first + count / 2].start <= address) first += count / 2;
    }
    struct region region = table->regions[first];
    if (!is_within(address, bytes, region.start, region.end)) return OUTSIDE;
    if (region.rights == MAY_USE_BLOCKS && !is_in_block((struct heap *)region.start, address, bytes)) return OUTSIDE;
    return action == READ || region.rights != MAY_READ ? NONE : READ_ONLY;
}

// Returns whether the access is a stray one. One of no bytes never is.
int lock_free_is_stray(u64 address, u32 bytes, u32 align, enum memory memory, enum action action, u64 site) {
    if (bytes == 0) return 0;
    if (memory != GLOBAL_MEMORY) address = (u32)address;
    enum problem problem = examine(address, bytes, align, memory, action);
    if (problem == NONE) return 0;

    GLOBAL struct table *table = __zluda_checks();
    if (__atomic_exchange_n(table->claim, 1, __ATOMIC_RELAXED)) return 1;
    *table->report = (struct report){
        0, problem, action, memory, address, bytes, site,
        {__nvvm_read_ptx_sreg_tid_x(), __nvvm_read_ptx_sreg_tid_y(), __nvvm_read_ptx_sreg_tid_z()},
        {__nvvm_read_ptx_sreg_ctaid_x(), __nvvm_read_ptx_sreg_ctaid_y(), __nvvm_read_ptx_sreg_ctaid_z()},
    };
    __nvvm_membar_sys();
    table->report->kernel = table->kernel;
    return 1;
}
