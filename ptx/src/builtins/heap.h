// The heap that `abi::heap` describes, for the allocator and for the checks of accesses to it.

typedef __UINT64_TYPE__ u64;

enum { GRANULE = 32, CLASSES = 16 };

struct heap {
    u64 granules, memory, collisions;
    // For each power of two, where the last block of about that many granules was found. They are only hints.
    u64 hints[CLASSES];
    u64 padding[13];
    // A bit for each granule that is in use, and for each that ends a block.
    struct {
        u64 used, last;
    } words[];
};

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)

// The granule after the block that has this one, or zero if it is not in use.
static u64 end_of_block(struct heap *heap, u64 granule) {
    u64 word = granule / 64;
    if (granule >= heap->granules || !(LOAD(heap->words[word].used) >> granule % 64 & 1)) return 0;
    u64 last = LOAD(heap->words[word].last) & ~(u64)0 << granule % 64;
#pragma nounroll
    while (!last) {
        if (++word * 64 >= heap->granules) return 0;
        last = LOAD(heap->words[word].last);
    }
    return word * 64 + __builtin_ctzll(last) + 1;
}

// In a checked process each block has one more granule, which holds the address after the bytes that were asked for.
static u64 *exact_end(struct heap *heap, u64 end_of_block) {
    return (u64 *)(heap->memory + (end_of_block - 1) * GRANULE);
}
