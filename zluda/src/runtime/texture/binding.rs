//! What a launch must add or know for the textures and surfaces of its kernel.

use std::borrow::Cow;
use std::sync::Arc;

use ptx::{FunctionId, Program, VariableId};

use super::object::TEXTURES;
use super::pool::Slot;
use crate::error::Result;
use crate::runtime::config::{CONFIG, Specialise};
use crate::runtime::module::Module;

/// What a kernel does with them.
pub struct Uses {
    fetches: bool,
    references: Vec<VariableId>,
    /// The offset of the first reference's handle.
    end_of_parameters: usize,
}

#[derive(Default)]
pub struct Bindings {
    /// For [`ptx::abi::Options::textures`].
    pub modes: Vec<(u32, u32)>,
    /// The descriptors of the references, which must stay until the launch is on the device.
    pub slots: Vec<Arc<Slot>>,
}

impl Uses {
    pub fn of(program: &Program, kernel: FunctionId) -> std::result::Result<Self, ptx::Error> {
        Ok(Self {
            fetches: program.fetches_textures(kernel)?,
            references: program.references(kernel)?,
            end_of_parameters: program[kernel].parameter_bytes.next_multiple_of(8) as usize,
        })
    }

    /// Appends the handles of the kernel's references to its parameters, and finds the textures among them all.
    ///
    /// A word that only looks like a handle does no harm: the compiler asks about those that the kernel fetches from.
    pub fn bind(&self, module: &Module, parameters: &mut Cow<[u8]>) -> Result<Bindings> {
        let mut bindings = Bindings::default();
        let specialises = self.fetches && CONFIG.specialise != Specialise::Off;
        if specialises {
            let words = (0..).step_by(8).zip(parameters.as_chunks().0);
            bindings.modes.extend(
                words.filter_map(|(offset, &word)| Some((offset, TEXTURES.mode(u64::from_le_bytes(word))?))),
            );
        }
        for (offset, &id) in (self.end_of_parameters..).step_by(8).zip(&self.references) {
            let reference = module.reference(id)?;
            let slot = reference.slot(&module.context)?;
            parameters.to_mut().resize(offset, 0);
            parameters.to_mut().extend(slot.address.to_le_bytes());
            bindings
                .modes
                .extend((specialises && !reference.is_surface).then_some((offset as u32, slot.mode)));
            bindings.slots.push(slot);
        }
        Ok(bindings)
    }
}
