//! `suld`, `sust` and `sured`, and the queries of textures and surfaces.

use std::ptr::null_mut;

use cuda_sys::driver::CUarray_format as F;
use cuda_sys::driver::*;

use super::model::{BORDER, CLAMP, LINEAR, MIRROR, WRAP};
use crate::arrays::{self, array, contents, descriptor, fill, surface};
use crate::conformance::Case;
use crate::cuda::{Buffer, Module};
use crate::{fails, get};

pub fn cases() -> Vec<Case> {
    vec![
        Case::generated("textures::surface_accesses", accesses_ptx, accesses),
        Case::kernels("textures::surface_trap", kernel("trap", "sust.b.2d.b32.trap [s, {x, y}], {x}"), traps)
            .process(|case| case.reports(&["went outside a surface"])),
        Case::kernels("textures::formatted_stores", kernel("store", FORMATTED_STORE), formatted_stores),
        Case::kernels("textures::surface_reductions", kernel("reduce", REDUCTIONS), reductions),
        Case::generated("textures::queries", queries_ptx, queries),
    ]
}

/// A kernel whose thread `i` has the registers `x`, `y` and `z`, and `a` to `d`, which it also writes back.
fn kernel(name: &str, body: &str) -> String {
    format!(
        ".entry {name}(.param .u64 s_, .param .u64 data_) {{
.reg .b32 i, x, y, z, w, a, b, c, d; .reg .b16 h, k; .reg .b64 s, data, u, v; .reg .pred p;
ld.param.u64 s, [s_]; ld.param.u64 data, [data_]; mov.u32 i, %tid.x; mad.wide.u32 data, i, 32, data;
ld.global.v4.b32 {{x, y, z, w}}, [data]; ld.global.v4.b32 {{a, b, c, d}}, [data+16];
cvt.u16.u32 h, a; mov.b64 u, {{a, b}}; mov.b64 v, {{c, d}};
{body};
st.global.v4.b32 [data+16], {{a, b, c, d}};
}}\n"
    )
}

fn run(module: Module, name: &str, handle: u64, threads: &[([i32; 3], [u32; 4])]) -> Vec<[u32; 4]> {
    let words = threads.iter().map(|&([x, y, z], values)| [[x, y, z, 0].map(i32::cast_unsigned), values]);
    let data = Buffer::from_slice(&words.collect::<Vec<_>>());
    module.kernel(name).run(1, threads.len() as u32, &[&handle, &data]);
    data.to_vec().into_iter().map(|[_, values]| values).collect()
}

/// A geometry with its coordinates, the array's extent, an access's type, size and registers, and what makes
/// `a` to `d` of those registers.
type Access = (&'static str, &'static str, [usize; 3], &'static str, usize, &'static str, &'static str);

const ACCESSES: [Access; 5] = [
    ("1d", "{x}", [7, 0, 0], "b8", 1, "{h}", "cvt.u32.u16 a, h"),
    ("2d", "{x, y}", [5, 3, 0], "v2.b16", 4, "{h, k}", "mov.b32 a, {h, k}"),
    ("3d", "{x, y, z, z}", [12, 2, 3], "v4.b32", 16, "{a, b, c, d}", "mov.b32 a, a"),
    ("a1d", "{z, x}", [6, 0, 2], "b64", 8, "{u}", "mov.b64 {a, b}, u"),
    ("a2d", "{z, x, y, y}", [3, 2, 2], "b32", 4, "{a}", "mov.b32 a, a"),
];
const RULES: [&str; 3] = ["trap", "clamp", "zero"];

fn accesses_ptx() -> String {
    let kernels = ACCESSES.iter().flat_map(|(geometry, at, _, ty, _, data, unpack)| {
        RULES.map(|rule| {
            let load = format!("suld.b.{geometry}.ca.{ty}.{rule} {data}, [s, {at}]; {unpack}");
            let store = format!("mov.b32 {{h, k}}, a; sust.b.{geometry}.wb.{ty}.{rule} [s, {at}], {data}");
            kernel(
                &format!("access_{geometry}_{rule}"),
                &format!("setp.eq.u32 p, d, 0; @p bra load; {store}; ret; load: {load}"),
            )
        })
    });
    kernels.collect()
}

fn accesses(module: Module) {
    for ((geometry, _, extent, _, size, ..), rule) in
        ACCESSES.into_iter().flat_map(|access| RULES.map(|rule| (access, rule)))
    {
        let is_layered = geometry.starts_with('a');
        let flags = CUDA_ARRAY3D_SURFACE_LDST | if is_layered { CUDA_ARRAY3D_LAYERED } else { 0 };
        let array = array(descriptor(F::CU_AD_FORMAT_UNSIGNED_INT16, 2, extent, flags));
        let (handle, name) = (surface(array), format!("access_{geometry}_{rule}"));
        let counts = [extent[0] * 4 / size, extent[1].max(1), extent[2].max(1)].map(|count| count as i32);
        let mut bytes: Vec<_> =
            (0..counts.iter().product::<i32>() * size as i32).map(|index| index as u8 | 1).collect();
        fill(array, &bytes);

        let range = |axis: usize| {
            let margin = i32::from(rule != "trap" && extent[axis] > 0);
            // A layer's number has no sign.
            -margin * i32::from(axis < 2 || !is_layered)..counts[axis] + margin
        };
        let places: Vec<_> =
            range(2).flat_map(|z| range(1).flat_map(move |y| range(0).map(move |x| [x, y, z]))).collect();
        let offset = |place: [i32; 3]| {
            let nearest @ [x, y, z] = [0, 1, 2].map(|axis| place[axis].clamp(0, counts[axis] - 1));
            (rule == "clamp" || nearest == place)
                .then_some(((z * counts[1] + y) * counts[0] + x) as usize * size)
        };
        let threads = |values: &dyn Fn([i32; 3]) -> u32| -> Vec<_> {
            places.iter().map(|&place @ [x, y, z]| ([x * size as i32, y, z], [values(place); 4])).collect()
        };
        for (&place, loaded) in places.iter().zip(run(module, &name, handle, &threads(&|_| 0))) {
            let wanted = offset(place).map_or(&[0; 16][..size], |offset| &bytes[offset..][..size]);
            assert_eq!(&bytemuck::bytes_of(&loaded)[..size], wanted, "{name} at {place:?}");
        }

        // Threads that meet at one place store the same, and only those beyond the first corner store to it.
        let value = |place| offset(place).map_or(0xdead_beef, |offset| 0x8070_6050 + offset as u32);
        let mut stores = threads(&value);
        stores.retain(|&(place, _)| rule != "clamp" || place != [0; 3]);
        run(module, &name, handle, &stores);
        for (place, offset) in places.iter().filter_map(|&place| Some((place, offset(place)?))) {
            bytes[offset..][..size].copy_from_slice(&bytemuck::bytes_of(&[value(place); 4])[..size]);
        }
        assert_eq!(contents(array, bytes.len()), bytes, "{name}");
    }
}

fn traps(module: Module) {
    let handle = surface(array(descriptor(F::CU_AD_FORMAT_FLOAT, 1, [3, 3, 0], CUDA_ARRAY3D_SURFACE_LDST)));
    module.kernel("trap").launch(
        1,
        1,
        &[&handle, &std::mem::ManuallyDrop::new(Buffer::from_slice(&[12, 0, 0, 0, 0, 0, 0, 0])).address],
    );
    fails!(ILLEGAL_ADDRESS, cuStreamSynchronize(null_mut()));
}

const FORMATTED_STORE: &str = "sust.p.2d.v4.b32.zero [s, {x, y}], {a, b, c, d}";

fn formatted_stores(module: Module) {
    let floats = [0.5f32, -2., 1., 0.25].map(f32::to_bits);
    let integers = [5, -3, 300, -70_000].map(i32::cast_unsigned);
    let halves = |values: [u16; 2]| bytemuck::bytes_of(&values).to_vec();
    let cases = [
        (F::CU_AD_FORMAT_FLOAT, 4, floats, bytemuck::bytes_of(&floats).to_vec()),
        (F::CU_AD_FORMAT_HALF, 2, floats, halves([0x3800, 0xc000])),
        (F::CU_AD_FORMAT_UNORM_INT8X4, 4, floats, vec![128, 0, 255, 64]),
        (F::CU_AD_FORMAT_SNORM_INT16X2, 2, floats, halves([0x4000, 0x8001])),
        (F::CU_AD_FORMAT_SIGNED_INT8, 4, integers, vec![5, 0xfd, 127, 0x80]),
        (F::CU_AD_FORMAT_UNSIGNED_INT16, 2, integers, halves([5, 0xffff])),
        (F::CU_AD_FORMAT_UNSIGNED_INT8, 1, integers, vec![5]),
    ];
    for (format, channels, values, texel) in cases {
        let array = array(descriptor(format, channels, [3, 2, 0], CUDA_ARRAY3D_SURFACE_LDST));
        let mut bytes = vec![9; 6 * texel.len()];
        fill(array, &bytes);
        run(module, "store", surface(array), &[([1, 1, 0], values), ([3, 0, 0], values)]);
        bytes[4 * texel.len()..][..texel.len()].copy_from_slice(&texel);
        assert_eq!(contents(array, bytes.len()), bytes, "{format:?}");
    }
}

const REDUCTIONS: &str = "sured.b.add.1d.u32.trap [s, {0}], a; sured.b.min.1d.s32.trap [s, {4}], a;
    sured.b.max.1d.u32.clamp [s, {8}], a; sured.b.and.1d.b32.zero [s, {12}], b; sured.b.or.1d.b32.zero [s, {16}], c;
    sured.p.max.1d.b32.trap [s, {5}], a; sured.b.add.1d.u64.trap [s, {24}], u; sured.b.add.1d.u32.zero [s, {32}], a";

fn reductions(module: Module) {
    let threads: Vec<_> =
        (-20..30).map(i32::cast_unsigned).map(|a| ([0; 3], [a, !(1 << (a & 7)), a & 0x12, 0])).collect();
    let wide = threads
        .iter()
        .fold(0u64, |sum, (_, [a, b, ..])| sum.wrapping_add(u64::from(*b) << 32 | u64::from(*a)));
    for (format, greatest) in [(F::CU_AD_FORMAT_SIGNED_INT32, 29), (F::CU_AD_FORMAT_UNSIGNED_INT32, -1)] {
        let array = array(descriptor(format, 1, [8, 0, 0], CUDA_ARRAY3D_SURFACE_LDST));
        fill(array, bytemuck::bytes_of(&[0, 0, 0, -1, 0, 0, 0, 0]));
        run(module, "reduce", surface(array), &threads);
        let wanted = [225, -20, -1, !0xff, 0x12, greatest, wide as i32, (wide >> 32) as i32];
        assert_eq!(contents(array, 32), bytemuck::bytes_of(&wanted));
    }
}

/// Each kernel's name and its four questions.
const QUERIES: [(&str, [&str; 4]); 7] = [
    ("size", ["txq.width", "txq.height", "txq.depth", "txq.array_size"]),
    ("levels", ["txq.level.width", "txq.level.height", "txq.level.depth", "txq.num_mipmap_levels"]),
    ("format", ["txq.channel_data_type", "txq.channel_order", "txq.normalized_coords", "txq.num_samples"]),
    ("sampler", ["txq.addr_mode_0", "txq.addr_mode_1", "txq.addr_mode_2", "txq.filter_mode"]),
    ("surface_size", ["suq.width", "suq.height", "suq.depth", "suq.array_size"]),
    ("surface_format", ["suq.channel_data_type", "suq.channel_order", "suq.memory_layout", "suq.width"]),
    ("kind", ["istypep.texref", "istypep.surfref", "istypep.samplerref", "istypep.texref"]),
];

fn queries_ptx() -> String {
    let ask = |(question, register): (&&str, &str)| match question {
        _ if question.starts_with("istypep") => format!("{question} p, s; selp.b32 {register}, 1, 0, p"),
        _ if question.contains("level.") => format!("{question}.b32 {register}, [s], x"),
        _ => format!("{question}.b32 {register}, [s]"),
    };
    let body = |questions: &[&str; 4]| {
        questions.iter().zip(["a", "b", "c", "d"]).map(ask).collect::<Vec<_>>().join("; ")
    };
    QUERIES.iter().map(|(name, questions)| kernel(name, &body(questions))).collect()
}

fn queries(module: Module) {
    let ask = |name, handle| run(module, name, handle, &[([2, 0, 0], [0; 4])])[0];
    let shape = descriptor(F::CU_AD_FORMAT_UNSIGNED_INT8, 2, [20, 9, 3], 0);
    let mipmap = get!(|mipmap| cuMipmappedArrayCreate(mipmap, &shape, 4));
    let (flags, modes) = (CU_TRSF_NORMALIZED_COORDINATES, [WRAP, MIRROR, BORDER]);
    let sampler = CUDA_TEXTURE_DESC { addressMode: modes, filterMode: LINEAR, flags, ..Default::default() };
    let volume = arrays::texture(arrays::in_mipmap(mipmap), sampler);
    assert_eq!(ask("size", volume), [20, 9, 3, 0]);
    assert_eq!(ask("levels", volume), [5, 2, 1, 4]);
    assert_eq!(ask("format", volume), [0x10d2, 0x10b2, 1, 0]);
    assert_eq!(ask("sampler", volume), [0, 1, 4, 1]);

    let flags = CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST;
    let layers = array(descriptor(F::CU_AD_FORMAT_FLOAT, 4, [6, 5, 7], flags));
    let sampler = CUDA_TEXTURE_DESC { addressMode: [CLAMP; 3], ..Default::default() };
    let (texture, surface) = (arrays::texture(arrays::in_array(layers), sampler), surface(layers));
    assert_eq!(ask("size", texture), [6, 5, 1, 7]);
    assert_eq!(ask("sampler", texture), [3, 3, 3, 0]);
    assert_eq!(ask("surface_size", surface), [6, 5, 1, 7]);
    assert_eq!(ask("surface_format", surface), [0x10de, 0x10b5, 1, 6]);
    assert_eq!([texture, surface, 0].map(|handle| ask("kind", handle)), [[1, 0, 0, 1], [0, 1, 0, 0], [0; 4]]);
}
