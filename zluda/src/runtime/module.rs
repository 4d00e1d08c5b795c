//! A program in a context, with that context's copy of its variables.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use ptx::FunctionId;
use ptx::abi::module_header;

use super::check;
use super::code::Code;
use super::command::Command;
use super::context::Context;
use super::device::DeviceMemory;
use super::fill::Fill;
use super::function::{FUNCTIONS, Function};
use super::handle::{Handle, Kind, Table};
use super::managed::Variables;
use super::memory::{self, Backing};
use super::texture::reference::REFERENCES;
use crate::error::{Error, Result};

pub static MODULES: Table<Module> = Table::new(Kind::Module);

pub struct Module {
    pub handle: Handle,
    pub context: Arc<Context>,
    pub code: Arc<Code>,
    /// Whether a library owns it, and not the program.
    pub in_library: bool,
    functions: Mutex<HashMap<FunctionId, Handle>>,
    pub(super) references: Mutex<HashMap<ptx::VariableId, Handle>>,
    /// Allocated when it is first needed. Most kernels never need it.
    data: OnceLock<DeviceMemory>,
    allocating: Mutex<()>,
    knows_output: AtomicBool,
}

impl Module {
    pub fn load(context: Arc<Context>, code: Arc<Code>, in_library: bool) -> Result<Arc<Self>> {
        context.output.flush(&context, false)?;
        MODULES.insert_with(|handle| {
            Ok(Self {
                handle,
                context,
                code,
                in_library,
                functions: Mutex::default(),
                references: Mutex::default(),
                data: OnceLock::new(),
                allocating: Mutex::new(()),
                knows_output: AtomicBool::new(false),
            })
        })
    }

    /// Waits for the context's work, since any of it may be a kernel of this module.
    pub fn unload(&self) -> Result {
        super::marker::check_may_wait()?;
        let finished = self.context.synchronize();
        self.forget()?;
        finished
    }

    fn forget(&self) -> Result {
        MODULES.remove(self.handle)?;
        self.references.lock().drain().try_for_each(|(_, handle)| REFERENCES.remove(handle).map(drop))?;
        self.data.get().and_then(|data| memory::remove(data.address()));
        std::mem::take(&mut *self.functions.lock())
            .into_values()
            .try_for_each(|handle| FUNCTIONS.remove(handle).map(drop))
    }

    pub fn function(self: &Arc<Self>, id: FunctionId) -> Result<Arc<Function>> {
        let mut functions = self.functions.lock();
        if let Some(&handle) = functions.get(&id) {
            return FUNCTIONS.get(handle);
        }
        let entry = self.code.entry(id)?;
        let function = FUNCTIONS.insert_with(|handle| {
            Ok(Function {
                handle,
                module: self.clone(),
                entry,
                own_preferences: Mutex::default(),
                staged: Mutex::default(),
            })
        })?;
        functions.insert(id, function.handle);
        Ok(function)
    }

    pub fn variable(&self, name: &CStr) -> Result<Range<u64>> {
        let variable = self.code.program.variable(&name.to_string_lossy()).ok_or(Error::NOT_FOUND)?;
        let data = self.data()?;
        let start = match variable.managed {
            true => self.managed(data)? + (variable.offset - self.code.program.data().managed.start),
            false => data + variable.offset,
        };
        Ok(start..start + variable.size)
    }

    /// The address of the header and the variables.
    pub(super) fn data(&self) -> Result<u64> {
        if let Some(data) = self.data.get() {
            return Ok(data.address());
        }
        let _alone = self.allocating.lock();
        if let Some(data) = self.data.get() {
            return Ok(data.address());
        }
        let (context, layout) = (&self.context, self.code.program.data());
        let data = context.device.allocate(layout.size as usize, layout.align as usize)?;
        let address = data.address();
        let managed = self.managed(address)?;
        self.initialize(address, 0..layout.size, [address, managed])?;
        if managed != 0 {
            context.upload(address + module_header::MANAGED, &managed.to_le_bytes())?;
        }
        context.upload(
            address + module_header::FAULT_WORD,
            &context.health.fault_word_address().to_le_bytes(),
        )?;
        memory::insert(context, address, layout.size as usize, Backing::Module, 0);
        check::note_variables(address, &self.code.program, false);
        Ok(self.data.get_or_init(|| data).address())
    }

    /// The address of the managed variables, or zero. If their initial values point to others, it is into `data`.
    fn managed(&self, data: u64) -> Result<u64> {
        let layout = self.code.program.data();
        let mut shared = self.code.managed.lock();
        if shared.is_none() && !layout.managed.is_empty() {
            let size = (layout.managed.end - layout.managed.start) as usize;
            let variables = Variables::new(self.context.device, size, layout.align as usize)?;
            self.initialize(variables.0, layout.managed.clone(), [data, variables.0])?;
            check::note_variables(variables.0, &self.code.program, true);
            *shared = Some(variables);
        }
        Ok(shared.as_ref().map_or(0, |variables| variables.0))
    }

    /// Writes the initial values of these offsets to `address`.
    fn initialize(&self, address: u64, offsets: Range<u64>, [data, managed]: [u64; 2]) -> Result {
        self.context.run(Command::Fill(Fill::zeros(address, (offsets.end - offsets.start) as usize)))?;
        let chunks = self.code.program.data().relocated(data, managed);
        let mut own = chunks.filter(|chunk| offsets.contains(&chunk.offset));
        own.try_for_each(|chunk| self.context.upload(address + (chunk.offset - offsets.start), &chunk.bytes))
    }

    /// Readies the module for a kernel that prints.
    pub(super) fn attach_output(&self) -> Result {
        if !self.knows_output.load(Ordering::Acquire) {
            let output = self.context.output.address(&self.context)?;
            self.context.upload(self.data()? + module_header::OUTPUT, &output.to_le_bytes())?;
            self.knows_output.store(true, Ordering::Release);
        }
        Ok(())
    }
}

pub(super) fn unload_all(context: &Context) {
    for (_, module) in MODULES.entries().filter(|(_, module)| module.context.id == context.id) {
        // Another thread may have unloaded it first.
        let _ = module.forget();
    }
}
