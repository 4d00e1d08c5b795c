//! The formats of texels.

use cuda_sys::driver::{CUarray_format as F, CUresourceViewFormat};
use ptx::abi::texture::mode::{FLOAT, NORMALIZED, SIGNED};

use crate::error::{Error, Result, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub code: F,
    pub channels: u32,
    pub channel_bytes: u32,
    /// Which of [`SIGNED`], [`FLOAT`] and [`NORMALIZED`] apply.
    pub class: u32,
}

/// Each type of channel: its size, its class, and OpenCL's number for it. They are in the order of the formats of
/// views, and then of the normalised formats of arrays. Each of those has a code for 1, 2 and 4 channels.
const TYPES: [(F, u32, u32, u32); 12] = [
    (F::CU_AD_FORMAT_UNSIGNED_INT8, 1, 0, 0x10da),
    (F::CU_AD_FORMAT_SIGNED_INT8, 1, SIGNED, 0x10d7),
    (F::CU_AD_FORMAT_UNSIGNED_INT16, 2, 0, 0x10db),
    (F::CU_AD_FORMAT_SIGNED_INT16, 2, SIGNED, 0x10d8),
    (F::CU_AD_FORMAT_UNSIGNED_INT32, 4, 0, 0x10dc),
    (F::CU_AD_FORMAT_SIGNED_INT32, 4, SIGNED, 0x10d9),
    (F::CU_AD_FORMAT_HALF, 2, FLOAT, 0x10dd),
    (F::CU_AD_FORMAT_FLOAT, 4, FLOAT, 0x10de),
    (F::CU_AD_FORMAT_UNORM_INT8X1, 1, NORMALIZED, 0x10d2),
    (F::CU_AD_FORMAT_UNORM_INT16X1, 2, NORMALIZED, 0x10d3),
    (F::CU_AD_FORMAT_SNORM_INT8X1, 1, NORMALIZED | SIGNED, 0x10d0),
    (F::CU_AD_FORMAT_SNORM_INT16X1, 2, NORMALIZED | SIGNED, 0x10d1),
];

fn unsupported() -> Error {
    Error::NOT_SUPPORTED
        .because("block-compressed, packed and YUV formats are not implemented; decode the texels first")
}

impl Format {
    pub const FLOAT: Self = Self { code: F::CU_AD_FORMAT_FLOAT, channels: 1, channel_bytes: 4, class: FLOAT };

    pub fn new(code: F, channels: u32) -> Result<Self> {
        const OTHERS: [std::ops::RangeInclusive<u32>; 3] =
            [F::CU_AD_FORMAT_BC1_UNORM.0..=0xa9, F::CU_AD_FORMAT_NV12.0..=0xb5, 0x50..=0x5e];
        if OTHERS.iter().any(|range| range.contains(&code.0)) {
            return Err(unsupported());
        }
        require!(matches!(channels, 1 | 2 | 4), "a texel has 1, 2 or 4 channels, not {channels}");
        let own_code = |first: F, class| first.0 + if class & NORMALIZED != 0 { channels.ilog2() } else { 0 };
        let found = TYPES.iter().find(|&&(first, _, class, _)| own_code(first, class) == code.0);
        found.map(|&(_, channel_bytes, class, _)| Self { code, channels, channel_bytes, class }).ok_or_else(
            || {
                Error::INVALID_VALUE
                    .because(format_args!("{:#x} is no format of {channels} channels", code.0))
            },
        )
    }

    /// The format as which a view reads texels of this one.
    pub fn viewed_as(self, CUresourceViewFormat(view): CUresourceViewFormat) -> Result<Self> {
        let Some(index) = view.checked_sub(1) else { return Ok(self) };
        require!(
            view <= CUresourceViewFormat::CU_RES_VIEW_FORMAT_UNSIGNED_BC7.0,
            "{view} is no format of a view"
        );
        if view >= CUresourceViewFormat::CU_RES_VIEW_FORMAT_UNSIGNED_BC1.0 {
            return Err(unsupported());
        }
        let format = Self::new(TYPES[index as usize / 3].0, 1 << (index % 3))?;
        require!(
            format.bytes() == self.bytes(),
            "the view's texels have {} bytes, and must have the array's {}",
            format.bytes(),
            self.bytes()
        );
        Ok(format)
    }

    pub fn bytes(self) -> usize {
        (self.channels * self.channel_bytes) as usize
    }

    /// Integers of 8 and 16 bits can be read as floats.
    pub fn promoted(self) -> Self {
        let can_promote = self.class & FLOAT == 0 && self.channel_bytes < 4;
        Self { class: self.class | if can_promote { NORMALIZED } else { 0 }, ..self }
    }

    pub fn reads_as_float(self) -> bool {
        self.class & (FLOAT | NORMALIZED) != 0
    }

    pub fn mode(self) -> u32 {
        self.channel_bytes.ilog2() | self.channels.ilog2() << 2 | self.class
    }

    /// OpenCL's numbers for the type and the order of the channels.
    pub fn opencl_numbers(self) -> (u32, u32) {
        let found =
            TYPES.iter().find(|&&(_, bytes, class, _)| (bytes, class) == (self.channel_bytes, self.class));
        (found.map_or(0, |found| found.3), [0x10b0, 0x10b2, 0x10b5][self.channels.ilog2() as usize])
    }
}
