//! Texture and surface references. Each launch gets the descriptor of a reference's state at that moment.

use std::ffi::CStr;
use std::sync::Arc;

use cuda_sys::driver::{CUDA_TEXTURE_DESC, CUaddress_mode};
use parking_lot::Mutex;
use ptx::abi::texture::SURFACE;
use ptx::syntax::ast::{OpaqueType, Type};
use ptx::{Storage, Symbol, VariableId};

use super::format::Format;
use super::pool::Slot;
use super::resource::Resource;
use super::sampler;
use crate::error::{Error, Result};
use crate::runtime::context::Context;
use crate::runtime::handle::{Handle, Kind, Table};
use crate::runtime::module::Module;

pub static REFERENCES: Table<Reference> = Table::new(Kind::Reference);

pub struct Reference {
    pub handle: Handle,
    pub is_surface: bool,
    /// Whether a module owns it, and not the program.
    pub in_module: bool,
    pub(super) context: u64,
    /// The slot is made by the first launch after a change.
    state: Mutex<(Settings, Option<Arc<Slot>>)>,
}

#[derive(Clone)]
pub struct Settings {
    pub resource: Option<Resource>,
    /// It follows an array or pitched memory, and linear memory follows it.
    pub format: Format,
    pub sampler: CUDA_TEXTURE_DESC,
}

impl Reference {
    pub fn create(context: &Context, is_surface: bool, in_module: bool) -> Result<Arc<Self>> {
        let sampler = CUDA_TEXTURE_DESC {
            addressMode: [CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP; 3],
            ..Default::default()
        };
        let state = Mutex::new((Settings { resource: None, format: Format::FLOAT, sampler }, None));
        REFERENCES
            .insert_with(|handle| Ok(Self { handle, is_surface, in_module, context: context.id, state }))
    }

    pub fn settings(&self) -> Settings {
        self.state.lock().0.clone()
    }

    /// Nothing changes if the new settings are invalid.
    pub fn change(&self, change: impl FnOnce(&mut Settings)) -> Result {
        let mut state = self.state.lock();
        let mut settings = state.0.clone();
        change(&mut settings);
        match &mut settings.resource {
            Some(Resource::Linear { format, .. }) => *format = settings.format,
            Some(Resource::Pitched { format, .. }) => settings.format = *format,
            Some(Resource::Array(array)) => settings.format = array.shape.format,
            Some(Resource::Mipmap(mipmap)) => settings.format = mipmap.levels[0].shape.format,
            None => {}
        }
        sampler::check(&settings.sampler)?;
        *state = (settings, None);
        Ok(())
    }

    pub(super) fn slot(&self, context: &Context) -> Result<Arc<Slot>> {
        let (Settings { resource, sampler, .. }, slot) = &mut *self.state.lock();
        if let Some(slot) = slot {
            return Ok(slot.clone());
        }
        // A kernel may name a reference that this launch does not use, and whose memory is gone.
        let texels = match resource.as_ref().and_then(|resource| resource.texels(None, context.device).ok()) {
            Some(texels) => texels,
            None => context.descriptors.nothing(context)?,
        };
        let descriptor =
            if self.is_surface { texels.described_as(SURFACE) } else { sampler::describe(texels, sampler)? };
        Ok(slot.insert(Arc::new(Slot::new(context, descriptor)?)).clone())
    }
}

impl Module {
    pub fn find_reference(&self, name: &CStr, ty: OpaqueType) -> Result<Arc<Reference>> {
        let (program, name) = (&self.code.program, name.to_string_lossy());
        let is_wanted = |&id: &VariableId| {
            program[id].storage == Storage::Reference && program[id].ty == Type::Opaque(ty)
        };
        let found = program.lookup(&name).filter_map(Symbol::variable).find(is_wanted);
        self.reference(found.ok_or(Error::NOT_FOUND)?)
    }

    pub(super) fn reference(&self, id: VariableId) -> Result<Arc<Reference>> {
        let mut references = self.references.lock();
        if let Some(&handle) = references.get(&id) {
            return REFERENCES.get(handle);
        }
        let is_surface = self.code.program[id].ty == Type::Opaque(OpaqueType::Surface);
        let reference = Reference::create(&self.context, is_surface, true)?;
        references.insert(id, reference.handle);
        Ok(reference)
    }
}
