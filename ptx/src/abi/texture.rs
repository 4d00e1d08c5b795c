//! Textures and surfaces. A handle is the address of a [`Descriptor`] in device memory, which never changes while
//! kernels can use it. `builtins/texel.h` says the same in C.

/// The size and alignment of the memory of a [`Descriptor`].
pub const DESCRIPTOR_BYTES: usize = 256;
/// The rows of an array start at multiples of this, so that a surface's widest access is aligned in each.
pub const ROW_ALIGNMENT: usize = 16;
/// The levels of the largest mipmap.
pub const MAX_LEVELS: usize = 16;

/// The [`Descriptor::kind`] of a texture.
pub const TEXTURE: u32 = u32::from_le_bytes(*b"TEXR");
/// The [`Descriptor::kind`] of a surface.
pub const SURFACE: u32 = u32::from_le_bytes(*b"SURF");

/// What a kernel needs to find and filter texels. It has no padding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Descriptor {
    /// The border's channels. Normalised ones are floats in the units of the stored integers.
    pub border: [u32; 4],
    /// The address of each level.
    pub starts: [u64; MAX_LEVELS],
    /// The address of 256 floats: the linear intensity of each sRGB byte, from 0 to 255.
    pub srgb_table: u64,
    /// [`TEXTURE`] or [`SURFACE`].
    pub kind: u32,
    /// The bits of [`mode`].
    pub mode: u32,
    /// The first level's texels along each axis, at least 1. Layers and faces are no axis.
    pub size: [u32; 3],
    /// The layers, times 6 if they are cubes. At least 1.
    pub slices: u32,
    /// The layers, or 0 if it is not layered.
    pub array_size: u32,
    /// The levels, or 0 if it is not mipmapped.
    pub levels: u32,
    /// The size of the texels in a row of a surface.
    pub row_bytes: u32,
    /// The distance between the first level's rows. Those of other levels are padded to [`ROW_ALIGNMENT`].
    pub pitch: u32,
    /// What is added to a fetch's level.
    pub bias: f32,
    /// The least and the greatest level that a fetch can use. Both lie within the levels that exist.
    pub level_range: [f32; 2],
    /// OpenCL's number for the type of the channels, which is the only one that PTX defines.
    pub channel_type: u32,
    /// Likewise for their order.
    pub channel_order: u32,
    /// Unused.
    pub spare: u32,
}

/// Everything about a texture that decides which code fetches from it.
///
/// Bits 0 and 1 are the logarithm of a channel's bytes, and bits 2 and 3 that of the count of channels.
pub mod mode {
    /// Channels are signed integers.
    pub const SIGNED: u32 = 1 << 4;
    /// Channels are floats.
    pub const FLOAT: u32 = 1 << 5;
    /// Integers stand for floats of at most 1.
    pub const NORMALIZED: u32 = 1 << 6;
    /// The first three channels are sRGB bytes.
    pub const SRGB: u32 = 1 << 7;
    /// Neighbouring texels are blended.
    pub const LINEAR: u32 = 1 << 8;
    /// Coordinates run from 0 to 1.
    pub const NORMALIZED_COORDINATES: u32 = 1 << 9;
    /// There are several levels.
    pub const MIPMAPPED: u32 = 1 << 10;
    /// Neighbouring levels are blended.
    pub const BLEND_LEVELS: u32 = 1 << 11;
    /// Filters reach across the edges of a cube.
    pub const SEAMLESS: u32 = 1 << 12;
    /// No texture's mode. It tells a fetch to read the descriptor's.
    pub const UNKNOWN: u32 = 1 << 30;

    /// The position of an axis's two bits, which say to wrap, clamp, mirror or use the border, in that order.
    pub const fn address_shift(axis: usize) -> usize {
        16 + 2 * axis
    }
}
