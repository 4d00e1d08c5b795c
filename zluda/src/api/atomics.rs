//! Which atomic operations of a device are atomic to the host, or to another device.

use std::ffi::c_uint;

use cuda_sys::driver::CUatomicOperation as Operation;
use cuda_sys::driver::CUatomicOperationCapability as Capability;

use super::convert::{slice, store};
use crate::error::{Error, Result, require};
use crate::runtime::device::Device;

super::entry_points! {
    cuDeviceGetHostAtomicCapabilities => with_host(out, operations, count, device),
    cuDeviceGetP2PAtomicCapabilities => with_peer(out, operations, count, device, peer),
}

/// The forms that compute capability 8.6 has.
fn forms(operation: Operation) -> Result<c_uint> {
    const REDUCTION: c_uint = Capability::CU_ATOMIC_CAPABILITY_REDUCTION.0;
    const WORD: c_uint =
        Capability::CU_ATOMIC_CAPABILITY_UNSIGNED.0 | Capability::CU_ATOMIC_CAPABILITY_SCALAR_32.0;
    const SCALAR: c_uint =
        WORD | Capability::CU_ATOMIC_CAPABILITY_SIGNED.0 | Capability::CU_ATOMIC_CAPABILITY_SCALAR_64.0;
    Ok(match operation {
        Operation::CU_ATOMIC_OPERATION_INTEGER_INCREMENT
        | Operation::CU_ATOMIC_OPERATION_INTEGER_DECREMENT => WORD | REDUCTION,
        Operation::CU_ATOMIC_OPERATION_EXCHANGE | Operation::CU_ATOMIC_OPERATION_CAS => SCALAR,
        Operation::CU_ATOMIC_OPERATION_FLOAT_MIN | Operation::CU_ATOMIC_OPERATION_FLOAT_MAX => 0,
        _ if operation.0 < Operation::CU_ATOMIC_OPERATION_MAX.0 => SCALAR | REDUCTION,
        _ => return Err(Error::INVALID_VALUE.because(format_args!("{} is no atomic operation", operation.0))),
    })
}

unsafe fn answer(out: *mut c_uint, operations: *const Operation, count: c_uint, is_native: bool) -> Result {
    require!(count != 0, "the list of operations is empty");
    let native = |&operation| forms(operation).map(|forms| if is_native { forms } else { 0 });
    // SAFETY: both arrays have `count` items.
    unsafe {
        let answers = slice(operations, count as usize)?.iter().map(native).collect::<Result<Vec<_>>>()?;
        store(out, answers.len(), &answers).map(drop)
    }
}

unsafe fn with_host(
    out: *mut c_uint,
    operations: *const Operation,
    count: c_uint,
    device: &Device,
) -> Result {
    // SAFETY: the caller vouches for the arrays.
    unsafe { answer(out, operations, count, device.ze.host_memory.concurrent_atomics) }
}

unsafe fn with_peer(
    out: *mut c_uint,
    operations: *const Operation,
    count: c_uint,
    device: &Device,
    peer: &Device,
) -> Result {
    if device.ordinal == peer.ordinal {
        return Err(Error::INVALID_DEVICE);
    }
    // SAFETY: the caller vouches for the arrays.
    unsafe { answer(out, operations, count, device.ze.shares_atomics_with(&peer.ze)?) }
}
