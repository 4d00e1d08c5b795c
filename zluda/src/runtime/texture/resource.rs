//! The texels behind a texture or a surface.

use std::sync::Arc;

use cuda_sys::driver::CUDA_RESOURCE_VIEW_DESC;
use ptx::abi::texture::Descriptor;

use super::array::{Array, Mipmap};
use super::format::Format;
use super::limits::{ALIGNMENT, LINEAR_TEXELS, PITCH_ALIGNMENT, PITCHED};
use crate::error::{Result, require};
use crate::runtime::device::Device;
use crate::runtime::memory;

#[derive(Clone)]
pub enum Resource {
    Array(Arc<Array>),
    Mipmap(Arc<Mipmap>),
    Linear { address: u64, format: Format, bytes: usize },
    Pitched { address: u64, format: Format, width: usize, height: usize, pitch: usize },
}

/// Where a resource's texels are, and what they are.
pub struct Texels {
    /// With its fields of place and size filled in.
    pub descriptor: Descriptor,
    pub format: Format,
    /// The axes to which address modes apply. Linear memory has none.
    pub axes: usize,
    pub is_cube: bool,
}

impl Resource {
    /// Checks the resource, and that the device can reach it.
    pub fn texels(&self, view: Option<&CUDA_RESOURCE_VIEW_DESC>, device: &Device) -> Result<Texels> {
        let texels = match *self {
            Self::Array(ref array) => of_arrays(std::slice::from_ref(array), false, view)?,
            Self::Mipmap(ref mipmap) => of_arrays(&mipmap.levels, true, view)?,
            Self::Linear { address, format, bytes } => {
                let width = bytes / format.bytes();
                require!(
                    width <= LINEAR_TEXELS,
                    "a texture has at most {LINEAR_TEXELS} texels of linear memory, not {width}"
                );
                of_memory(address, format, [width, 1, 0], 0, view)?
            }
            Self::Pitched { address, format, width, height, pitch } => {
                let sizes = [width, height, pitch];
                require!(
                    (0..3).all(|index| (1..=PITCHED[index]).contains(&sizes[index])),
                    "a texture's width, height and pitch must lie between 1 and {PITCHED:?}, and are {sizes:?}"
                );
                require!(
                    pitch.is_multiple_of(PITCH_ALIGNMENT) && width * format.bytes() <= pitch,
                    "a texture's pitch must hold a row and be a multiple of {PITCH_ALIGNMENT} bytes, and is {pitch}"
                );
                of_memory(address, format, sizes, 2, view)?
            }
        };
        // The size goes unchecked: programs often give a generous one, and fetch less.
        let start = texels.descriptor.starts[0];
        memory::expect("texture", start)?.check_access("texture", start, 1, device)?;
        Ok(texels)
    }
}

fn of_memory(
    address: u64,
    format: Format,
    sizes: [usize; 3],
    axes: usize,
    view: Option<&CUDA_RESOURCE_VIEW_DESC>,
) -> Result<Texels> {
    require!(view.is_none(), "only arrays and mipmapped arrays have views");
    require!(
        address.is_multiple_of(ALIGNMENT),
        "a texture's address {address:#x} must be a multiple of {ALIGNMENT}"
    );
    let [width, height, pitch] = sizes.map(|size| size as u32);
    let mut descriptor = Descriptor { size: [width, height, 1], slices: 1, pitch, ..Descriptor::default() };
    descriptor.starts[0] = address;
    Ok(Texels { descriptor, format, axes, is_cube: false })
}

fn of_arrays(
    mut levels: &[Arc<Array>],
    is_mipmap: bool,
    view: Option<&CUDA_RESOURCE_VIEW_DESC>,
) -> Result<Texels> {
    let whole = levels[0].shape;
    let (axes, is_cube, mut format) = (whole.axes(), whole.is_cube(), whole.format);
    let faces = if is_cube { 6 } else { 1 };
    let mut layers = 0..if whole.is_layered() { whole.extent[2] / faces } else { 1 };
    if let Some(view) = view {
        let extent = [view.width, view.height, view.depth];
        require!(
            extent.map(|size| size.max(1)) == whole.extent.map(|size| size.max(1)),
            "the view's size of {extent:?} must be the array's {:?}",
            whole.extent
        );
        let part = |what: &str, first: u32, last: u32, count: usize| -> Result<_> {
            require!(
                first <= last && (last as usize) < count,
                "the view has {what} {first} to {last} of {count}"
            );
            Ok(first as usize..last as usize + 1)
        };
        levels = &levels[part("levels", view.firstMipmapLevel, view.lastMipmapLevel, levels.len())?];
        layers = part("layers", view.firstLayer, view.lastLayer, layers.end)?;
        format = format.viewed_as(view.format)?;
    }

    let first = &levels[0].shape;
    let mut descriptor = Descriptor {
        size: std::array::from_fn(|axis| if axis < axes { first.extent[axis] as u32 } else { 1 }),
        slices: (layers.len() * faces) as u32,
        array_size: if whole.is_layered() { layers.len() as u32 } else { 0 },
        levels: if is_mipmap { levels.len() as u32 } else { 0 },
        row_bytes: first.bounds()[0] as u32,
        pitch: first.pitch() as u32,
        ..Descriptor::default()
    };
    for (start, level) in descriptor.starts.iter_mut().zip(levels) {
        *start = level.address + (layers.start * faces * level.shape.slice_bytes()) as u64;
    }
    Ok(Texels { descriptor, format, axes, is_cube })
}

impl Texels {
    /// The descriptor of something that reads the texels as they are.
    pub fn described_as(&self, kind: u32) -> Descriptor {
        let (channel_type, channel_order) = self.format.opencl_numbers();
        Descriptor { kind, mode: self.format.mode(), channel_type, channel_order, ..self.descriptor }
    }
}
