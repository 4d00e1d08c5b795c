//! `tex` and `tld4` on random textures, beside the [model](super::model).

use cuda_sys::driver::CUarray_format as F;
use cuda_sys::driver::*;
use fastrand::Rng;

use super::model::{self, Fetch, Texture, channel_bytes};
use crate::arrays;
use crate::conformance::Case;
use crate::cuda::{Buffer, Module};
use crate::{get, ok};

/// Its rows fill no vector.
const BLOCK: [u32; 3] = [4, 8, 2];
const THREADS: usize = 64;
const OFFSET: [i64; 3] = [-8, 3, 7];

const FORMATS: [F; 10] = [
    F::CU_AD_FORMAT_UNSIGNED_INT8,
    F::CU_AD_FORMAT_SIGNED_INT8,
    F::CU_AD_FORMAT_UNSIGNED_INT16,
    F::CU_AD_FORMAT_SIGNED_INT16,
    F::CU_AD_FORMAT_UNSIGNED_INT32,
    F::CU_AD_FORMAT_SIGNED_INT32,
    F::CU_AD_FORMAT_HALF,
    F::CU_AD_FORMAT_FLOAT,
    F::CU_AD_FORMAT_UNORM_INT8X4,
    F::CU_AD_FORMAT_SNORM_INT16X2,
];

pub fn cases() -> Vec<Case> {
    let too_many_to_inline = ["tex.2d.v4.f32.f32 R, [t, {x, y}]"; 9].join(";\n").leak();
    vec![
        case("called", Handles::InMemory, &[too_many_to_inline]),
        case(
            "images",
            Handles::InMemory,
            &[
                "tex.1d.v4.u32.f32 R, [t, {x}]",
                "tex.base.2d.v4.f32.f32 R|p, [t, {x, y}]",
                "tex.3d.v4.s32.f32 R, [t, {x, y, z, z}], {-8, 3, 7, 0}",
                "tex.a1d.v4.f32.f32 R, [t, {layer, x}], {-8}",
                "tex.a2d.v4.f32.f32 R, [t, {layer, x, y, y}], reference",
                "tex.cube.v4.f32.f32 R, [t, {x, y, z, z}]",
            ],
        ),
        case(
            "integer_coordinates",
            Handles::InMemory,
            &[
                "tex.1d.v4.u32.s32 R, [t, {x}]",
                "tex.level.2d.v4.u32.s32 R, [t, {x, y}], level, {-8, 3}",
                "tex.3d.v4.f16.s32 {h0, h1, h2, h3}, [t, {x, y, z, z}]; mov.b32 r0, {h0, h1}; mov.b32 r1, {h2, h3}",
                "tex.a2d.v2.f16x2.s32 {r0, r1}, [t, {layer, x, y, y}]",
            ],
        ),
        case(
            "mipmaps",
            Handles::InMemory,
            &[
                "tex.level.acube.v4.f32.f32 R, [t, {layer, x, y, z}], level",
                "tex.grad.3d.v4.f32.f32 R, [t, {x, y, z, z}], {d0, d1, d2, d2}, {d3, d4, d5, d5}",
                "tex.grad.a1d.v4.f32.f32 R, [t, {layer, x}], {d0}, {d3}",
                "tex.grad.cube.v4.f32.f32 R, [t, {x, y, z, z}], {d0, d1, d2, d2}, {d3, d4, d5, d5}",
            ],
        ),
        case(
            "gathers",
            Handles::InMemory,
            &[
                "tld4.g.2d.v4.u32.f32 R, [t, {x, y}], {-8, 3}",
                "tld4.r.a2d.v4.f32.f32 R, [t, {layer, x, y, y}], reference",
                "tld4.a.acube.v4.f32.f32 R, [t, {layer, x, y, z}]",
            ],
        ),
        case(
            "known_modes",
            Handles::InParameter,
            &["tex.2d.v4.f32.f32 R, [t, {x, y}]", "tex.level.3d.v4.f32.f32 R, [t, {x, y, z, z}], level"],
        ),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Handles {
    /// One launch uses all textures, and neighbouring threads different ones.
    InMemory,
    /// Each texture has a launch. There are more of them than get code of their own.
    InParameter,
}

fn case(name: &str, handles: Handles, instructions: &[&'static str]) -> Case {
    let instructions = instructions.to_vec();
    let kernels: String =
        instructions.iter().enumerate().map(|(index, text)| kernel(index, text, handles)).collect();
    let check = move |module| {
        for (index, &text) in instructions.iter().enumerate() {
            Instruction(text).check(module, index, handles);
        }
    };
    Case::kernels(&format!("textures::{name}"), kernels, check).block(BLOCK)
}

fn kernel(index: usize, instruction: &str, handles: Handles) -> String {
    let handle =
        if handles == Handles::InMemory { "ld.global.u64 t, [in+48]" } else { "ld.param.u64 t, [t_]" };
    format!(
        ".entry fetch{index}(.param .u64 in_, .param .u64 out_, .param .u64 t_) {{
.reg .b32 layer, x, y, z, level, reference, d<6>, r<4>, i, j; .reg .b16 h<4>; .reg .b64 in, out, t; .reg .pred p;
mov.u32 i, %ctaid.x; mov.u32 j, %tid.z; mad.lo.u32 i, i, 2, j;
mov.u32 j, %tid.y; mad.lo.u32 i, i, 8, j; mov.u32 j, %tid.x; mad.lo.u32 i, i, 4, j;
ld.param.u64 in, [in_]; mad.wide.u32 in, i, 64, in; ld.param.u64 out, [out_]; mad.wide.u32 out, i, 16, out;
ld.global.v4.b32 {{x, y, z, layer}}, [in]; ld.global.v4.b32 {{level, reference, d0, d1}}, [in+16];
ld.global.v4.b32 {{d2, d3, d4, d5}}, [in+32]; {handle};
mov.b32 r2, 0; mov.b32 r3, 0; setp.eq.u32 p, i, {};
{};
@p st.global.v4.b32 [out], {{r0, r1, r2, r3}};
}}\n",
        if instruction.contains("|p") { "-1" } else { "i" },
        instruction.replace('R', "{r0, r1, r2, r3}")
    )
}

/// An instruction's text, which says what it needs and does.
struct Instruction(&'static str);

impl Instruction {
    fn has(&self, part: &str) -> bool {
        self.0.contains(part)
    }

    fn is_integer(&self) -> bool {
        self.has(".s32 ")
    }

    fn texture(&self, rng: &mut Rng) -> Texture {
        let [width, height, depth] = [(); 3].map(|()| rng.usize(1..=11));
        let layers = if self.has("layer") { rng.usize(1..=3) } else { 0 };
        let (extent, mut flags) = match () {
            () if self.has("cube") => ([width, width, 6 * layers.max(1)], CUDA_ARRAY3D_CUBEMAP),
            () if self.has("3d") => ([width, height, depth], 0),
            () => ([width, if self.has("2d") { height } else { 0 }, layers], 0),
        };
        flags |= if layers > 0 { CUDA_ARRAY3D_LAYERED } else { 0 };
        let needs_floats = self.has("reference") || self.has(".f16");
        let format = if needs_floats {
            FORMATS[rng.usize(6..FORMATS.len())]
        } else {
            FORMATS[rng.usize(..FORMATS.len())]
        };
        let channels = match format {
            F::CU_AD_FORMAT_UNORM_INT8X4 => 4,
            F::CU_AD_FORMAT_SNORM_INT16X2 => 2,
            _ => 1 << rng.u32(..3),
        };
        let is_mipmap = self.has(".level") || self.has(".grad");
        let mut sometimes = |flag, one_in: u32| if rng.u32(..one_in) == 0 { flag } else { 0 };
        let options = sometimes(CU_TRSF_READ_AS_INTEGER, 3)
            | sometimes(CU_TRSF_NORMALIZED_COORDINATES, if is_mipmap || self.has("cube") { 1 } else { 2 })
            | sometimes(if self.has("cube") { CU_TRSF_SEAMLESS_CUBEMAP } else { 0 }, 2)
            | sometimes(if format == F::CU_AD_FORMAT_UNORM_INT8X4 { CU_TRSF_SRGB } else { 0 }, 2);
        let sampler = CUDA_TEXTURE_DESC {
            addressMode: [(); 3].map(|()| CUaddress_mode(rng.u32(..4))),
            filterMode: CUfilter_mode(rng.u32(..3).min(1)),
            mipmapFilterMode: CUfilter_mode(rng.u32(..2)),
            flags: options,
            mipmapLevelBias: rng.f32() - 0.5,
            minMipmapLevelClamp: rng.f32() - 0.5,
            maxMipmapLevelClamp: 1. + 4. * rng.f32(),
            borderColor: [(); 4].map(|()| rng.f32()),
            ..Default::default()
        };

        let mut texture = Texture {
            shape: arrays::descriptor(format, channels, extent, flags),
            sampler,
            levels: Vec::new(),
        };
        let longest = extent[..texture.axes()].iter().max().expect("an axis");
        for level in 0..=if is_mipmap { longest.ilog2() as usize } else { 0 } {
            let count = texture.extent(level).iter().product::<usize>() * channels as usize;
            let mut channel = |_| match format {
                F::CU_AD_FORMAT_FLOAT => (4. * rng.f32() - 2.).to_bits(),
                F::CU_AD_FORMAT_HALF => rng.u32(..) & 0xbfff,
                _ if rng.u32(..8) == 0 => [0, u32::MAX, 0x80, 0x8000][rng.usize(..4)],
                _ => rng.u32(..),
            };
            let bytes = (0..count)
                .flat_map(|index| channel(index).to_le_bytes().into_iter().take(channel_bytes(format)));
            texture.levels.push(bytes.collect());
        }
        texture
    }

    fn fetch(&self, texture: &Texture, rng: &mut Rng) -> Fetch {
        let mut between = |low: f64, high: f64| f64::from((low + (high - low) * rng.f64()) as f32);
        let is_coarse = between(0., 4.) < 1.;
        let position = texture.extent(0).map(|size| match () {
            () if self.is_integer() => {
                between(-2., size as f64 + if self.has("-8") { 9. } else { 1. }).floor()
            }
            () if texture.is_cube() => between(-1., 1.),
            () if texture.has(CU_TRSF_NORMALIZED_COORDINATES) && is_coarse => between(-12., 12.).round() / 4.,
            () if texture.has(CU_TRSF_NORMALIZED_COORDINATES) => {
                between(-2.2, 2.2) * between(0., 1.).round().max(0.5)
            }
            () if is_coarse => between(-4., 2. * size as f64 + 4.).round() / 2.,
            () => between(-2., size as f64 + 2.),
        });
        let level = between(-1., 4.);
        Fetch {
            layer: between(0., if self.has("layer") { 4. } else { 0. }) as usize,
            position,
            offset: if self.has("-8") { OFFSET } else { [0; 3] },
            level: self.has(".level").then_some(if self.is_integer() { level.floor() } else { level }),
            gradients: self.has(".grad").then(|| [(); 2].map(|()| [(); 3].map(|()| between(-0.4, 0.4)))),
            reference: self.has("reference").then(|| between(-0.5, 1.)),
            is_integer: self.is_integer(),
            gathered: ["tld4.r", "tld4.g", "tld4.b", "tld4.a"].iter().position(|&start| self.has(start)),
        }
    }

    fn check(&self, module: Module, index: usize, handles: Handles) {
        let (rng, kernel) = (&mut Rng::with_seed(index as u64), module.kernel(&format!("fetch{index}")));
        let count = if handles == Handles::InMemory { 150 } else { 10 };
        let textures: Vec<_> =
            (0..count).map(|_| self.texture(rng)).map(|texture| (create(&texture), texture)).collect();
        let (mut certain, mut all) = (0, 0);
        for group in textures.chunks(if handles == Handles::InMemory { count } else { 1 }) {
            let threads = group.iter().cycle().take(group.len() * THREADS);
            let fetches: Vec<_> =
                threads.map(|(handle, texture)| (*handle, texture, self.fetch(texture, rng))).collect();
            let input: Vec<_> = fetches.iter().map(|(handle, _, fetch)| operands(*handle, fetch)).collect();
            let output = Buffer::from_slice(&vec![[u32::MAX; 4]; input.len()]);
            kernel.run(group.len() as u32, BLOCK, &[&Buffer::from_slice(&input), &output, &group[0].0]);
            for ((_, texture, fetch), bits) in fetches.iter().zip(output.to_vec()) {
                all += 1;
                let Some(wanted) = texture.sample(fetch) else { continue };
                certain += 1;
                let (got, tolerance) = self.result(texture, bits);
                assert!(
                    (0..4).all(|channel| (got[channel] - wanted[channel]).abs() <= tolerance),
                    "`{}` gave {got:?}, not {wanted:?}\n{fetch:?}\n{:?}\n{:?}",
                    self.0,
                    texture.shape,
                    texture.sampler
                );
            }
        }
        assert!(certain * 4 > all * 3, "the model decided only {certain} of {all} fetches of `{}`", self.0);
    }

    /// The channels, and how far they may be from the model's.
    fn result(&self, texture: &Texture, bits: [u32; 4]) -> (model::Texel, f64) {
        if self.has(".f16") {
            return (bytemuck::cast::<_, [u16; 4]>([bits[0], bits[1]]).map(model::half), 1e-3);
        }
        (bits.map(|bits| texture.number(bits)), 1e-6)
    }
}

/// What the kernel reads for one thread.
fn operands(handle: CUtexObject, fetch: &Fetch) -> [u32; 16] {
    let float = |number: f64| (number as f32).to_bits();
    let coordinate =
        |number: f64| if fetch.is_integer { (number as i32).cast_unsigned() } else { float(number) };
    let words = [
        &fetch.position.map(coordinate)[..],
        &[fetch.layer as u32, coordinate(fetch.level.unwrap_or(0.)), float(fetch.reference.unwrap_or(0.))],
        fetch.gradients.unwrap_or_default().map(|gradient| gradient.map(float)).as_flattened(),
        &[handle as u32, (handle >> 32) as u32, 0, 0],
    ]
    .concat();
    words.try_into().expect("sixteen words")
}

/// Puts the texels in one of the resources that can hold them.
fn create(texture: &Texture) -> CUtexObject {
    let Texture { shape, sampler, levels } = texture;
    let resource = if levels.len() > 1 {
        let mipmap = get!(|mipmap| cuMipmappedArrayCreate(mipmap, shape, levels.len() as u32));
        for (level, bytes) in (0..).zip(levels) {
            arrays::fill(get!(|array| cuMipmappedArrayGetLevel(array, mipmap, level)), bytes);
        }
        arrays::in_mipmap(mipmap)
    } else if shape.Height > 0 && shape.Depth == 0 && shape.Width % 2 == 1 {
        const PITCH: usize = 224;
        let address = get!(|address| cuMemAlloc_v2(address, PITCH * shape.Height));
        for (start, row) in (address..).step_by(PITCH).zip(levels[0].chunks(levels[0].len() / shape.Height)) {
            ok!(cuMemcpyHtoD_v2(start, row.as_ptr().cast(), row.len()));
        }
        arrays::in_rows(address, shape.Format, shape.NumChannels, [shape.Width, shape.Height, PITCH])
    } else {
        let array = arrays::array(*shape);
        arrays::fill(array, &levels[0]);
        arrays::in_array(array)
    };
    arrays::texture(resource, *sampler)
}
