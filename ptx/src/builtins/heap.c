// Device malloc and free, on the heap that `abi::heap` describes.
//
// It is first fit on a bitmap. Blocks have no header, so a free neighbour needs no merging, and a stray store
// cannot damage the allocator. No thread ever waits for another: one that loses a race takes its bits back and
// looks further.

#include "heap.h"

// Blocks of more granules are few, and worth packing tightly even under contention.
enum { SMALL = 2048 };

#define NONE (~(u64)0)

extern struct heap *__zluda_heap(void);
extern int __zluda_is_checked(void);

#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define SET_BITS(place, bits) __atomic_fetch_or(&(place), bits, __ATOMIC_RELAXED)
#define CLEAR_BITS(place, bits) __atomic_fetch_and(&(place), ~(bits), __ATOMIC_RELAXED)

// The bits that the granules from `start` up to `end` have in one of the words that they touch.
static u64 bits_of(u64 word, u64 start, u64 end) {
    u64 from_start = word == start / 64 ? NONE << start % 64 : NONE;
    u64 to_end = word == (end - 1) / 64 ? NONE >> (63 - (end - 1) % 64) : NONE;
    return from_start & to_end;
}

static void mark_free(struct heap *heap, u64 start, u64 end) {
#pragma nounroll
    for (u64 word = start / 64; start < end && word * 64 < end; word++) {
        CLEAR_BITS(heap->words[word].used, bits_of(word, start, end));
    }
}

// `start` if these granules are free, or else the next place where such a block could begin.
static u64 skip_used(struct heap *heap, u64 start, u64 end) {
#pragma nounroll
    for (u64 word = (end - 1) / 64; word + 1 > start / 64; word--) {
        u64 used = LOAD(heap->words[word].used), in_the_way = used & bits_of(word, start, end);
        if (in_the_way) {
            u64 free_above = ~used & NONE << (63 - __builtin_clzll(in_the_way));
            return word * 64 + (free_above ? __builtin_ctzll(free_above) : 64);
        }
    }
    return start;
}

// It goes downwards, so that of two threads with overlapping blocks the one that ends lower always succeeds.
static _Bool claim(struct heap *heap, u64 start, u64 end) {
#pragma nounroll
    for (u64 word = (end - 1) / 64; word + 1 > start / 64; word--) {
        u64 wanted = bits_of(word, start, end), taken = SET_BITS(heap->words[word].used, wanted) & wanted;
        if (taken) {
            CLEAR_BITS(heap->words[word].used, wanted & ~taken);
            mark_free(heap, word * 64 + 64, end);
            return 0;
        }
    }
    SET_BITS(heap->words[(end - 1) / 64].last, (u64)1 << (end - 1) % 64);
    return 1;
}

// `align` is a power of two, and at least a granule.
__attribute__((noinline)) static void *lock_free_allocate(u64 size, u64 align) {
    struct heap *heap = __zluda_heap();
    u64 granules = heap->granules, memory = heap->memory;
    if (size > granules * GRANULE) return 0;
    u64 count = (size ? (size + GRANULE - 1) / GRANULE : 1) + __zluda_is_checked();
    u64 class = 63 - __builtin_clzll(count);
    u64 *hint = &heap->hints[class < CLASSES ? class : CLASSES - 1];

    // The first pass starts at the hint and may leave gaps. The second looks everywhere.
    u64 start = LOAD(*hint), spread = 0;
    start = start > count ? start - count : 0;
    for (_Bool is_thorough = 0;;) {
        start = (((memory + start * GRANULE + align - 1) & -align) - memory) / GRANULE;
        if (start + count > granules) {
            if (is_thorough) return 0;
            is_thorough = 1;
            start = spread = 0;
            continue;
        }
        u64 next = skip_used(heap, start, start + count);
        if (next != start) {
            start = next;
            continue;
        }
        if (!spread) STORE(*hint, start);
        if (claim(heap, start, start + count)) break;
        // Threads that collide again and again scatter ever more widely, by whole blocks.
        spread = spread << 2 | 15;
        if (count <= SMALL && !is_thorough) {
            start += count * (1 + (__atomic_fetch_add(&heap->collisions, 1, __ATOMIC_RELAXED) & spread));
        }
    }
    if (__zluda_is_checked()) STORE(*exact_end(heap, start + count), memory + start * GRANULE + size);
    __nvvm_membar_gl();
    return (void *)(memory + start * GRANULE);
}

// Returns whether the pointer was that of a live block.
__attribute__((noinline)) int lock_free_release(void *pointer) {
    struct heap *heap = __zluda_heap();
    u64 offset = (u64)pointer - heap->memory, start = offset / GRANULE, end = end_of_block(heap, start);
    if (offset % GRANULE || !end) return 0;
    CLEAR_BITS(heap->words[(end - 1) / 64].last, (u64)1 << (end - 1) % 64);
    // The next owner must find neither that bit, nor a store of ours on its way.
    __nvvm_membar_gl();
    mark_free(heap, start, end);
#pragma nounroll
    for (int class = 0; class < CLASSES; class++) {
        if (LOAD(heap->hints[class]) > start) STORE(heap->hints[class], start);
    }
    return 1;
}

void *malloc(u64 size) {
    return lock_free_allocate(size, GRANULE);
}

// What `__nv_aligned_device_malloc` calls.
void *__cuda_syscall_aligned_malloc(u64 size, u64 align) {
    return align == 0 || align & (align - 1) ? 0 : lock_free_allocate(size, align < GRANULE ? GRANULE : align);
}

void free(void *pointer) {
    lock_free_release(pointer);
}
