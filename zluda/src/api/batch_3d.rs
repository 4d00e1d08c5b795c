//! Batches of copies of boxes, between pointers and arrays.

use std::sync::Arc;

use cuda_sys::driver::*;

use super::batch::{check_batch, copy_with};
use super::convert::{Out, look_up, set_optional, slice};
use crate::error::{Error, Result, require};
use crate::runtime::copy::{Region, Transfer};
use crate::runtime::stream::Stream;
use crate::runtime::texture::array::{ARRAYS, Array};

super::entry_points! {
    cuMemcpy3DBatchAsync => copy_and_blame(count, operations, failed, flags, stream),
    cuMemcpy3DBatchAsync_v2 => copy_all(count, operations, flags, stream; &mut 0),
    cuMemcpy3DWithAttributesAsync => copy_one(operation, flags, stream),
}

/// Everything in it counts elements: an array's texels if the copy has an array, and otherwise bytes.
enum Operand {
    Array(Arc<Array>, CUoffset3D),
    Pointer { address: u64, row_length: usize, layer_height: usize },
}

impl Operand {
    fn new(given: &CUmemcpy3DOperand) -> Result<Self> {
        // SAFETY: any bits are valid in each member. Only the one that the type names is used.
        let (array, pointer) = unsafe { (given.op.array, given.op.ptr) };
        match given.type_ {
            CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_ARRAY => {
                Ok(Self::Array(look_up(&ARRAYS, array.array)?, array.offset))
            }
            CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_POINTER => Ok(Self::Pointer {
                address: pointer.ptr,
                row_length: pointer.rowLength,
                layer_height: pointer.layerHeight,
            }),
            other => Err(Error::INVALID_VALUE.because(format_args!("{} is no type of operand", other.0))),
        }
    }

    fn texel_bytes(&self) -> Option<usize> {
        if let Self::Array(array, _) = self { Some(array.shape.format.bytes()) } else { None }
    }

    fn region(&self, element: usize, extent @ [width, height, _]: [usize; 3]) -> Result<Region> {
        match *self {
            Self::Array(ref array, CUoffset3D { x, y, z }) => {
                array.region([x.saturating_mul(element), y, z], extent)
            }
            Self::Pointer { address, row_length, layer_height } => {
                let row = if row_length == 0 { width } else { row_length.saturating_mul(element) };
                let rows = if layer_height == 0 { height } else { layer_height };
                require!(
                    row >= width && rows >= height,
                    "an operand's rows and layers must hold the copy's extent"
                );
                Ok(Region { address, row_pitch: row as u64, slice_pitch: row.saturating_mul(rows) as u64 })
            }
        }
    }
}

unsafe fn copy(operation: &CUDA_MEMCPY3D_BATCH_OP, stream: &Stream) -> Result {
    let (to, from) = (Operand::new(&operation.dst)?, Operand::new(&operation.src)?);
    let element = to.texel_bytes().or(from.texel_bytes()).unwrap_or(1);
    require!(
        from.texel_bytes().is_none_or(|bytes| bytes == element),
        "the arrays of a copy must have texels of one size"
    );
    let extent =
        [operation.extent.width.saturating_mul(element), operation.extent.height, operation.extent.depth];
    require!(!extent.contains(&0), "a copy of a batch cannot be empty");
    let transfer = Transfer {
        to: to.region(element, extent)?,
        from: from.region(element, extent)?,
        extent: extent.map(|size| size as u64),
    };
    let attributes = CUmemcpyAttributes {
        srcAccessOrder: operation.srcAccessOrder,
        flags: operation.flags,
        ..Default::default()
    };
    // SAFETY: the caller vouches for its own memory.
    unsafe { copy_with(transfer, &attributes, stream) }
}

/// `failed` becomes the index of a copy that fails.
unsafe fn copy_all(
    count: usize,
    operations: *mut CUDA_MEMCPY3D_BATCH_OP,
    flags: u64,
    stream: Stream,
    failed: &mut usize,
) -> Result {
    check_batch(count, &stream)?;
    require!(flags == 0, "the flags must be zero");
    // SAFETY: the caller vouches for the operations, and for its own memory.
    unsafe {
        let mut operations = slice(operations, count)?.iter().enumerate();
        operations
            .try_for_each(|(index, operation)| copy(operation, &stream).inspect_err(|_| *failed = index))
    }
}

unsafe fn copy_and_blame(
    count: usize,
    operations: *mut CUDA_MEMCPY3D_BATCH_OP,
    failed: Option<Out<usize>>,
    flags: u64,
    stream: Stream,
) -> Result {
    let mut index = usize::MAX;
    // SAFETY: they are the same arguments.
    unsafe { copy_all(count, operations, flags, stream, &mut index) }
        .or_else(|error| set_optional(failed, index).and(Err(error)))
}

unsafe fn copy_one(operation: *mut CUDA_MEMCPY3D_BATCH_OP, flags: u64, stream: Stream) -> Result {
    require!(flags == 0, "the flags must be zero");
    // SAFETY: the caller vouches for the operation, and for its own memory.
    unsafe { copy(&slice(operation, 1)?[0], &stream) }
}
