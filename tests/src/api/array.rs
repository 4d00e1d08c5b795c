//! Arrays, mipmapped arrays, and their copies.

use std::ptr::{null, null_mut};

use cuda_sys::driver::CUarray_format as F;
use cuda_sys::driver::*;

use super::support::*;
use crate::arrays::{array, contents, descriptor, fill};
use crate::cuda::{Buffer, attribute, context};
use crate::{Case, case, fails, get, ok};

const ARRAY: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_ARRAY;
const SHORT: F = F::CU_AD_FORMAT_UNSIGNED_INT16;

pub fn cases() -> Vec<Case> {
    vec![
        case!(rows_pass_through_arrays),
        case!(boxes_copy_only_their_own_texels),
        case!(batches_count_in_texels).reports(&["must hold the copy's extent"]),
        case!(mipmaps_halve_their_axes).reports(&["destroy that", "no live array", "no live mipmap"]),
        case!(bad_arrays_are_refused).reports(&[
            "needs a width",
            "needs a height",
            "count of layers",
            "square faces",
            "square faces",
            "gathering",
            "at most [131072, 65536, 0]",
            "unknown flag",
            "1, 2 or 4 channels",
            "no format",
            "block-compressed",
            "sparse arrays",
            "use cuArray3DGetDescriptor",
            "run past the array",
            "not the start of a texel",
            "whole texels of one size",
            "no live array",
            "no live array",
        ]),
    ]
}

fn rows_pass_through_arrays() {
    let (stream, source, device) = (blocking_stream(), [1u16, 2, 3, 4, 5], Buffer::<u16>::zeroed(5));
    let shape = CUDA_ARRAY_DESCRIPTOR { Width: 8, Height: 0, Format: SHORT, NumChannels: 1 };
    let [first, second] = [(); 2].map(|()| get!(|array| cuArrayCreate_v2(array, &shape)));
    let found: CUDA_ARRAY_DESCRIPTOR = get!(|found| cuArrayGetDescriptor_v2(found, first));
    assert_eq!((found.Width, found.Height, found.Format, found.NumChannels), (8, 0, SHORT, 1));

    let (mut middle, mut end) = ([0u16; 5], [0u16; 5]);
    ok!(cuMemcpyHtoA_v2(first, 6, source.as_ptr().cast(), 10));
    ok!(cuMemcpyAtoA_v2(second, 2, first, 6, 10));
    ok!(cuMemcpyAtoD_v2(device.address, second, 2, 10));
    ok!(cuMemcpyDtoA_v2(first, 0, device.address, 10));
    ok!(cuMemcpyAtoHAsync_v2(middle.as_mut_ptr().cast(), first, 6, 10, stream));
    ok!(cuMemcpyHtoAAsync_v2(second, 4, middle.as_ptr().cast(), 10, stream));
    ok!(cuMemcpyAtoH_v2(end.as_mut_ptr().cast(), second, 2, 10));
    assert_eq!((middle, end), ([4, 5, 3, 4, 5], [1, 4, 5, 3, 4]));
    ok!(cuArrayDestroy(first));
}

fn boxes_copy_only_their_own_texels() {
    let (from, to) = (
        array(descriptor(SHORT, 1, [5, 4, 3], 0)),
        array(descriptor(SHORT, 1, [9, 3, 4], CUDA_ARRAY3D_LAYERED)),
    );
    fill(from, &(1..=120).collect::<Vec<u8>>());
    fill(to, &[0; 216]);
    let copy = CUDA_MEMCPY3D_PEER {
        srcMemoryType: ARRAY,
        srcArray: from,
        srcXInBytes: 2,
        srcY: 2,
        srcZ: 1,
        dstMemoryType: ARRAY,
        dstArray: to,
        dstXInBytes: 10,
        dstY: 1,
        dstZ: 2,
        WidthInBytes: 8,
        Height: 2,
        Depth: 2,
        ..Default::default()
    };
    ok!(cuMemcpy3DPeer(&CUDA_MEMCPY3D_PEER { Depth: 1, ..copy }));
    ok!(cuMemcpy3DPeerAsync(&CUDA_MEMCPY3D_PEER { srcZ: 2, dstZ: 3, Depth: 1, ..copy }, blocking_stream()));
    let wanted = |index: usize| match (index % 18, index / 18 % 3, index / 54) {
        (x @ 10.., y @ 1.., z @ 2..) => (1 + (z - 1) * 40 + (y + 1) * 10 + x - 8) as u8,
        _ => 0,
    };
    assert_eq!(contents(to, 216), (0..216).map(wanted).collect::<Vec<_>>());

    let (plane, device) = (array(descriptor(SHORT, 1, [3, 3, 0], 0)), Buffer::<u8>::zeroed(12));
    fill(plane, &(1..=18).collect::<Vec<u8>>());
    ok!(cuMemcpy2D_v2(&CUDA_MEMCPY2D {
        srcMemoryType: ARRAY,
        srcArray: plane,
        srcXInBytes: 2,
        srcY: 1,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        dstDevice: device.address,
        dstPitch: 6,
        WidthInBytes: 4,
        Height: 2,
        ..Default::default()
    }));
    assert_eq!(device.to_vec(), [9, 10, 11, 12, 0, 0, 15, 16, 17, 18, 0, 0]);
}

fn batches_count_in_texels() {
    let (stream, volume) = (blocking_stream(), array(descriptor(SHORT, 1, [3, 2, 3], 0)));
    let (source, packed): (Vec<u16>, _) = ((1..=12).collect(), Buffer::<u16>::zeroed(4));
    fill(volume, &[0; 36]);
    let mut in_volume = CUmemcpy3DOperand {
        type_: CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_ARRAY,
        ..Default::default()
    };
    (in_volume.op.array.array, in_volume.op.array.offset) = (volume, CUoffset3D { x: 1, y: 1, z: 1 });
    let pointer = |address, row_length, layer_height| {
        let mut operand = CUmemcpy3DOperand {
            type_: CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_POINTER,
            ..Default::default()
        };
        (operand.op.ptr.ptr, operand.op.ptr.rowLength, operand.op.ptr.layerHeight) =
            (address, row_length, layer_height);
        operand
    };
    let copy = |dst, src| CUDA_MEMCPY3D_BATCH_OP {
        dst,
        src,
        extent: CUextent3D { width: 2, height: 1, depth: 2 },
        srcAccessOrder: CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
        flags: 0,
    };
    ok!(cuMemcpy3DBatchAsync_v2(1, &mut copy(in_volume, pointer(address(&source), 3, 2)), 0, stream));
    ok!(cuMemcpy3DWithAttributesAsync(&mut copy(pointer(packed.address, 0, 0), in_volume), 0, stream));
    assert_eq!(packed.to_vec(), [1, 2, 7, 8]);
    assert_eq!(contents(volume, 36)[18..], [0, 0, 1, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 0, 8, 0]);

    let (mut batch, mut failed) = ([2, 1].map(|row| copy(in_volume, pointer(packed.address, row, 0))), 0);
    fails!(INVALID_VALUE, cuMemcpy3DBatchAsync(2, batch.as_mut_ptr(), &mut failed, 0, stream));
    assert_eq!(failed, 1);
}

fn mipmaps_halve_their_axes() {
    context();
    let free = || get!(|free| cuMemGetInfo_v2(free, null_mut()));
    let (before, mut last) = (free(), (null_mut(), null_mut()));
    for (flags, depths) in [(0, [6, 3, 1, 1]), (CUDA_ARRAY3D_LAYERED, [6; 4])] {
        let mipmap =
            get!(|mipmap| cuMipmappedArrayCreate(mipmap, &descriptor(SHORT, 2, [13, 4, 6], flags), 99));
        let levels = [0, 1, 2, 3].map(|level| get!(|array| cuMipmappedArrayGetLevel(array, mipmap, level)));
        let shapes = levels.map(|level| get!(|shape| cuArray3DGetDescriptor_v2(shape, level)));
        assert_eq!(shapes.map(|shape| (shape.Width, shape.Height)), [(13, 4), (6, 2), (3, 1), (1, 1)]);
        assert_eq!(shapes.map(|shape| shape.Depth), depths);
        fails!(INVALID_VALUE, cuMipmappedArrayGetLevel(&mut null_mut(), mipmap, 4));
        fails!(INVALID_VALUE, cuArrayDestroy(levels[1]));
        assert!(free() < before);
        ok!(cuMipmappedArrayDestroy(mipmap));
        last = (mipmap, levels[0]);
    }
    assert_eq!(free(), before);
    fails!(INVALID_HANDLE, cuArrayDestroy(last.1));
    fails!(INVALID_HANDLE, cuMipmappedArrayDestroy(last.0));
}

fn bad_arrays_are_refused() {
    context();
    let widest = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH) as usize;
    array(descriptor(SHORT, 1, [widest, 1, 0], 0));
    let shapes = [
        ([0, 1, 0], 0),
        ([1, 0, 1], 0),
        ([1, 1, 0], CUDA_ARRAY3D_LAYERED),
        ([2, 3, 6], CUDA_ARRAY3D_CUBEMAP),
        ([2, 2, 12], CUDA_ARRAY3D_CUBEMAP),
        ([2, 2, 2], CUDA_ARRAY3D_TEXTURE_GATHER),
        ([widest + 1, 1, 0], 0),
        ([1, 1, 1], 1 << 20),
    ];
    let out = &mut null_mut();
    for (extent, flags) in shapes {
        fails!(INVALID_VALUE, cuArray3DCreate_v2(out, &descriptor(SHORT, 1, extent, flags)));
    }
    fails!(INVALID_VALUE, cuArray3DCreate_v2(out, null()));
    fails!(INVALID_VALUE, cuArray3DCreate_v2(out, &descriptor(SHORT, 3, [1; 3], 0)));
    fails!(INVALID_VALUE, cuArray3DCreate_v2(out, &descriptor(F(7), 1, [1; 3], 0)));
    fails!(NOT_SUPPORTED, cuArray3DCreate_v2(out, &descriptor(F::CU_AD_FORMAT_BC7_UNORM, 4, [4, 4, 0], 0)));
    fails!(NOT_SUPPORTED, cuArray3DCreate_v2(out, &descriptor(SHORT, 1, [1; 3], CUDA_ARRAY3D_SPARSE)));
    fails!(OUT_OF_MEMORY, cuArray3DCreate_v2(out, &descriptor(SHORT, 4, [16384; 3], 0)));
    fails!(
        INVALID_VALUE,
        cuArrayGetDescriptor_v2(&mut Default::default(), array(descriptor(SHORT, 1, [1; 3], 0)))
    );

    let ([narrow, wide], bytes) =
        ([1, 2].map(|channels| array(descriptor(SHORT, channels, [4, 0, 0], 0))), [0u8; 16]);
    fails!(INVALID_VALUE, cuMemcpyHtoA_v2(narrow, 2, bytes.as_ptr().cast(), 8));
    fails!(INVALID_VALUE, cuMemcpyHtoA_v2(narrow, 1, bytes.as_ptr().cast(), 2));
    fails!(INVALID_VALUE, cuMemcpyAtoA_v2(narrow, 0, wide, 0, 4));
    fails!(INVALID_HANDLE, cuMemcpyHtoA_v2(null_mut(), 0, bytes.as_ptr().cast(), 2));
    ok!(cuDevicePrimaryCtxReset_v2(0));
    fails!(INVALID_HANDLE, cuArrayDestroy(wide));
}
