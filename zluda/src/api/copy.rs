//! Copies.

use std::ffi::c_void;
use std::sync::Arc;

use cuda_sys::driver::*;

use super::context::given_or_current;
use super::convert::{Address, look_up};
use crate::error::{Error, Result, require};
use crate::runtime::context::Context;
use crate::runtime::copy::Claim::{Device, Unknown};
use crate::runtime::copy::Mode::{Asynchronous, Synchronous};
use crate::runtime::copy::{self, Claim, Mode, Region, Transfer};
use crate::runtime::stream::Stream;
use crate::runtime::texture::array::ARRAYS;

super::entry_points! {
    cuMemcpy => linear(to, from, size, stream; [Unknown, Unknown], Synchronous),
    cuMemcpyHtoD_v2 => linear(to, from, size, stream; [Device, Unknown], Synchronous),
    cuMemcpyDtoH_v2 => linear(to, from, size, stream; [Unknown, Device], Synchronous),
    cuMemcpyDtoD_v2 => linear(to, from, size, stream; [Device, Device], Synchronous),
    cuMemcpyAsync => linear(to, from, size, stream; [Unknown, Unknown], Asynchronous),
    cuMemcpyHtoDAsync_v2 => linear(to, from, size, stream; [Device, Unknown], Asynchronous),
    cuMemcpyDtoHAsync_v2 => linear(to, from, size, stream; [Unknown, Device], Asynchronous),
    cuMemcpyDtoDAsync_v2 => linear(to, from, size, stream; [Device, Device], Asynchronous),
    cuMemcpyPeer => peer(to, to_context, from, from_context, size, stream; Synchronous),
    cuMemcpyPeerAsync => peer(to, to_context, from, from_context, size, stream; Asynchronous),
    cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2 => plane(copy, stream; Synchronous),
    cuMemcpy2DAsync_v2 => plane(copy, stream; Asynchronous),
    cuMemcpy3D_v2 => volume(copy, stream; Synchronous),
    cuMemcpy3DAsync_v2 => volume(copy, stream; Asynchronous),
    cuMemcpy3DPeer => peer_volume(copy, stream; Synchronous),
    cuMemcpy3DPeerAsync => peer_volume(copy, stream; Asynchronous),
}

unsafe fn linear(
    to: Address,
    from: Address,
    size: usize,
    stream: Stream,
    claims: [Claim; 2],
    mode: Mode,
) -> Result {
    // SAFETY: the caller vouches for its own memory.
    unsafe { copy::copy(&stream, Transfer::linear(to.0, from.0, size), claims, mode) }
}

fn peer(
    to: Address,
    to_context: Arc<Context>,
    from: Address,
    from_context: Arc<Context>,
    size: usize,
    stream: Stream,
    mode: Mode,
) -> Result {
    // SAFETY: both sides are checked to lie in our allocations.
    let copy = || unsafe { linear(to, from, size, stream.clone(), [Device, Device], mode) };
    in_order_with([to_context, from_context], &stream, mode, copy)
}

/// A synchronous copy between contexts comes after their earlier work, and before their later work.
fn in_order_with(
    contexts: [Arc<Context>; 2],
    stream: &Stream,
    mode: Mode,
    copy: impl FnOnce() -> Result,
) -> Result {
    if mode == Asynchronous {
        return copy();
    }
    contexts.iter().try_for_each(|context| context.synchronize())?;
    copy()?;
    stream.synchronize()
}

/// One side of a copy in two or three dimensions.
struct Side {
    kind: CUmemorytype,
    host: *const c_void,
    device: CUdeviceptr,
    array: CUarray,
    origin: [usize; 3],
    pitch: usize,
    height: usize,
}

impl Side {
    fn resolve(&self, [width, rows, slices]: [usize; 3]) -> Result<(Region, Claim)> {
        let Self { origin: [x, y, z], pitch, height, .. } = *self;
        let (base, claim) = match self.kind {
            CUmemorytype::CU_MEMORYTYPE_HOST => (self.host as u64, Unknown),
            CUmemorytype::CU_MEMORYTYPE_DEVICE => (self.device, Device),
            CUmemorytype::CU_MEMORYTYPE_UNIFIED => (self.device, Unknown),
            CUmemorytype::CU_MEMORYTYPE_ARRAY => {
                return Ok((
                    look_up(&ARRAYS, self.array)?.region(self.origin, [width, rows, slices])?,
                    Device,
                ));
            }
            other => {
                return Err(Error::INVALID_VALUE.because(format_args!("{} is no memory type", other.0)));
            }
        };
        let within = |start: usize, size, limit| start.checked_add(size).is_some_and(|end| end <= limit);
        require!(
            rows == 1 || within(x, width, pitch),
            "{width} bytes from byte {x} of a row do not fit its pitch of {pitch}"
        );
        require!(
            slices == 1 || within(y, rows, height),
            "{rows} rows from row {y} do not fit a height of {height}"
        );
        let offset = || z.checked_mul(height)?.checked_add(y)?.checked_mul(pitch)?.checked_add(x);
        let address =
            offset().and_then(|offset| base.checked_add(offset as u64)).ok_or(Error::INVALID_VALUE)?;
        let slice_pitch = pitch.saturating_mul(height) as u64;
        Ok((Region { address, row_pitch: pitch as u64, slice_pitch }, claim))
    }
}

/// The destination and the source of any of CUDA's three structures, given their `[z, height]`.
macro_rules! sides {
    ($copy:ident, $to:expr, $from:expr) => {
        [
            Side {
                kind: $copy.dstMemoryType,
                host: $copy.dstHost,
                device: $copy.dstDevice,
                array: $copy.dstArray,
                origin: [$copy.dstXInBytes, $copy.dstY, $to[0]],
                pitch: $copy.dstPitch,
                height: $to[1],
            },
            Side {
                kind: $copy.srcMemoryType,
                host: $copy.srcHost,
                device: $copy.srcDevice,
                array: $copy.srcArray,
                origin: [$copy.srcXInBytes, $copy.srcY, $from[0]],
                pitch: $copy.srcPitch,
                height: $from[1],
            },
        ]
    };
    ($copy:ident) => {
        sides!($copy, [$copy.dstZ, $copy.dstHeight], [$copy.srcZ, $copy.srcHeight])
    };
}

/// What a copy moves, and what it claims of its destination and its source. An empty one is not checked.
fn resolve([to, from]: [Side; 2], extent: [usize; 3]) -> Result<(Transfer, [Claim; 2])> {
    if extent.contains(&0) {
        return Ok((Transfer::linear(0, 0, 0), [Unknown; 2]));
    }
    let ((to, to_claim), (from, from_claim)) = (to.resolve(extent)?, from.resolve(extent)?);
    Ok((Transfer { to, from, extent: extent.map(|size| size as u64) }, [to_claim, from_claim]))
}

/// [`resolve`], for the structure that describes any copy.
pub(super) fn resolve_3d(copy: &CUDA_MEMCPY3D) -> Result<(Transfer, [Claim; 2])> {
    require!(copy.srcLOD == 0 && copy.dstLOD == 0, "srcLOD and dstLOD must be zero");
    resolve(sides!(copy), [copy.WidthInBytes, copy.Height, copy.Depth])
}

unsafe fn strided(sides: [Side; 2], extent: [usize; 3], stream: &Stream, mode: Mode) -> Result {
    let (transfer, claims) = resolve(sides, extent)?;
    // SAFETY: the caller vouches for its own memory.
    unsafe { copy::copy(stream, transfer, claims, mode) }
}

unsafe fn plane(copy: &CUDA_MEMCPY2D, stream: Stream, mode: Mode) -> Result {
    // SAFETY: the caller vouches for its own memory.
    unsafe { strided(sides!(copy, [0; 2], [0; 2]), [copy.WidthInBytes, copy.Height, 1], &stream, mode) }
}

unsafe fn volume(copy: &CUDA_MEMCPY3D, stream: Stream, mode: Mode) -> Result {
    let (transfer, claims) = resolve_3d(copy)?;
    // SAFETY: the caller vouches for its own memory.
    unsafe { copy::copy(&stream, transfer, claims, mode) }
}

unsafe fn peer_volume(copy: &CUDA_MEMCPY3D_PEER, stream: Stream, mode: Mode) -> Result {
    let contexts = [given_or_current(copy.dstContext)?, given_or_current(copy.srcContext)?];
    let extent = [copy.WidthInBytes, copy.Height, copy.Depth];
    // SAFETY: the caller vouches for its own memory.
    in_order_with(contexts, &stream, mode, || unsafe { strided(sides!(copy), extent, &stream, mode) })
}
