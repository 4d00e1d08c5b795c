//! What a fetch gives, in double precision, from the formulas of CUDA's programming guide.
//!
//! An answer is `None` where single precision could tip a decision either way.

use cuda_sys::driver::CUarray_format as F;
use cuda_sys::driver::*;

pub const WRAP: CUaddress_mode = CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP;
pub const CLAMP: CUaddress_mode = CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP;
pub const MIRROR: CUaddress_mode = CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR;
pub const BORDER: CUaddress_mode = CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER;
pub const LINEAR: CUfilter_mode = CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;

pub type Texel = [f64; 4];

/// Each face's outward, rightward and downward direction.
const FACES: [[[f64; 3]; 3]; 6] = [
    [[1., 0., 0.], [0., 0., -1.], [0., -1., 0.]],
    [[-1., 0., 0.], [0., 0., 1.], [0., -1., 0.]],
    [[0., 1., 0.], [1., 0., 0.], [0., 0., 1.]],
    [[0., -1., 0.], [1., 0., 0.], [0., 0., -1.]],
    [[0., 0., 1.], [1., 0., 0.], [0., -1., 0.]],
    [[0., 0., -1.], [-1., 0., 0.], [0., -1., 0.]],
];

pub fn channel_bytes(format: F) -> usize {
    match format {
        F::CU_AD_FORMAT_UNSIGNED_INT8 | F::CU_AD_FORMAT_SIGNED_INT8 | F::CU_AD_FORMAT_UNORM_INT8X4 => 1,
        F::CU_AD_FORMAT_UNSIGNED_INT32 | F::CU_AD_FORMAT_SIGNED_INT32 | F::CU_AD_FORMAT_FLOAT => 4,
        _ => 2,
    }
}

/// Of a finite number.
pub fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023) / 1024.);
    let size =
        if exponent == 0 { fraction * 2f64.powi(-14) } else { (1. + fraction) * 2f64.powi(exponent - 15) };
    if bits >> 15 == 1 { -size } else { size }
}

#[derive(Clone, Debug)]
pub struct Texture {
    pub shape: CUDA_ARRAY3D_DESCRIPTOR,
    pub sampler: CUDA_TEXTURE_DESC,
    /// The tightly packed bytes of each level.
    pub levels: Vec<Vec<u8>>,
}

/// The operands of a fetch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fetch {
    pub layer: usize,
    pub position: [f64; 3],
    pub offset: [i64; 3],
    pub level: Option<f64>,
    pub gradients: Option<[[f64; 3]; 2]>,
    pub reference: Option<f64>,
    pub is_integer: bool,
    pub gathered: Option<usize>,
}

fn floor(x: f64) -> Option<i64> {
    (x == x.round() || (x - x.round()).abs() > 1e-4).then_some(x.floor() as i64)
}

/// The whole part, and the fraction in 8 bits.
fn fixed_point(x: f64) -> Option<(i64, f64)> {
    let steps = (x * 256.).round();
    ((x * 256. - steps).abs() < 0.49).then(|| ((steps / 256.).floor() as i64, steps.rem_euclid(256.) / 256.))
}

fn blend(terms: impl IntoIterator<Item = (f64, Texel)>) -> Texel {
    terms.into_iter().fold([0.; 4], |sum, (weight, texel)| [0, 1, 2, 3].map(|c| sum[c] + weight * texel[c]))
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| a[axis] * b[axis]).sum()
}

fn face_of(direction: [f64; 3]) -> usize {
    (0..6)
        .max_by(|&a, &b| dot(FACES[a][0], direction).total_cmp(&dot(FACES[b][0], direction)))
        .expect("six faces")
}

fn project(face: usize, direction: [f64; 3]) -> [f64; 3] {
    let [out, right, down] = FACES[face].map(|axis| dot(axis, direction));
    [(right / out + 1.) / 2., (down / out + 1.) / 2., 0.]
}

impl Texture {
    pub fn is_cube(&self) -> bool {
        self.shape.Flags & CUDA_ARRAY3D_CUBEMAP != 0
    }

    pub fn axes(&self) -> usize {
        let has_depth =
            self.shape.Depth > 0 && self.shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) == 0;
        1 + usize::from(self.shape.Height > 0) + usize::from(has_depth)
    }

    /// The width, the height, and the depth or the slices.
    pub fn extent(&self, level: usize) -> [usize; 3] {
        let sizes = [self.shape.Width, self.shape.Height, self.shape.Depth];
        [0, 1, 2].map(|axis| (sizes[axis] >> if axis < self.axes() { level } else { 0 }).max(1))
    }

    pub fn has(&self, flag: u32) -> bool {
        self.sampler.flags & flag != 0
    }

    pub fn is_signed(&self) -> bool {
        let signed =
            [F::CU_AD_FORMAT_SIGNED_INT8, F::CU_AD_FORMAT_SIGNED_INT16, F::CU_AD_FORMAT_SIGNED_INT32];
        signed.contains(&self.shape.Format) || self.shape.Format == F::CU_AD_FORMAT_SNORM_INT16X2
    }

    pub fn reads_as_float(&self) -> bool {
        let is_integer = self.shape.Format.0 < F::CU_AD_FORMAT_HALF.0;
        !is_integer || (channel_bytes(self.shape.Format) < 4 && !self.has(CU_TRSF_READ_AS_INTEGER))
    }

    /// The number that a fetch means by 32 bits.
    pub fn number(&self, bits: u32) -> f64 {
        match (self.reads_as_float(), self.is_signed()) {
            (true, _) => f32::from_bits(bits).into(),
            (false, true) => bits.cast_signed().into(),
            (false, false) => bits.into(),
        }
    }

    fn stored(&self, level: usize, [x, y, z]: [usize; 3]) -> Texel {
        let (size, channels) = (channel_bytes(self.shape.Format), self.shape.NumChannels as usize);
        let [width, height, _] = self.extent(level);
        let bytes =
            &self.levels[level][((z * height + y) * width + x) * channels * size..][..channels * size];
        let mut texel = [0.; 4];
        for (channel, bytes) in bytes.chunks(size).enumerate() {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
            let range = 256f64.powi(size as i32);
            let is_negative = self.is_signed() && f64::from(bits) >= range / 2.;
            let integer = f64::from(bits) - if is_negative { range } else { 0. };
            let unit = (integer / (if self.is_signed() { range / 2. } else { range } - 1.)).max(-1.);
            texel[channel] = match self.shape.Format {
                F::CU_AD_FORMAT_FLOAT => f32::from_bits(bits).into(),
                F::CU_AD_FORMAT_HALF => half(bits as u16),
                _ if !self.reads_as_float() => integer,
                _ if !self.has(CU_TRSF_SRGB) || channel == 3 => unit,
                _ if unit <= 0.04045 => unit / 12.92,
                _ => ((unit + 0.055) / 1.055).powf(2.4),
            };
        }
        texel
    }

    fn addressed(&self, level: usize, index: [i64; 3], slice: usize) -> Texel {
        let mut place = [0, 0, slice];
        for axis in 0..self.axes() {
            let (size, index) = (self.extent(level)[axis] as i64, index[axis]);
            let repeats = self.has(CU_TRSF_NORMALIZED_COORDINATES);
            place[axis] = match self.sampler.addressMode[axis] {
                _ if self.has(CU_TRSF_SEAMLESS_CUBEMAP) => index.clamp(0, size - 1),
                BORDER if !(0..size).contains(&index) => {
                    return self.sampler.borderColor.map(|channel| self.number(channel.to_bits()));
                }
                MIRROR if repeats && index.div_euclid(size) % 2 != 0 => size - 1 - index.rem_euclid(size),
                WRAP | MIRROR if repeats => index.rem_euclid(size),
                _ => index.clamp(0, size - 1),
            } as usize;
        }
        self.stored(level, place)
    }

    /// A texel of a face, or of the neighbour that the face's plane folds onto. Past a vertex there is none.
    fn folded(&self, level: usize, [x, y, _]: [i64; 3], slice: usize) -> Option<Texel> {
        let size = self.extent(level)[0] as f64;
        let [s, t] = [x, y].map(|index| (2. * index as f64 + 1.) / size - 1.);
        if s.abs() > 1. && t.abs() > 1. {
            return None;
        }
        let along = [1. - (s.abs().max(t.abs()) - 1.).max(0.), s.clamp(-1., 1.), t.clamp(-1., 1.)];
        let point = [0, 1, 2].map(|axis| dot(FACES[slice % 6].map(|direction| direction[axis]), along));
        let [x, y, _] = project(face_of(point), point).map(|at| (at * size) as usize);
        Some(self.stored(level, [x, y, slice - slice % 6 + face_of(point)]))
    }

    fn sample_level(&self, fetch: &Fetch, level: usize, position: [f64; 3], slice: usize) -> Option<Texel> {
        let (axes, extent) = (self.axes(), self.extent(level));
        let compared = |texel: Texel| {
            fetch.reference.map_or(texel, |reference| [f64::from(reference <= texel[0]), 0., 0., 0.])
        };
        let is_scaled = self.has(CU_TRSF_NORMALIZED_COORDINATES) && !fetch.is_integer;
        let in_texels = |axis: usize| {
            position[axis] * if is_scaled { extent[axis] as f64 } else { 1. } + fetch.offset[axis] as f64
        };
        let (mut first, mut weights) = ([0; 3], [0.; 3]);
        let filters = self.sampler.filterMode == LINEAR && self.reads_as_float();
        if fetch.is_integer || !(filters || fetch.gathered.is_some()) {
            for (axis, index) in first.iter_mut().enumerate().take(axes) {
                *index = floor(in_texels(axis))?;
            }
            let misses =
                fetch.is_integer && (0..axes).any(|axis| !(0..extent[axis] as i64).contains(&first[axis]));
            return Some(if misses { [0.; 4] } else { compared(self.addressed(level, first, slice)) });
        }
        for axis in 0..axes {
            (first[axis], weights[axis]) = fixed_point(in_texels(axis) - 0.5)?;
        }
        let corners = (0..1 << axes).map(|corner| {
            let index = [0, 1, 2].map(|axis| first[axis] + (corner >> axis & 1));
            let is_seamless = self.has(CU_TRSF_SEAMLESS_CUBEMAP);
            if is_seamless {
                self.folded(level, index, slice)
            } else {
                Some(self.addressed(level, index, slice))
            }
            .map(compared)
        });
        let corners: Vec<_> = corners.collect();
        if let Some(channel) = fetch.gathered {
            return Some([corners[2]?, corners[3]?, corners[1]?, corners[0]?].map(|texel| texel[channel]));
        }
        let mean = blend(corners.iter().flatten().map(|&texel| (1. / 3., texel)));
        let weight = |corner: usize| {
            (0..axes)
                .map(|axis| if corner >> axis & 1 == 1 { weights[axis] } else { 1. - weights[axis] })
                .product()
        };
        Some(blend(corners.iter().enumerate().map(|(corner, texel)| (weight(corner), texel.unwrap_or(mean)))))
    }

    pub fn sample(&self, fetch: &Fetch) -> Option<Texel> {
        let faces = if self.is_cube() { 6 } else { 1 };
        let face = if self.is_cube() { face_of(fetch.position) } else { 0 };
        let on_image = |position| if self.is_cube() { project(face, position) } else { position };
        let (position, slice) =
            (on_image(fetch.position), fetch.layer.min(self.extent(0)[2] / faces - 1) * faces + face);
        let texels_per_step = |step: [f64; 3]| {
            const SMALL: f64 = 1e-7;
            let moved = on_image([0, 1, 2].map(|axis| fetch.position[axis] + SMALL * step[axis]));
            let along = |axis: usize| (moved[axis] - position[axis]) / SMALL * self.extent(0)[axis] as f64;
            (0..self.axes()).map(along).fold(0., f64::hypot)
        };
        let from_gradients =
            fetch.gradients.map(|[dx, dy]| texels_per_step(dx).max(texels_per_step(dy)).log2());
        let Some(level) = fetch.level.or(from_gradients) else {
            return self.sample_level(fetch, 0, position, slice);
        };

        let CUDA_TEXTURE_DESC {
            mipmapLevelBias: bias,
            minMipmapLevelClamp: least,
            maxMipmapLevelClamp: most,
            ..
        } = self.sampler;
        let last = self.levels.len() - 1;
        let level = (level + f64::from(bias)).clamp(least.into(), most.into()).clamp(0., last as f64);
        let at = |level: i64| self.sample_level(fetch, last.min(level as usize), position, slice);
        if self.sampler.mipmapFilterMode != LINEAR || !self.reads_as_float() || fetch.is_integer {
            return at(floor(level + 0.5)?);
        }
        let (finer, weight) = fixed_point(level)?;
        Some(blend([(1. - weight, at(finer)?), (weight, at(finer + 1)?)]))
    }
}
