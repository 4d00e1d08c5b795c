//! The memory of device `malloc`: a header, two bits for each granule, and then the granules.
//!
//! The bits start as zeros. `builtins/heap.c` has the allocator.

const GRANULE_BYTES: u64 = 32;
const HEADER_BYTES: u64 = 256;

/// Where the granules start in a heap that can hand out `capacity` bytes.
pub fn bookkeeping_bytes(capacity: u64) -> u64 {
    (HEADER_BYTES + capacity.div_ceil(64 * GRANULE_BYTES) * 16).next_multiple_of(HEADER_BYTES)
}

/// The first words of such a heap at `address`. The rest of its header is zero.
pub fn header(address: u64, capacity: u64) -> [u64; 2] {
    [capacity / GRANULE_BYTES, address + bookkeeping_bytes(capacity)]
}
