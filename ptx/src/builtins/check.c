// The test that precedes each access of a checked kernel. `abi::check` describes the structs.

typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

#define GLOBAL __attribute__((address_space(1)))

enum memory { GLOBAL_MEMORY, SHARED_MEMORY, LOCAL_MEMORY };
enum action { LOAD };
enum problem { MISALIGNED, OUTSIDE, READ_ONLY, NONE };

struct report {
    u64 kernel, problem, action, memory, address, bytes, site, thread[3], block[3];
};

struct table {
    u64 kernel;
    GLOBAL u32 *claim;
    GLOBAL struct report *report;
    u64 count;
    struct {
        u64 start, end, writable;
    } regions[];
};

extern GLOBAL struct table *__zluda_checks(void);
extern u32 __zluda_static_shared_bytes(void), __zluda_dynamic_shared(void), __zluda_dynamic_shared_bytes(void),
    __zluda_local_bytes(void);

static _Bool is_within(u64 address, u32 bytes, u64 start, u64 end) {
    return start <= address && address < end && bytes <= end - address;
}

static enum problem examine(u64 address, u32 bytes, u32 align, enum memory memory, enum action action) {
    if (address & (align - 1)) return MISALIGNED;
    if (memory == LOCAL_MEMORY) return is_within(address, bytes, 0, __zluda_local_bytes()) ? NONE : OUTSIDE;
    if (memory == SHARED_MEMORY) {
        u64 dynamic = __zluda_dynamic_shared();
        _Bool is_declared = is_within(address, bytes, 0, __zluda_static_shared_bytes()) ||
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
    if (!is_within(address, bytes, table->regions[first].start, table->regions[first].end)) return OUTSIDE;
    return action == LOAD || table->regions[first].writable ? NONE : READ_ONLY;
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
