//! Texture and surface objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuda_sys::driver::{CUDA_RESOURCE_VIEW_DESC, CUDA_TEXTURE_DESC};
use parking_lot::RwLock;
use ptx::abi::texture::SURFACE;

use super::pool::Slot;
use super::resource::Resource;
use super::sampler;
use crate::error::{Error, Result, require};
use crate::runtime::context::Context;

pub static TEXTURES: Objects<Settings> = Objects::new("texture");
pub static SURFACES: Objects<()> = Objects::new("surface");

/// What a texture was made with, besides its resource.
pub struct Settings {
    pub sampler: CUDA_TEXTURE_DESC,
    pub view: Option<CUDA_RESOURCE_VIEW_DESC>,
}

pub struct Object<T> {
    pub resource: Resource,
    pub settings: T,
    slot: Slot,
    context: u64,
}

/// The live objects of one kind, by handle.
pub struct Objects<T> {
    kind: &'static str,
    live: RwLock<BTreeMap<u64, Arc<Object<T>>>>,
}

impl<T> Objects<T> {
    const fn new(kind: &'static str) -> Self {
        Self { kind, live: RwLock::new(BTreeMap::new()) }
    }

    fn add(&self, context: &Context, slot: Slot, resource: Resource, settings: T) -> u64 {
        let handle = slot.address;
        self.live.write().insert(handle, Arc::new(Object { resource, settings, slot, context: context.id }));
        handle
    }

    pub fn get(&self, handle: u64) -> Result<Arc<Object<T>>> {
        self.live.read().get(&handle).cloned().ok_or_else(|| self.unknown(handle))
    }

    pub fn mode(&self, handle: u64) -> Option<u32> {
        self.live.read().get(&handle).map(|object| object.slot.mode)
    }

    /// Programs destroy the null handle of an object that they never made.
    pub fn destroy(&self, handle: u64) -> Result {
        let removed = self.live.write().remove(&handle);
        if removed.is_some() || handle == 0 { Ok(()) } else { Err(self.unknown(handle)) }
    }

    fn unknown(&self, handle: u64) -> Error {
        let kind = self.kind;
        Error::INVALID_VALUE.because(format_args!(
            "{handle:#x} is no live {kind} object; it was never one, or has been destroyed"
        ))
    }
}

pub fn create_texture(context: &Context, resource: Resource, settings: Settings) -> Result<u64> {
    let texels = resource.texels(settings.view.as_ref(), context.device)?;
    let slot = Slot::new(context, sampler::describe(texels, &settings.sampler)?)?;
    Ok(TEXTURES.add(context, slot, resource, settings))
}

pub fn create_surface(context: &Context, resource: Resource) -> Result<u64> {
    require!(matches!(resource, Resource::Array(_)), "a surface needs an array");
    let slot = Slot::new(context, resource.texels(None, context.device)?.described_as(SURFACE))?;
    Ok(SURFACES.add(context, slot, resource, ()))
}

pub(super) fn forget_all(context: &Context) {
    TEXTURES.live.write().retain(|_, object| object.context != context.id);
    SURFACES.live.write().retain(|_, object| object.context != context.id);
}
