//! Copies and fills.

use std::ptr::{null, null_mut};

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Buffer, context};
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(data_passes_through_every_kind_of_memory),
        case!(pageable_memory_is_done_with_on_return),
        case!(regions_copy_only_their_own_bytes),
        case!(fills_write_only_their_own_bytes),
        case!(narrow_fills_and_unaligned_planes),
        case!(copies_cross_contexts),
        case!(bad_ranges_are_refused).reports(&[
            "cuMemcpyHtoD_v2: the destination of 64 bytes…runs 4 bytes past the end…of 64 bytes; check",
            "cuMemcpyDtoHAsync_v2: the source of 65 bytes…runs 1 bytes past",
            "the destination…is in no device allocation",
            "the source is a null pointer",
            "past the end of memory",
            "cuMemsetD32_v2…runs 4 bytes past",
            "multiples of 4 bytes",
            "cuMemsetD2D8_v2…runs 1 bytes past",
            "do not fit its pitch",
        ]),
    ]
}

fn data_passes_through_every_kind_of_memory() {
    let source: Vec<u32> = (0..1000).collect();
    let (a, b, host, stream) =
        (Buffer::<u32>::zeroed(1000), Buffer::<u32>::zeroed(1000), pinned(1000), blocking_stream());
    let (mut middle, mut end) = (vec![0u32; 1000], vec![0u32; 1000]);
    ok!(cuMemcpy(a.address, address(&source), 4000));
    ok!(cuMemcpyDtoD_v2(b.address, a.address, 4000));
    ok!(cuMemcpyDtoHAsync_v2(host.as_mut_ptr().cast(), b.address, 4000, stream));
    ok!(cuMemcpyHtoDAsync_v2(a.address, host[1..].as_ptr().cast(), 3996, stream));
    ok!(cuMemcpyDtoDAsync_v2(b.address, a.address + 4, 3996, stream));
    ok!(cuMemcpyAsync(middle.as_mut_ptr() as u64, b.address, 4000, stream));
    ok!(cuMemcpy(end.as_mut_ptr() as u64, address(&middle), 4000));
    assert_eq!(end, (2..1000).chain([999, 999]).collect::<Vec<_>>());
    ok!(cuMemcpyHtoD_v2(0, null(), 0));
}

fn pageable_memory_is_done_with_on_return() {
    let stream = non_blocking_stream();
    let (small, large) = (Buffer::<u32>::zeroed(100), Buffer::<u32>::zeroed(1 << 20));
    let closed = gate(stream);
    for index in 0..100u32 {
        ok!(cuMemcpyHtoDAsync_v2(small.address + u64::from(index) * 4, (&raw const index).cast(), 4, stream));
    }
    drop(closed);

    let mut values = vec![7u32; 1 << 20];
    ok!(cuMemcpyHtoDAsync_v2(large.address, values.as_ptr().cast(), 4 << 20, stream));
    values.fill(0);
    ok!(cuMemcpyDtoHAsync_v2(values.as_mut_ptr().cast(), large.address, 4 << 20, stream));
    assert!(values.iter().all(|&value| value == 7));
    assert_eq!(small.to_vec(), (0..100).collect::<Vec<_>>());
}

fn regions_copy_only_their_own_bytes() {
    let source: Vec<u8> = (0..8 * 5 * 4).map(|index| index as u8 + 1).collect();
    let stream = blocking_stream();
    // Gaps between rows, between slices only, and nowhere; then single rows and a single slice.
    for (extent, [pitch, height], [x, y, z]) in [
        ([3, 2, 2], [11, 6], [2, 1, 1]),
        ([8, 3, 3], [8, 4], [0, 1, 0]),
        ([8, 5, 4], [8, 5], [0, 0, 0]),
        ([5, 1, 3], [7, 2], [1, 1, 1]),
        ([5, 4, 1], [7, 9], [1, 1, 2]),
    ] {
        let mut expected = vec![0u8; pitch * height * 4];
        for (slice, row) in (0..extent[2]).flat_map(|slice| (0..extent[1]).map(move |row| (slice, row))) {
            expected[((z + slice) * height + y + row) * pitch + x..][..extent[0]]
                .copy_from_slice(&source[((z + slice) * 5 + y + row) * 8 + x..][..extent[0]]);
        }
        let device = Buffer::<u8>::zeroed(expected.len());
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
            srcHost: source.as_ptr().cast(),
            srcPitch: 8,
            srcHeight: 5,
            srcXInBytes: x,
            srcY: y,
            srcZ: z,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstDevice: device.address,
            dstPitch: pitch,
            dstHeight: height,
            dstXInBytes: x,
            dstY: y,
            dstZ: z,
            WidthInBytes: extent[0],
            Height: extent[1],
            Depth: extent[2],
            ..Default::default()
        };
        ok!(cuMemcpy3D_v2(&copy));
        assert_eq!(device.to_vec(), expected, "{extent:?}");
        ok!(cuMemsetD8_v2(device.address, 0, expected.len()));
        ok!(cuMemcpy3DAsync_v2(&copy, stream));
        assert_eq!(device.to_vec(), expected, "{extent:?}");
    }

    let (device, mut host) = (Buffer::from_slice(&source), [0u8; 6]);
    ok!(cuMemcpy2D_v2(&CUDA_MEMCPY2D { srcXInBytes: 1, srcY: 2, ..two_by_two(&device, &mut host) }));
    assert_eq!(host, [18, 19, 0, 26, 27, 0]);
}

fn two_by_two(from: &Buffer<u8>, to: &mut [u8; 6]) -> CUDA_MEMCPY2D {
    CUDA_MEMCPY2D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcDevice: from.address,
        srcPitch: 8,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        dstHost: to.as_mut_ptr().cast(),
        dstPitch: 3,
        WidthInBytes: 2,
        Height: 2,
        ..Default::default()
    }
}

fn fills_write_only_their_own_bytes() {
    let line = Buffer::<u8>::zeroed(16);
    ok!(cuMemsetD8_v2(line.address + 1, 9, 2));
    ok!(cuMemsetD16Async(line.address + 4, 0x0201, 1, null_mut()));
    ok!(cuMemsetD32_v2(line.address + 8, 0x0403_0201, 2));
    assert_eq!(line.to_vec(), [0, 9, 9, 0, 1, 2, 0, 0, 1, 2, 3, 4, 1, 2, 3, 4]);

    for rows in [1, 2, 7, 8] {
        let plane = Buffer::<u16>::zeroed(5 * 9);
        ok!(cuMemsetD2D16_v2(plane.address + 2, 10, 0xabcd, 3, rows));
        let expected = [[0, 0xabcd, 0xabcd, 0xabcd, 0].repeat(rows), vec![0; 5 * (9 - rows)]].concat();
        assert_eq!(plane.to_vec(), expected);
    }

    let host = pinned(1 << 20);
    ok!(cuMemsetD32_v2(address(host), 5, host.len()));
    assert!(host.iter().rev().all(|&value| value == 5));
}

fn copies_cross_contexts() {
    let (first, source) = (context(), Buffer::from_slice(&[1u32, 2]));
    kernel("affine").launch(1, 2, &[&source, &2u32, &0u32]);
    let second = get!(|context| cuCtxCreate_v2(context, 0, 0));
    let target = Buffer::<u32>::zeroed(2);
    ok!(cuMemcpyPeer(target.address, second, source.address, first, 8));
    assert_eq!(target.to_vec(), [2, 4]);
}

fn bad_ranges_are_refused() {
    let (device, mut host) = (Buffer::from_slice(&[1u8; 64]), [0u8; 128]);
    let (at, out) = (device.address, host.as_mut_ptr());
    fails!(INVALID_VALUE, cuMemcpyHtoD_v2(at + 4, out.cast(), 64));
    fails!(INVALID_VALUE, cuMemcpyDtoHAsync_v2(out.cast(), at, 65, null_mut()));
    fails!(INVALID_VALUE, cuMemcpyHtoD_v2(out as u64, out.cast(), 4));
    fails!(INVALID_VALUE, cuMemcpyHtoD_v2(at, null(), 4));
    fails!(INVALID_VALUE, cuMemcpyDtoD_v2(at, at, usize::MAX));
    fails!(INVALID_VALUE, cuMemsetD32_v2(at, 0, 17));
    fails!(INVALID_VALUE, cuMemsetD32_v2(at + 2, 0, 1));
    fails!(INVALID_VALUE, cuMemsetD2D8_v2(at + 1, 16, 0, 16, 4));
    fails!(
        INVALID_VALUE,
        cuMemcpy2D_v2(&CUDA_MEMCPY2D { WidthInBytes: 4, ..two_by_two(&device, &mut [0; 6]) })
    );
    assert_eq!((device.to_vec(), host), (vec![1; 64], [0; 128]));
}

fn narrow_fills_and_unaligned_planes() {
    let (bytes, stream) = (Buffer::<u8>::zeroed(12), blocking_stream());
    ok!(cuMemsetD16_v2(bytes.address, 0x0201, 6));
    ok!(cuMemsetD2D16Async(bytes.address + 2, 4, 0x0403, 1, 2, stream));
    ok!(cuMemsetD2D8Async(bytes.address + 5, 4, 5, 1, 2, stream));
    assert_eq!(bytes.to_vec(), [1, 2, 3, 4, 1, 5, 3, 4, 1, 5, 1, 2]);

    let mut host = [0u8; 6];
    let copy = CUDA_MEMCPY2D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcDevice: bytes.address + 1,
        srcPitch: 3,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        dstHost: host.as_mut_ptr().cast(),
        dstPitch: 2,
        WidthInBytes: 2,
        Height: 3,
        ..Default::default()
    };
    ok!(cuMemcpy2DUnaligned_v2(&copy));
    assert_eq!(host, [2, 3, 1, 5, 4, 1]);
}
