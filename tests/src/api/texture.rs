//! Texture and surface objects and references. The conformance cases check what fetches compute.

use std::collections::HashSet;
use std::ptr::{null, null_mut};

use cuda_sys::driver::CUarray_format as F;
use cuda_sys::driver::*;

use super::support::*;
use crate::arrays::*;
use crate::cuda::{Buffer, Module, context};
use crate::{Case, Setup, case, fails, get, ok};

const TEXTURES: &str = include_str!("../../programs/driver/textures.ptx");
const FLOAT: F = F::CU_AD_FORMAT_FLOAT;
const LINEAR: CUfilter_mode = CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;
const BORDER: CUaddress_mode = CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER;

pub fn cases() -> Vec<Case> {
    vec![
        case!(odd_values_and_coordinates_are_harmless),
        case!(an_opaque_parameter_is_a_handle),
        case!(views_pick_levels_layers_and_formats),
        case!(a_queued_kernel_outlives_its_texture),
        case!(each_launch_sees_its_own_bindings),
        case!(references_keep_their_settings).reports(&[
            "axes are 0 to 2",
            "no filter mode",
            "SURFACE_LDST",
            "unloaded",
            "no live reference",
        ]),
        case!(bad_objects_are_refused).reports(&[
            "multiple of 512",
            "no device allocation",
            "texels of linear memory",
            "pitch must hold a row",
            "no live array",
            "only a cubemap",
            "no address mode",
            "only arrays",
            "the view's size",
            "levels 0 to 1 of 1",
            "the view's texels",
            "needs an array",
            "no live texture",
            "no live surface",
        ]),
    ]
}

pub fn dry_runs() -> Vec<Case> {
    ["dg2", "mtl", "bmg"].map(|family| case!(known_modes_compile).under(Setup::DryRun(family))).into()
}

fn floats(values: &[f32]) -> CUarray {
    let array = array(descriptor(FLOAT, 1, [values.len(), 1, 0], 0));
    fill(array, bytemuck::cast_slice(values));
    array
}

fn filtering() -> CUDA_TEXTURE_DESC {
    CUDA_TEXTURE_DESC {
        filterMode: LINEAR,
        mipmapFilterMode: LINEAR,
        maxMipmapLevelClamp: 9.,
        ..Default::default()
    }
}

fn known_modes_compile() {
    let (module, out) = (Module::load(TEXTURES), Buffer::<f32>::zeroed(4));
    let shape = descriptor(F::CU_AD_FORMAT_UNSIGNED_INT8, 4, [8, 8, 2], CUDA_ARRAY3D_LAYERED);
    let layers = texture(in_mipmap(get!(|mipmap| cuMipmappedArrayCreate(mipmap, &shape, 3))), filtering());
    module.kernel("sample_layer").run(1, 32, &[&out, &layers, &0u32, &0f32]);
    module.kernel("references").run(1, 32, &[&out, &0f32, &0u32, &0u8]);
}

fn odd_values_and_coordinates_are_harmless() {
    let (kernel, out) = (Module::load(TEXTURES).kernel("sample"), Buffer::<f32>::zeroed(4));
    let sample = |texture: CUtexObject, x: f32| {
        kernel.run(1, 1, &[&out, &texture, &x, &0.5f32]);
        out.to_vec()[0]
    };
    let values = in_array(floats(&[1., 3., f32::INFINITY, 7.]));
    let clamped = texture(values, filtering());
    let samples = [1.5, 1., 0.5 + 1.3 / 256., 3.5, 1e30, f32::NEG_INFINITY].map(|x| sample(clamped, x));
    assert_eq!(samples, [3., 2., 1. + 2. / 256., 7., 7., 1.]);
    let wrapped =
        texture(values, CUDA_TEXTURE_DESC { flags: CU_TRSF_NORMALIZED_COORDINATES, ..Default::default() });
    assert_eq!([-1e-9, 1e30, f32::INFINITY, f32::NAN].map(|x| sample(wrapped, x)), [7., 1., 1., 1.]);
    assert_eq!(sample(0, 1.), 0.);

    let bytes = array(descriptor(F::CU_AD_FORMAT_UNSIGNED_INT8, 1, [256, 1, 0], 0));
    fill(bytes, &(0..=255).collect::<Vec<_>>());
    let bytes = texture(in_array(bytes), filtering());
    (0..=255u8).map(f32::from).for_each(|byte| assert_eq!(sample(bytes, byte + 0.5), byte / 255.));
}

fn an_opaque_parameter_is_a_handle() {
    let (kernel, out) = (Module::load(TEXTURES).kernel("width"), Buffer::<u32>::zeroed(1));
    kernel.run(1, 1, &[&out, &texture(in_array(floats(&[0.; 3])), filtering())]);
    assert_eq!(out.to_vec(), [3]);
}

fn views_pick_levels_layers_and_formats() {
    let (kernel, out) = (Module::load(TEXTURES).kernel("sample_layer"), Buffer::<f32>::zeroed(4));
    let shape = descriptor(F::CU_AD_FORMAT_UNSIGNED_INT32, 1, [8, 8, 4], CUDA_ARRAY3D_LAYERED);
    let mipmap = get!(|mipmap| cuMipmappedArrayCreate(mipmap, &shape, 4));
    for level in 0..4u8 {
        let texels = (0..4u8).flat_map(|layer| vec![f32::from(10 * level + layer); 64 >> (2 * level)]);
        let array = get!(|array| cuMipmappedArrayGetLevel(array, mipmap, level.into()));
        fill(array, bytemuck::cast_slice(&texels.collect::<Vec<_>>()));
    }
    let view = CUDA_RESOURCE_VIEW_DESC {
        format: CUresourceViewFormat::CU_RES_VIEW_FORMAT_FLOAT_1X32,
        width: 8,
        height: 8,
        depth: 4,
        firstMipmapLevel: 1,
        lastMipmapLevel: 2,
        firstLayer: 1,
        lastLayer: 2,
        ..Default::default()
    };
    let texture = get!(|texture| cuTexObjectCreate(texture, &in_mipmap(mipmap), &filtering(), &view));
    let samples = [(0u32, 0f32), (1, 0.25), (5, 5.)].map(|(layer, level)| {
        kernel.run(1, 1, &[&out, &texture, &layer, &level]);
        out.to_vec()[0]
    });
    assert_eq!(samples, [11., 14.5, 22.]);

    let found: CUDA_RESOURCE_VIEW_DESC = get!(|view| cuTexObjectGetResourceViewDesc(view, texture));
    assert_eq!(format!("{found:?}"), format!("{view:?}"));
    let found: CUDA_TEXTURE_DESC = get!(|sampler| cuTexObjectGetTextureDesc(sampler, texture));
    assert_eq!(format!("{found:?}"), format!("{:?}", filtering()));
    let found: CUDA_RESOURCE_DESC = get!(|resource| cuTexObjectGetResourceDesc(resource, texture));
    // SAFETY: any bits are a handle.
    let handle = unsafe { found.res.mipmap.hMipmappedArray };
    assert_eq!((found.resType, handle), (in_mipmap(mipmap).resType, mipmap));
}

fn a_queued_kernel_outlives_its_texture() {
    let (stream, out) = (non_blocking_stream(), Buffer::<f32>::zeroed(4));
    let (first, other) = (texture(in_array(floats(&[5.])), filtering()), in_array(floats(&[6.])));
    let churn = || -> HashSet<_> {
        (0..600)
            .map(|_| texture(other, filtering()))
            .inspect(|&texture| ok!(cuTexObjectDestroy(texture)))
            .collect()
    };
    let kernel = Module::load(TEXTURES).kernel("sample").on(stream);
    ok!(cuCtxSynchronize());
    let gate = gate(stream);
    kernel.launch(1, 1, &[&out, &first, &0f32, &0f32]);
    ok!(cuTexObjectDestroy(first));
    let mut used = churn();
    assert!(!used.contains(&first));
    drop(gate);
    ok!(cuStreamSynchronize(stream));
    assert_eq!(out.to_vec()[0], 5.);
    used.extend([churn(), churn()].into_iter().flatten());
    assert!(used.len() <= 1024, "descriptors are not used again");
}

fn reference(module: Module, name: &std::ffi::CStr) -> CUtexref {
    get!(|reference| cuModuleGetTexRef(reference, module.0, name.as_ptr()))
}

fn each_launch_sees_its_own_bindings() {
    let (module, stream, out) = (Module::load(TEXTURES), blocking_stream(), Buffer::<u32>::zeroed(8));
    let (image, table) = (reference(module, c"image"), reference(module, c"table"));
    let launch = |slot: u64, x: f32, index: u32| {
        module.kernel("references").on(stream).launch(1, 1, &[&(out.address + 8 * slot), &x, &index, &0u8]);
    };
    let (entries, rows) = (Buffer::from_slice(&[7u16, 8, 9, 10]), Buffer::from_slice(&[4f32; 8]));
    let (ramp, canvas) =
        (floats(&[1., 2.]), array(descriptor(FLOAT, 1, [2, 0, 0], CUDA_ARRAY3D_SURFACE_LDST)));
    fill(canvas, &[0; 8]);
    let gate = gate(stream);
    launch(0, 0., 0);

    ok!(cuTexRefSetArray(image, ramp, CU_TRSA_OVERRIDE_FORMAT));
    assert_eq!(get!(|offset| cuTexRefSetAddress_v2(offset, table, entries.address + 2, 4)), 2);
    ok!(cuTexRefSetFormat(table, F::CU_AD_FORMAT_UNSIGNED_INT16, 1));
    ok!(cuTexRefSetFlags(table, CU_TRSF_READ_AS_INTEGER));
    launch(1, 1., 2);
    ok!(cuTexRefSetFilterMode(image, LINEAR));
    launch(2, 1., 3);
    let shape = CUDA_ARRAY_DESCRIPTOR { Width: 8, Height: 1, Format: FLOAT, NumChannels: 1 };
    ok!(cuTexRefSetAddress2D_v3(image, &shape, rows.address, 32));
    let surface = get!(|surface| cuModuleGetSurfRef(surface, module.0, c"canvas".as_ptr()));
    ok!(cuSurfRefSetArray(surface, canvas, 0));
    launch(3, 1., 1);
    drop(gate);

    assert_eq!(out.to_vec(), [0, 0, 2f32.to_bits(), 9, 1.5f32.to_bits(), 0, 4f32.to_bits(), 8]);
    assert_eq!(contents(canvas, 8), [0, 0, 0, 0, 8, 0, 0, 0]);
    assert_eq!(get!(|array| cuSurfRefGetArray(array, surface)), canvas);
    assert_eq!(get!(|address| cuTexRefGetAddress_v2(address, image)), rows.address);
}

fn references_keep_their_settings() {
    let module = Module::load(TEXTURES);
    let (own, array) = (get!(|reference| cuTexRefCreate(reference)), floats(&[0.]));
    ok!(cuTexRefSetAddressMode(own, 1, BORDER));
    ok!(cuTexRefSetBorderColor(own, [1., 2., 3., 4.].as_mut_ptr()));
    ok!(cuTexRefSetMipmapFilterMode(own, LINEAR));
    ok!(cuTexRefSetMipmapLevelBias(own, 0.5));
    ok!(cuTexRefSetMipmapLevelClamp(own, 1., 2.));
    ok!(cuTexRefSetMaxAnisotropy(own, 4));
    ok!(cuTexRefSetFlags(own, CU_TRSF_SRGB));
    fails!(INVALID_VALUE, cuTexRefSetAddressMode(own, 3, BORDER));
    fails!(INVALID_VALUE, cuTexRefSetFilterMode(own, CUfilter_mode(2)));
    let (mut border, mut most) = ([0.; 4], 0.);
    ok!(cuTexRefGetBorderColor(border.as_mut_ptr(), own));
    assert_eq!((border, get!(|mode| cuTexRefGetAddressMode(mode, own, 1))), ([1., 2., 3., 4.], BORDER));
    assert_eq!(get!(|mode| cuTexRefGetFilterMode(mode, own)), CUfilter_mode::CU_TR_FILTER_MODE_POINT);
    assert_eq!(get!(|mode| cuTexRefGetMipmapFilterMode(mode, own)), LINEAR);
    assert_eq!(get!(|bias| cuTexRefGetMipmapLevelBias(bias, own)), 0.5);
    assert_eq!((get!(|least| cuTexRefGetMipmapLevelClamp(least, &mut most, own)), most), (1., 2.));
    assert_eq!(get!(|ratio| cuTexRefGetMaxAnisotropy(ratio, own)), 4);
    assert_eq!(get!(|flags| cuTexRefGetFlags(flags, own)), CU_TRSF_SRGB);

    ok!(cuTexRefSetArray(own, array, CU_TRSA_OVERRIDE_FORMAT));
    assert_eq!(get!(|array| cuTexRefGetArray(array, own)), array);
    let mipmap =
        get!(|mipmap| cuMipmappedArrayCreate(mipmap, &descriptor(F::CU_AD_FORMAT_HALF, 2, [4, 4, 0], 0), 2));
    ok!(cuTexRefSetMipmappedArray(own, mipmap, CU_TRSA_OVERRIDE_FORMAT));
    assert_eq!(get!(|mipmap| cuTexRefGetMipmappedArray(mipmap, own)), mipmap);
    assert_eq!(get!(|channels| cuTexRefGetFormat(null_mut(), channels, own)), 2);
    fails!(INVALID_VALUE, cuTexRefGetArray(&mut null_mut(), own));
    fails!(INVALID_VALUE, cuTexRefGetAddress_v2(&mut 0, own));
    let (rows, shape) = (
        Buffer::<f32>::zeroed(8),
        CUDA_ARRAY_DESCRIPTOR { Width: 8, Height: 1, Format: FLOAT, NumChannels: 1 },
    );
    ok!(cuTexRefSetAddress2D_v2(own, &shape, rows.address, 32));
    assert_eq!(get!(|format| cuTexRefGetFormat(format, null_mut(), own)), FLOAT);
    ok!(cuTexRefDestroy(own));

    fails!(NOT_FOUND, cuModuleGetTexRef(&mut null_mut(), module.0, c"canvas".as_ptr()));
    fails!(
        INVALID_VALUE,
        cuSurfRefSetArray(
            get!(|surface| cuModuleGetSurfRef(surface, module.0, c"canvas".as_ptr())),
            array,
            0
        )
    );
    let image = reference(module, c"image");
    fails!(INVALID_VALUE, cuTexRefDestroy(image));
    ok!(cuModuleUnload(module.0));
    fails!(INVALID_HANDLE, cuTexRefSetFlags(image, 0));
}

fn bad_objects_are_refused() {
    context();
    let (memory, values, plain) =
        (Buffer::<f32>::zeroed(256), floats(&[0.; 4]), CUDA_TEXTURE_DESC::default());
    let most = get!(|most| cuDeviceGetTexture1DLinearMaxWidth(most, FLOAT, 1, 0));
    let linear = in_memory(memory.address, FLOAT, 1, 1024);
    for resource in [
        in_memory(memory.address + 4, FLOAT, 1, 4),
        in_memory(0, FLOAT, 1, 4),
        in_memory(memory.address, FLOAT, 1, 4 * most + 4),
        in_rows(memory.address, FLOAT, 1, [9, 2, 32]),
    ] {
        fails!(INVALID_VALUE, cuTexObjectCreate(&mut 0, &resource, &plain, null()));
    }
    fails!(INVALID_HANDLE, cuTexObjectCreate(&mut 0, &in_array(null_mut()), &plain, null()));
    fails!(INVALID_VALUE, cuTexObjectCreate(&mut 0, &linear, null(), null()));
    for sampler in [
        CUDA_TEXTURE_DESC { flags: CU_TRSF_SEAMLESS_CUBEMAP, ..plain },
        CUDA_TEXTURE_DESC { addressMode: [CUaddress_mode(4); 3], ..plain },
    ] {
        fails!(INVALID_VALUE, cuTexObjectCreate(&mut 0, &in_array(values), &sampler, null()));
    }
    let view = CUDA_RESOURCE_VIEW_DESC { width: 4, height: 1, ..Default::default() };
    fails!(INVALID_VALUE, cuTexObjectCreate(&mut 0, &linear, &plain, &view));
    for view in [
        CUDA_RESOURCE_VIEW_DESC { width: 3, ..view },
        CUDA_RESOURCE_VIEW_DESC { lastMipmapLevel: 1, ..view },
        CUDA_RESOURCE_VIEW_DESC { format: CUresourceViewFormat::CU_RES_VIEW_FORMAT_UINT_2X8, ..view },
    ] {
        fails!(INVALID_VALUE, cuTexObjectCreate(&mut 0, &in_array(values), &plain, &view));
    }
    fails!(INVALID_VALUE, cuSurfObjectCreate(&mut 0, &linear));

    let (texture, surface) = (texture(linear, plain), surface(values));
    fails!(INVALID_VALUE, cuTexObjectGetResourceViewDesc(&mut Default::default(), texture));
    fails!(INVALID_VALUE, cuTexObjectDestroy(surface));
    let found: CUDA_RESOURCE_DESC = get!(|resource| cuSurfObjectGetResourceDesc(resource, surface));
    // SAFETY: any bits are a handle.
    assert_eq!(unsafe { found.res.array.hArray }, values);
    ok!(cuSurfObjectDestroy(surface));
    fails!(INVALID_VALUE, cuSurfObjectDestroy(surface));
}
