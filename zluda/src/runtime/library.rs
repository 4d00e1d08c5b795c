//! Libraries, which become a module in each context that uses them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use ptx::FunctionId;

use super::code::{Code, Entry};
use super::context::Context;
use super::function::{FUNCTIONS, Function};
use super::handle::{Handle, Kind, Table};
use super::module::{MODULES, Module};
use crate::error::Result;

pub static LIBRARIES: Table<Library> = Table::new(Kind::Library);
pub static KERNELS: Table<Kernel> = Table::new(Kind::Kernel);

pub struct Library {
    pub handle: Handle,
    pub code: Arc<Code>,
    modules: PerContext,
    kernels: Mutex<HashMap<FunctionId, Handle>>,
}

pub struct Kernel {
    pub library: Arc<Library>,
    pub entry: Arc<Entry>,
    functions: PerContext,
}

/// The handle of one object for each context's id. The context owns the object.
#[derive(Default)]
struct PerContext(RwLock<Vec<(u64, Handle)>>);

impl PerContext {
    fn get_or_make<T>(
        &self,
        table: &Table<T>,
        context: &Context,
        make: impl FnOnce() -> Result<Handle>,
    ) -> Result<Arc<T>> {
        let find =
            |all: &[(u64, Handle)]| all.iter().find(|(id, _)| *id == context.id).map(|&(_, handle)| handle);
        if let Some(handle) = find(&self.0.read()) {
            return table.get(handle);
        }
        let mut all = self.0.write();
        all.retain(|&(_, handle)| table.find(handle).is_some());
        let handle = match find(&all) {
            Some(handle) => handle,
            None => all.push_mut((context.id, make()?)).1,
        };
        table.get(handle)
    }
}

impl Library {
    pub fn load(code: Arc<Code>) -> Result<Handle> {
        let new =
            |handle| Ok(Self { handle, code, modules: PerContext::default(), kernels: Mutex::default() });
        Ok(LIBRARIES.insert_with(new)?.handle)
    }

    pub fn unload(&self) -> Result {
        super::marker::check_may_wait()?;
        LIBRARIES.remove(self.handle)?;
        self.kernels.lock().drain().try_for_each(|(_, kernel)| KERNELS.remove(kernel).map(drop))?;
        let modules = std::mem::take(&mut *self.modules.0.write());
        for module in modules.into_iter().filter_map(|(_, module)| MODULES.find(module)) {
            // A failed context keeps its error for its own next call.
            let _ = module.unload();
        }
        Ok(())
    }

    pub fn module(&self, context: &Arc<Context>) -> Result<Arc<Module>> {
        self.modules.get_or_make(&MODULES, context, || {
            Ok(Module::load(context.clone(), self.code.clone(), true)?.handle)
        })
    }

    pub fn kernel(self: &Arc<Self>, id: FunctionId) -> Result<Handle> {
        let mut kernels = self.kernels.lock();
        if let Some(&handle) = kernels.get(&id) {
            return Ok(handle);
        }
        let kernel =
            Kernel { library: self.clone(), entry: self.code.entry(id)?, functions: PerContext::default() };
        Ok(*kernels.entry(id).or_insert(KERNELS.insert(kernel)?))
    }
}

impl Kernel {
    pub fn function(&self, context: &Arc<Context>) -> Result<Arc<Function>> {
        let make = || Ok(self.library.module(context)?.function(self.entry.id)?.handle);
        self.functions.get_or_make(&FUNCTIONS, context, make)
    }
}
