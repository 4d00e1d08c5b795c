//! How a texture is read.

use cuda_sys::driver::*;
use ptx::abi::texture::{Descriptor, TEXTURE, mode};

use super::resource::Texels;
use crate::error::{Result, require};

const CLAMP: CUaddress_mode = CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP;
const BORDER: CUaddress_mode = CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER;
const LINEAR: CUfilter_mode = CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;

const FLAGS: u32 = CU_TRSF_READ_AS_INTEGER
    | CU_TRSF_NORMALIZED_COORDINATES
    | CU_TRSF_SRGB
    | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION
    | CU_TRSF_SEAMLESS_CUBEMAP;

/// Checks what does not depend on the texels.
pub fn check(sampler: &CUDA_TEXTURE_DESC) -> Result {
    require!(sampler.flags & !FLAGS == 0, "{:#x} is no flag of a texture", sampler.flags & !FLAGS);
    for CUaddress_mode(mode) in sampler.addressMode {
        require!(mode <= BORDER.0, "{mode} is no address mode");
    }
    for CUfilter_mode(mode) in [sampler.filterMode, sampler.mipmapFilterMode] {
        require!(mode <= LINEAR.0, "{mode} is no filter mode");
    }
    Ok(())
}

/// A texture's descriptor. Settings that cannot matter are left out of its mode, so that more textures share code.
pub fn describe(mut texels: Texels, sampler: &CUDA_TEXTURE_DESC) -> Result<Descriptor> {
    check(sampler)?;
    let has = |flag| sampler.flags & flag != 0;
    let is_seamless = has(CU_TRSF_SEAMLESS_CUBEMAP);
    require!(texels.is_cube || !is_seamless, "only a cubemap can be seamless");
    if !has(CU_TRSF_READ_AS_INTEGER) {
        texels.format = texels.format.promoted();
    }
    let (format, mut descriptor) = (texels.format, texels.described_as(TEXTURE));

    let (is_image, last_level) = (texels.axes > 0, descriptor.levels.saturating_sub(1));
    // A cube's coordinates and those of a mipmap have no other meaning.
    let is_normalized =
        (is_image && has(CU_TRSF_NORMALIZED_COORDINATES)) || texels.is_cube || descriptor.levels > 0;
    let blends = |filter| filter == LINEAR && format.reads_as_float();
    let features = [
        (mode::SRGB, has(CU_TRSF_SRGB) && format.channel_bytes == 1 && format.class == mode::NORMALIZED),
        (mode::LINEAR, is_image && blends(sampler.filterMode)),
        (mode::NORMALIZED_COORDINATES, is_normalized),
        (mode::MIPMAPPED, last_level > 0),
        (mode::BLEND_LEVELS, last_level > 0 && blends(sampler.mipmapFilterMode)),
        (mode::SEAMLESS, is_seamless),
    ];
    descriptor.mode |= features.iter().filter(|(_, applies)| *applies).map(|(bit, _)| bit).sum::<u32>();
    for (axis, &asked) in sampler.addressMode.iter().enumerate() {
        let is_honoured = axis < texels.axes && !is_seamless && (is_normalized || asked == BORDER);
        let given = if is_honoured {
            asked
        } else if is_image || axis > 0 {
            CLAMP
        } else {
            BORDER
        };
        descriptor.mode |= given.0 << mode::address_shift(axis);
    }

    if is_image {
        let is_signed = format.class & mode::SIGNED != 0;
        let largest = (u32::MAX >> (32 - 8 * format.channel_bytes + u32::from(is_signed))) as f32;
        let stored = |value: f32| match format.class & mode::NORMALIZED {
            0 => value.to_bits(),
            _ => (value.clamp(if is_signed { -1.0 } else { 0.0 }, 1.0) * largest).to_bits(),
        };
        descriptor.border = sampler.borderColor.map(stored);
    }
    descriptor.bias = sampler.mipmapLevelBias;
    // `max` takes a NaN for zero.
    let existing = |level: f32| level.max(0.0).min(last_level as f32);
    descriptor.level_range = [sampler.minMipmapLevelClamp, sampler.maxMipmapLevelClamp].map(existing);
    Ok(descriptor)
}
