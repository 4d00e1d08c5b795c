//! Texture and surface references.

use std::ffi::{CStr, c_int, c_uint};
use std::sync::Arc;

use cuda_sys::driver::*;
use ptx::syntax::ast::OpaqueType;

use super::convert::{self, FromC, Out, check_flags, look_up, set_optional};
use crate::error::{Error, Result, require};
use crate::runtime::current;
use crate::runtime::module::Module;
use crate::runtime::texture::array::{Array, Mipmap};
use crate::runtime::texture::format::Format;
use crate::runtime::texture::limits::ALIGNMENT;
use crate::runtime::texture::reference::{REFERENCES, Reference};
use crate::runtime::texture::resource::Resource;

type Sampler = CUDA_TEXTURE_DESC;

super::entry_points! {
    cuModuleGetTexRef => find(out, module, name; OpaqueType::Texture),
    cuModuleGetSurfRef => find(out, module, name; OpaqueType::Surface),
    cuTexRefCreate => create(out),
    cuTexRefDestroy => destroy(texture),

    cuTexRefSetArray => bind_array(texture, array, flags),
    cuTexRefSetMipmappedArray => bind_mipmap(texture, mipmap, flags),
    cuTexRefSetAddress_v2 => bind_linear(offset, texture, address, bytes),
    cuTexRefSetAddress2D_v2 | cuTexRefSetAddress2D_v3 => bind_pitched(texture, descriptor, address, pitch),
    cuSurfRefSetArray => bind_surface(surface, array, flags),
    cuTexRefGetArray | cuSurfRefGetArray => array(out, reference),
    cuTexRefGetMipmappedArray => mipmap(out, texture),
    cuTexRefGetAddress_v2 => address(out, texture),

    cuTexRefSetFormat => set_format(texture, format, channels),
    cuTexRefGetFormat => format(format_out, channels, texture),
    cuTexRefSetAddressMode => set_address_mode(texture, axis, mode),
    cuTexRefGetAddressMode => address_mode(out, texture, axis),
    cuTexRefSetBorderColor => set_border(texture, channels),
    cuTexRefGetBorderColor => border(out, texture),
    cuTexRefSetMipmapLevelClamp => set_level_range(texture, least, greatest),
    cuTexRefGetMipmapLevelClamp => level_range(least, greatest, texture),
    cuTexRefSetFlags => set(texture, flags; |sampler| &mut sampler.flags),
    cuTexRefGetFlags => get(out, texture; |sampler| sampler.flags),
    cuTexRefSetFilterMode => set(texture, mode; |sampler| &mut sampler.filterMode),
    cuTexRefGetFilterMode => get(out, texture; |sampler| sampler.filterMode),
    cuTexRefSetMipmapFilterMode => set(texture, mode; |sampler| &mut sampler.mipmapFilterMode),
    cuTexRefGetMipmapFilterMode => get(out, texture; |sampler| sampler.mipmapFilterMode),
    cuTexRefSetMipmapLevelBias => set(texture, bias; |sampler| &mut sampler.mipmapLevelBias),
    cuTexRefGetMipmapLevelBias => get(out, texture; |sampler| sampler.mipmapLevelBias),
    cuTexRefSetMaxAnisotropy => set(texture, ratio; |sampler| &mut sampler.maxAnisotropy),
    cuTexRefGetMaxAnisotropy => get(out, texture; |sampler| sampler.maxAnisotropy.cast_signed()),
}

fn reference_of_kind<C>(handle: *mut C, is_surface: bool) -> Result<Arc<Reference>> {
    let reference = look_up(&REFERENCES, handle)?;
    require!(
        reference.is_surface == is_surface,
        "texture and surface references cannot stand for each other"
    );
    Ok(reference)
}

impl FromC<CUtexref> for Arc<Reference> {
    unsafe fn from_c(handle: CUtexref) -> Result<Self> {
        reference_of_kind(handle, false)
    }
}

impl FromC<CUsurfref> for Arc<Reference> {
    unsafe fn from_c(handle: CUsurfref) -> Result<Self> {
        reference_of_kind(handle, true)
    }
}

fn find<C>(out: Out<*mut C>, module: Arc<Module>, name: &CStr, ty: OpaqueType) -> Result {
    out.set_handle(module.find_reference(name, ty)?.handle)
}

fn create(out: Out<CUtexref>) -> Result {
    out.set_handle(Reference::create(&*current::context()?, false, false)?.handle)
}

fn destroy(texture: Arc<Reference>) -> Result {
    require!(!texture.in_module, "a module's texture reference goes when the module is unloaded");
    REFERENCES.remove(texture.handle).map(drop)
}

fn bind(reference: &Reference, resource: Resource) -> Result {
    resource.texels(None, current::context()?.device)?;
    reference.change(|settings| settings.resource = Some(resource))
}

fn bind_array(texture: Arc<Reference>, array: Arc<Array>, flags: c_uint) -> Result {
    check_flags(flags, CU_TRSA_OVERRIDE_FORMAT).and_then(|()| bind(&texture, Resource::Array(array)))
}

fn bind_mipmap(texture: Arc<Reference>, mipmap: Arc<Mipmap>, flags: c_uint) -> Result {
    check_flags(flags, CU_TRSA_OVERRIDE_FORMAT).and_then(|()| bind(&texture, Resource::Mipmap(mipmap)))
}

fn bind_surface(surface: Arc<Reference>, array: Arc<Array>, flags: c_uint) -> Result {
    check_flags(flags, 0)?;
    require!(
        array.shape.flags & CUDA_ARRAY3D_SURFACE_LDST != 0,
        "a surface reference needs an array that was made with CUDA_ARRAY3D_SURFACE_LDST"
    );
    bind(&surface, Resource::Array(array))
}

/// The texture starts at the aligned address below, and the program adds the difference to its fetches.
fn bind_linear(
    offset: Option<Out<usize>>,
    texture: Arc<Reference>,
    address: CUdeviceptr,
    bytes: usize,
) -> Result {
    let excess = address % ALIGNMENT;
    require!(
        excess == 0 || offset.is_some(),
        "{address:#x} is not aligned, so the call needs a place for the offset"
    );
    if address == 0 {
        texture.change(|settings| settings.resource = None)?;
    } else {
        let (format, bytes) = (texture.settings().format, bytes.saturating_add(excess as usize));
        bind(&texture, Resource::Linear { address: address - excess, format, bytes })?;
    }
    set_optional(offset, excess as usize)
}

fn bind_pitched(
    texture: Arc<Reference>,
    descriptor: &CUDA_ARRAY_DESCRIPTOR,
    address: CUdeviceptr,
    pitch: usize,
) -> Result {
    let format = Format::new(descriptor.Format, descriptor.NumChannels)?;
    bind(
        &texture,
        Resource::Pitched { address, format, width: descriptor.Width, height: descriptor.Height, pitch },
    )
}

fn array(out: Out<CUarray>, reference: Arc<Reference>) -> Result {
    let Some(Resource::Array(array)) = reference.settings().resource else {
        return Err(Error::INVALID_VALUE);
    };
    out.set_handle(array.handle)
}

fn mipmap(out: Out<CUmipmappedArray>, texture: Arc<Reference>) -> Result {
    let Some(Resource::Mipmap(mipmap)) = texture.settings().resource else {
        return Err(Error::INVALID_VALUE);
    };
    out.set_handle(mipmap.handle)
}

fn address(out: Out<CUdeviceptr>, texture: Arc<Reference>) -> Result {
    match texture.settings().resource {
        Some(Resource::Linear { address, .. } | Resource::Pitched { address, .. }) => out.set(address),
        _ => Err(Error::INVALID_VALUE),
    }
}

fn set_format(texture: Arc<Reference>, code: CUarray_format, channels: c_int) -> Result {
    let format = Format::new(code, channels.cast_unsigned())?;
    texture.change(|settings| settings.format = format)
}

fn format(
    code: Option<Out<CUarray_format>>,
    channels: Option<Out<c_int>>,
    texture: Arc<Reference>,
) -> Result {
    let format = texture.settings().format;
    set_optional(code, format.code)?;
    set_optional(channels, format.channels.cast_signed())
}

fn check_axis(axis: c_int) -> Result<usize> {
    require!((0..3).contains(&axis), "a texture's axes are 0 to 2, not {axis}");
    Ok(axis as usize)
}

fn set_address_mode(texture: Arc<Reference>, axis: c_int, mode: CUaddress_mode) -> Result {
    let axis = check_axis(axis)?;
    texture.change(|settings| settings.sampler.addressMode[axis] = mode)
}

fn address_mode(out: Out<CUaddress_mode>, texture: Arc<Reference>, axis: c_int) -> Result {
    out.set(texture.settings().sampler.addressMode[check_axis(axis)?])
}

unsafe fn set_border(texture: Arc<Reference>, channels: *mut f32) -> Result {
    // SAFETY: the caller passes four channels.
    let channels = unsafe { convert::slice(channels, 4) }?;
    texture.change(|settings| settings.sampler.borderColor.copy_from_slice(channels))
}

unsafe fn border(out: *mut f32, texture: Arc<Reference>) -> Result {
    // SAFETY: the caller has room for four channels.
    unsafe { convert::store(out, 4, &texture.settings().sampler.borderColor) }.map(drop)
}

fn set_level_range(texture: Arc<Reference>, least: f32, greatest: f32) -> Result {
    texture.change(|settings| {
        (settings.sampler.minMipmapLevelClamp, settings.sampler.maxMipmapLevelClamp) = (least, greatest);
    })
}

fn level_range(least: Out<f32>, greatest: Out<f32>, texture: Arc<Reference>) -> Result {
    let sampler = texture.settings().sampler;
    least.set(sampler.minMipmapLevelClamp).and(greatest.set(sampler.maxMipmapLevelClamp))
}

fn set<T>(texture: Arc<Reference>, value: T, field: fn(&mut Sampler) -> &mut T) -> Result {
    texture.change(|settings| *field(&mut settings.sampler) = value)
}

fn get<T>(out: Out<T>, texture: Arc<Reference>, field: fn(&Sampler) -> T) -> Result {
    out.set(field(&texture.settings().sampler))
}
