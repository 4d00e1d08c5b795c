//! Stream memory operations.

use std::ffi::c_uint;
use std::sync::Arc;

use cuda_sys::driver::{CUstreamBatchMemOpType as Type, CUstreamWaitValue_flags as WaitFlags, *};

use super::convert::{self, check_flags};
use crate::error::{Error, Result, require};
use crate::runtime::context::Context;
use crate::runtime::mem_op::{Batch, MemOp, Test, Word};
use crate::runtime::stream::Stream;

super::entry_points! {
    cuStreamWaitValue32_v2 | cuStreamWaitValue32 =>
        single::<u32>(stream, address, value, flags; Type::CU_STREAM_MEM_OP_WAIT_VALUE_32),
    cuStreamWaitValue64_v2 | cuStreamWaitValue64 =>
        single::<u64>(stream, address, value, flags; Type::CU_STREAM_MEM_OP_WAIT_VALUE_64),
    cuStreamWriteValue32_v2 | cuStreamWriteValue32 =>
        single::<u32>(stream, address, value, flags; Type::CU_STREAM_MEM_OP_WRITE_VALUE_32),
    cuStreamWriteValue64_v2 | cuStreamWriteValue64 =>
        single::<u64>(stream, address, value, flags; Type::CU_STREAM_MEM_OP_WRITE_VALUE_64),
    cuStreamBatchMemOp_v2 | cuStreamBatchMemOp => several(stream, count, operations, flags),
}

fn single<T: Into<u64>>(
    stream: Stream,
    address: CUdeviceptr,
    value: T,
    flags: c_uint,
    operation: Type,
) -> Result {
    // Waits and writes are laid out alike.
    let mut given = CUstreamBatchMemOpParams::default();
    given.waitValue.operation = operation;
    given.waitValue.address = address;
    given.waitValue.__bindgen_anon_1.value64 = value.into();
    given.waitValue.flags = flags;
    // SAFETY: it is one operation, with its member set.
    unsafe { several(stream, 1, &mut given, 0) }
}

unsafe fn several(
    stream: Stream,
    count: c_uint,
    first: *mut CUstreamBatchMemOpParams,
    flags: c_uint,
) -> Result {
    // SAFETY: the caller vouches for the operations.
    unsafe { batch(stream.context.clone(), count, first, flags) }?.submit(&stream)
}

/// # Safety
/// `first` must point to `count` operations, each with the member set that its type names.
pub unsafe fn batch(
    context: Arc<Context>,
    count: c_uint,
    first: *const CUstreamBatchMemOpParams,
    flags: c_uint,
) -> Result<Arc<Batch>> {
    check_flags(flags, 0)?;
    require!(count < 256, "a batch must have fewer than 256 operations, not {count}");
    // SAFETY: the caller vouches for the operations.
    let (given, operations) = unsafe {
        let given = convert::slice(first, count as usize)?;
        (given.to_vec(), given.iter().map(|one| operation(one)).collect::<Result<_>>()?)
    };
    let batch = Batch { context, operations, given };
    batch.check().map(|()| Arc::new(batch))
}

unsafe fn operation(given: &CUstreamBatchMemOpParams) -> Result<MemOp> {
    // SAFETY: the type says which member is set, and waits and writes are laid out alike.
    unsafe {
        let access = &given.waitValue;
        let narrow =
            || Word { address: access.address, size: 4, value: access.__bindgen_anon_1.value.into() };
        let wide = || Word { address: access.address, size: 8, value: access.__bindgen_anon_1.value64 };
        match given.operation {
            Type::CU_STREAM_MEM_OP_WAIT_VALUE_32 => wait(narrow(), access.flags),
            Type::CU_STREAM_MEM_OP_WAIT_VALUE_64 => wait(wide(), access.flags),
            Type::CU_STREAM_MEM_OP_WRITE_VALUE_32 => write(narrow(), access.flags),
            Type::CU_STREAM_MEM_OP_WRITE_VALUE_64 => write(wide(), access.flags),
            Type::CU_STREAM_MEM_OP_BARRIER => {
                let known = CUstreamMemoryBarrier_flags::CU_STREAM_MEMORY_BARRIER_TYPE_GPU.0;
                check_flags(given.memoryBarrier.flags, known).map(|()| MemOp::Barrier)
            }
            Type::CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES => Err(cannot_flush()),
            Type::CU_STREAM_MEM_OP_ATOMIC_REDUCTION => {
                Err(Error::NOT_SUPPORTED.because("a stream cannot make atomic reductions; launch a kernel"))
            }
            Type(other) => Err(Error::INVALID_VALUE.because(format_args!("{other} is no memory operation"))),
        }
    }
}

fn cannot_flush() -> Error {
    Error::NOT_SUPPORTED
        .because("the device cannot flush remote writes, as its attribute CAN_FLUSH_REMOTE_WRITES says")
}

fn wait(word: Word, flags: c_uint) -> Result<MemOp> {
    if flags & WaitFlags::CU_STREAM_WAIT_VALUE_FLUSH.0 != 0 {
        return Err(cannot_flush());
    }
    check_flags(flags, WaitFlags::CU_STREAM_WAIT_VALUE_NOR.0)?;
    Ok(MemOp::Wait(word, [Test::AtLeast, Test::Equal, Test::And, Test::Nor][flags as usize]))
}

fn write(word: Word, flags: c_uint) -> Result<MemOp> {
    check_flags(flags, CUstreamWriteValue_flags::CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER.0)?;
    Ok(MemOp::Write(word, flags == 0))
}
