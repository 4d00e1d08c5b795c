//! Arrays and mipmapped arrays. They are ordinary device memory, in rows and slices.

use std::sync::Arc;

use cuda_sys::driver::*;
use ptx::abi::texture::ROW_ALIGNMENT;

use super::format::Format;
use super::limits::{self, ALTERNATE_VOLUME, IMAGE, LAYERS, SIDE, VOLUME};
use crate::error::{Error, Result, require};
use crate::runtime::context::Context;
use crate::runtime::copy::Region;
use crate::runtime::handle::{Handle, Kind, Table};
use crate::runtime::{marker, memory};

pub static ARRAYS: Table<Array> = Table::new(Kind::Array);
pub static MIPMAPS: Table<Mipmap> = Table::new(Kind::Mipmap);

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The width, the height, and the depth or the count of slices. An axis that it lacks is 0.
    pub extent: [usize; 3],
    pub format: Format,
    pub flags: u32,
}

impl Shape {
    pub fn is_layered(&self) -> bool {
        self.flags & CUDA_ARRAY3D_LAYERED != 0
    }

    pub fn is_cube(&self) -> bool {
        self.flags & CUDA_ARRAY3D_CUBEMAP != 0
    }

    /// How many of the extents are axes of an image.
    pub fn axes(&self) -> usize {
        let most = if self.is_layered() || self.is_cube() { 2 } else { 3 };
        self.extent[..most].iter().filter(|&&size| size > 0).count()
    }

    /// The bytes of a row's texels, the rows, and the slices.
    pub fn bounds(&self) -> [usize; 3] {
        let [width, height, depth] = self.extent;
        [width * self.format.bytes(), height.max(1), depth.max(1)]
    }

    pub fn pitch(&self) -> usize {
        self.bounds()[0].next_multiple_of(ROW_ALIGNMENT)
    }

    pub fn slice_bytes(&self) -> usize {
        self.pitch() * self.bounds()[1]
    }

    fn bytes(&self) -> usize {
        (self.slice_bytes() * self.bounds()[2]).next_multiple_of(limits::ALIGNMENT as usize)
    }

    fn at_level(mut self, level: u32) -> Self {
        let axes = self.axes();
        self.extent[..axes].iter_mut().for_each(|size| *size = (*size >> level).max(1));
        self
    }

    fn check(&self, is_mipmap: bool) -> Result {
        let (extent @ [width, height, depth], flags) = (self.extent, self.flags);
        if flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING) != 0 {
            return Err(
                Error::NOT_SUPPORTED.because("sparse arrays and deferred mapping are not implemented")
            );
        }
        require!(flags < CUDA_ARRAY3D_SPARSE, "{flags:#x} holds an unknown flag of arrays");
        require!(width > 0, "an array needs a width");
        if self.is_cube() {
            let has_faces = if self.is_layered() { depth > 0 && depth % 6 == 0 } else { depth == 6 };
            require!(
                width == height && has_faces,
                "a cubemap has square faces, 6 for each layer, not {extent:?}"
            );
        } else if self.is_layered() {
            require!(depth > 0, "a layered array needs a count of layers as its depth");
        } else {
            require!(height > 0 || depth == 0, "an array with a depth needs a height, unless it is layered");
        }
        let gathers = flags & CUDA_ARRAY3D_TEXTURE_GATHER != 0;
        require!(!gathers || (height > 0 && depth == 0), "only a plain 2D array can be made for gathering");

        let is_surface = flags & CUDA_ARRAY3D_SURFACE_LDST != 0;
        let fits = |most: [usize; 3]| (0..3).all(|axis| extent[axis] <= most[axis]);
        let most = match self.axes() {
            3 if !is_surface && fits(ALTERNATE_VOLUME) => ALTERNATE_VOLUME,
            3 => VOLUME,
            _ if depth > 0 || is_mipmap || gathers || (is_surface && height == 0) => [SIDE, SIDE, LAYERS],
            _ => [IMAGE[0], IMAGE[1], 0],
        };
        require!(fits(most), "an array of this kind has at most {most:?} texels, not {extent:?}");
        Ok(())
    }
}

pub struct Array {
    pub handle: Handle,
    pub shape: Shape,
    pub address: u64,
    pub(super) context: u64,
    /// Whether a mipmap owns it.
    is_level: bool,
}

pub struct Mipmap {
    pub handle: Handle,
    /// They share one allocation.
    pub levels: Vec<Arc<Array>>,
}

impl Array {
    pub fn create(context: &Context, shape: Shape) -> Result<Handle> {
        shape.check(false)?;
        let address = memory::allocate_device(context, shape.bytes())?;
        Ok(Self::add(context, shape, address, false)?.handle)
    }

    fn add(context: &Context, shape: Shape, address: u64, is_level: bool) -> Result<Arc<Self>> {
        ARRAYS.insert_with(|handle| Ok(Self { handle, shape, address, context: context.id, is_level }))
    }

    pub fn destroy(&self) -> Result {
        require!(!self.is_level, "a level belongs to its mipmapped array; destroy that");
        marker::check_may_wait()?;
        ARRAYS.remove(self.handle)?.free()
    }

    fn free(&self) -> Result {
        memory::free(self.address, "array", |_| true)
    }

    /// The memory of a box within the array. Along a row, both measures are bytes.
    pub fn region(&self, origin @ [x, y, z]: [usize; 3], extent: [usize; 3]) -> Result<Region> {
        let (shape, bounds) = (&self.shape, self.shape.bounds());
        require!(
            x.is_multiple_of(shape.format.bytes()),
            "byte {x} of a row is not the start of a texel of {} bytes",
            shape.format.bytes()
        );
        require!(
            (0..3).all(|axis| origin[axis].saturating_add(extent[axis]) <= bounds[axis]),
            "{extent:?} bytes, rows and slices from {origin:?} run past the array's {bounds:?}"
        );
        let offset = z * shape.slice_bytes() + y * shape.pitch() + x;
        let (row_pitch, slice_pitch) = (shape.pitch() as u64, shape.slice_bytes() as u64);
        Ok(Region { address: self.address + offset as u64, row_pitch, slice_pitch })
    }
}

impl Mipmap {
    pub fn create(context: &Context, shape: Shape, wanted_levels: u32) -> Result<Handle> {
        shape.check(true)?;
        let longest = shape.extent[..shape.axes()].iter().fold(1, |longest, &size| size.max(longest));
        let shapes = (0..wanted_levels.clamp(1, longest.ilog2() + 1)).map(|level| shape.at_level(level));
        let mut next = memory::allocate_device(context, shapes.clone().map(|shape| shape.bytes()).sum())?;
        let levels = shapes.map(|shape| {
            let address = next;
            next += shape.bytes() as u64;
            Array::add(context, shape, address, true)
        });
        let levels = levels.collect::<Result<_>>()?;
        Ok(MIPMAPS.insert_with(|handle| Ok(Self { handle, levels }))?.handle)
    }

    pub fn destroy(&self) -> Result {
        marker::check_may_wait()?;
        MIPMAPS.remove(self.handle)?;
        self.levels.iter().try_for_each(|level| ARRAYS.remove(level.handle).map(drop))?;
        self.levels[0].free()
    }
}
