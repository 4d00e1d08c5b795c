//! Batches of linear copies, of prefetches and of discards.

use std::iter::repeat_n;

use cuda_sys::driver::CUmemcpySrcAccessOrder as SourceOrder;
use cuda_sys::driver::*;

use super::convert::{Out, check_flags, set_optional, slice};
use crate::error::{Result, require};
use crate::runtime::copy::{self, Claim, Mode, Transfer};
use crate::runtime::location::Location;
use crate::runtime::managed::Span;
use crate::runtime::memory;
use crate::runtime::stream::{Role, Stream};

super::entry_points! {
    cuMemcpyBatchAsync => copy_and_blame(to, from, sizes, count, attributes, firsts, kinds, failed, stream),
    cuMemcpyBatchAsync_v2 => copy_all(to, from, sizes, count, attributes, firsts, kinds, stream; &mut 0),
    cuMemcpyWithAttributesAsync => copy_one(to, from, size, attributes, stream),
    cuMemPrefetchBatchAsync | cuMemDiscardAndPrefetchBatchAsync => prefetch(addresses, sizes, count, places, firsts, kinds, flags, stream),
    cuMemDiscardBatchAsync => discard(addresses, sizes, count, flags, stream),
}

pub(super) fn check_batch(count: usize, stream: &Stream) -> Result {
    require!(count != 0, "the batch is empty");
    require!(stream.lane.role != Role::Legacy, "a batch cannot use the legacy null stream");
    stream.context.health.check()
}

/// The value for each of `count` operations, where each of `values` holds from its index in `firsts` on.
///
/// # Safety
/// Unless they are null, both arrays must have `kinds` items.
unsafe fn spread<T: Copy>(
    values: *const T,
    firsts: *const usize,
    kinds: usize,
    count: usize,
) -> Result<Vec<T>> {
    // SAFETY: the caller vouches for the items.
    let (values, firsts) = unsafe { (slice(values, kinds)?, slice(firsts, kinds)?) };
    let bounds = [firsts, &[count]].concat();
    require!(
        bounds[0] == 0 && bounds.is_sorted_by(|a, b| a < b),
        "the indices must start at 0, rise, and stay below the batch's {count} operations"
    );
    Ok(values
        .iter()
        .zip(bounds.windows(2))
        .flat_map(|(&value, ends)| repeat_n(value, ends[1] - ends[0]))
        .collect())
}

pub(super) unsafe fn copy_with(
    transfer: Transfer,
    attributes: &CUmemcpyAttributes,
    stream: &Stream,
) -> Result {
    let CUmemcpyAttributes { srcAccessOrder: order, flags, .. } = *attributes;
    check_flags(flags, CUmemcpyFlags::CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE.0)?;
    let known =
        SourceOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM.0..=SourceOrder::CU_MEMCPY_SRC_ACCESS_ORDER_ANY.0;
    require!(known.contains(&order.0), "{} is no order of access to a source", order.0);
    // An asynchronous copy reads a pageable source during the call, and any other in the stream's order.
    let is_pageable = memory::find(transfer.from.address).is_none_or(|source| !source.is_mapped());
    let in_order = order == SourceOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    let mode = if is_pageable && in_order { Mode::Synchronous } else { Mode::Asynchronous };
    // SAFETY: the caller vouches for its own memory.
    unsafe { copy::copy(stream, transfer, [Claim::Unknown; 2], mode) }?;
    let is_fleeting = order == SourceOrder::CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    if is_fleeting && !is_pageable { stream.synchronize() } else { Ok(()) }
}

unsafe fn copy_one(
    to: u64,
    from: u64,
    size: usize,
    attributes: *mut CUmemcpyAttributes,
    stream: Stream,
) -> Result {
    // SAFETY: the caller vouches for the attributes, and for its own memory.
    unsafe { copy_with(Transfer::linear(to, from, size), &slice(attributes, 1)?[0], &stream) }
}

/// `failed` becomes the index of a copy that fails.
#[expect(clippy::too_many_arguments, reason = "CUDA's signature")]
unsafe fn copy_all(
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    firsts: *mut usize,
    kinds: usize,
    stream: Stream,
    failed: &mut usize,
) -> Result {
    check_batch(count, &stream)?;
    // SAFETY: the caller vouches for the arrays, and for its own memory.
    unsafe {
        let (to, from, sizes) = (slice(to, count)?, slice(from, count)?, slice(sizes, count)?);
        spread(attributes, firsts, kinds, count)?.iter().enumerate().try_for_each(|(index, attributes)| {
            copy_with(Transfer::linear(to[index], from[index], sizes[index]), attributes, &stream)
                .inspect_err(|_| *failed = index)
        })
    }
}

#[expect(clippy::too_many_arguments, reason = "CUDA's signature")]
unsafe fn copy_and_blame(
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    firsts: *mut usize,
    kinds: usize,
    out: Option<Out<usize>>,
    stream: Stream,
) -> Result {
    let mut failed = usize::MAX;
    // SAFETY: the caller vouches for the arrays, and for its own memory.
    let outcome = unsafe { copy_all(to, from, sizes, count, attributes, firsts, kinds, stream, &mut failed) };
    outcome.or_else(|error| set_optional(out, failed).and(Err(error)))
}

unsafe fn spans(
    addresses: *mut u64,
    sizes: *mut usize,
    count: usize,
    flags: u64,
    stream: &Stream,
) -> Result<Vec<Span>> {
    check_batch(count, stream)?;
    require!(flags == 0, "the flags must be 0");
    // SAFETY: the caller vouches for the arrays.
    let (addresses, sizes) = unsafe { (slice(addresses, count)?, slice(sizes, count)?) };
    addresses.iter().zip(sizes).map(|(&address, &size)| Span::new(address, size)).collect()
}

#[expect(clippy::too_many_arguments, reason = "CUDA's signature")]
unsafe fn prefetch(
    addresses: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    places: *mut CUmemLocation,
    firsts: *mut usize,
    kinds: usize,
    flags: u64,
    stream: Stream,
) -> Result {
    // SAFETY: the caller vouches for the arrays.
    let (spans, places) =
        unsafe { (spans(addresses, sizes, count, flags, &stream)?, spread(places, firsts, kinds, count)?) };
    let places = places.into_iter().map(Location::new).collect::<Result<Vec<_>>>()?;
    spans.iter().zip(places).try_for_each(|(span, place)| span.prefetch(place, &stream))
}

/// A hint that the contents are not needed, so keeping them is right too.
unsafe fn discard(
    addresses: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    flags: u64,
    stream: Stream,
) -> Result {
    // SAFETY: the caller vouches for the arrays.
    unsafe { spans(addresses, sizes, count, flags, &stream) }.map(drop)
}
