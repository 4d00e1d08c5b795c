//! Kernels, and the launches made from their current arguments.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::module::{Entry, Module};
use crate::opencl::{Parameter, Queues};
use crate::process::exit::{self, Pass};

/// All of a kernel's arguments, one after another.
type Arguments = SmallVec<[u8; 128]>;

pub struct Kernel {
    pub module: Arc<Module>,
    /// Only reported back: all memory is always resident.
    pub indirect_access: AtomicU32,
    entry: usize,
    /// Each parameter, and its place in [`Arguments`].
    layout: Vec<(Parameter, Range<usize>)>,
    settings: Mutex<Settings>,
}

struct Settings {
    arguments: Arguments,
    /// The memory of past launches whose arguments did not fit inline.
    spare: Vec<Arguments>,
    is_set: Vec<bool>,
    group: Option<[u32; 3]>,
}

pub struct Launch {
    kernel: Arc<Kernel>,
    arguments: Arguments,
    global: [usize; 3],
    group: [usize; 3],
    pub cooperative: bool,
    /// An upper bound on the stack that one group takes.
    pub stack_bytes: usize,
}

impl Kernel {
    pub fn new(module: Arc<Module>, name: &CStr) -> Result<Self> {
        let entry = module.code.entries.iter().position(|entry| *entry.name == *name);
        let entry = entry.ok_or_else(|| {
            error!(ZE_RESULT_ERROR_INVALID_KERNEL_NAME, "the module has no kernel {name:?}")
        })?;
        let facts = &module.code.entries[entry].facts;
        let mut end = 0;
        let mut place = |size| {
            end += size;
            end - size..end
        };
        let layout: Vec<_> = facts.parameters.iter().map(|&kind| (kind, place(kind.size()))).collect();
        let settings = Settings {
            arguments: smallvec![0; end],
            spare: Vec::new(),
            is_set: vec![false; layout.len()],
            group: facts.required_group,
        };
        Ok(Self { module, indirect_access: AtomicU32::new(0), entry, layout, settings: Mutex::new(settings) })
    }

    pub fn entry(&self) -> &Entry {
        &self.module.code.entries[self.entry]
    }

    pub fn device(&self) -> &'static Device {
        self.module.context.device
    }

    /// Sets an argument to `value`, which has `size` bytes. No value means local memory or a null pointer.
    pub fn set_argument(&self, index: usize, size: usize, value: Option<&[u8]>) -> Result {
        let (parameter, place) = self.layout.get(index).cloned().ok_or_else(|| {
            let count = self.layout.len();
            error!(
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
                "no argument {index}: the kernel has {count}"
            )
        })?;
        ensure!(
            parameter == Parameter::Local || size == parameter.size(),
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            "argument {index} has {} bytes, not {size}",
            parameter.size()
        );
        let argument = match (parameter, value) {
            (Parameter::Value(_) | Parameter::Pointer, Some(value)) => value,
            (Parameter::Pointer, None) => &0usize.to_ne_bytes(),
            (Parameter::Local, None) => &size.to_ne_bytes(),
            (Parameter::Value(_), None) => {
                return Err(error!(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "argument {index} needs a value"));
            }
            (Parameter::Local, Some(_)) => {
                return Err(error!(
                    ZE_RESULT_ERROR_INVALID_ARGUMENT,
                    "argument {index} takes a size and no value"
                ));
            }
        };
        let mut settings = self.settings.lock();
        settings.arguments[place].copy_from_slice(argument);
        settings.is_set[index] = true;
        Ok(())
    }

    pub fn set_group(&self, group: [u32; 3]) -> Result {
        let limit = self.device().limits.group;
        ensure!(
            (1..=limit).contains(&group.into_iter().fold(1, u32::saturating_mul)),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
            "a group of {group:?} does not have 1 to {limit} work-items"
        );
        let required = self.entry().facts.required_group.unwrap_or(group);
        ensure!(
            group == required,
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
            "the kernel requires a group of {required:?}, not {group:?}"
        );
        self.settings.lock().group = Some(group);
        Ok(())
    }

    /// The largest group, filling x first, that divides `global` evenly.
    pub fn suggest_group(&self, global: [u32; 3]) -> Result<[u32; 3]> {
        ensure!(
            !global.contains(&0),
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            "the size {global:?} is empty"
        );
        let mut room = self.device().limits.group;
        Ok(self.entry().facts.required_group.unwrap_or_else(|| {
            global.map(|extent| {
                let size = (1..=room).rfind(|&size| extent.is_multiple_of(size)).unwrap_or(1);
                room /= size;
                size
            })
        }))
    }

    /// A launch of `count` groups with the current arguments and group size.
    pub fn launch(self: Arc<Self>, count: [u32; 3], cooperative: bool) -> Result<Launch> {
        exit::RUNTIME.check()?;
        let (arguments, group) = self.snapshot()?;
        let (device, facts) = (self.device(), &self.entry().facts);
        let local_bytes = (self.layout.iter().filter(|(parameter, _)| *parameter == Parameter::Local))
            .map(|(_, place)| Parameter::word(&arguments[place.clone()]))
            .fold(facts.local_bytes, usize::saturating_add);
        ensure!(
            local_bytes <= device.limits.local_bytes,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "the launch needs {local_bytes} bytes of local memory, and the limit is {}",
            device.limits.local_bytes
        );
        ensure!(!count.contains(&0), ZE_RESULT_ERROR_INVALID_ARGUMENT, "a grid of {count:?} is empty");
        ensure!(
            !cooperative || count.into_iter().fold(1, u32::saturating_mul) <= device.facts.cores,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "a cooperative grid of {count:?} has more than the {} groups that can run at once",
            device.facts.cores
        );
        let group = group.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| count[axis] as usize * group[axis]);
        let stack_bytes = local_bytes + facts.private_bytes * group.iter().product::<usize>();
        Ok(Launch { kernel: self, arguments, global, group, cooperative, stack_bytes })
    }

    fn snapshot(&self) -> Result<(Arguments, [u32; 3])> {
        let mut settings = self.settings.lock();
        if let Some(index) = settings.is_set.iter().position(|&is_set| !is_set) {
            return Err(error!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "argument {index} has not been set"));
        }
        let no_group =
            || error!(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "the group size has not been set");
        let mut arguments = settings.spare.pop().unwrap_or_default();
        arguments.clear();
        arguments.extend_from_slice(&settings.arguments);
        Ok((arguments, settings.group.ok_or_else(no_group)?))
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        if self.arguments.spilled() {
            self.kernel.settings.lock().spare.push(std::mem::take(&mut self.arguments));
        }
    }
}

impl Launch {
    pub fn has_one_group(&self) -> bool {
        self.global == self.group
    }

    /// Runs launches in order. One that [has one group](Self::has_one_group) must come alone.
    pub fn run_all(launches: &[Self], queues: &mut Queues) -> Result {
        let pass = exit::RUNTIME.enter()?;
        let started = launches.iter().try_for_each(|launch| launch.start(queues, &pass));
        started.and(queues.finish(&pass))
    }

    fn start(&self, queues: &mut Queues, pass: &Pass) -> Result {
        self.kernel.entry().lend(&self.kernel.module.code.program, pass, |kernel| {
            for (index, (parameter, place)) in self.kernel.layout.iter().enumerate() {
                kernel.set_argument(index, *parameter, &self.arguments[place.clone()], pass)?;
            }
            queues.start(kernel, self.global, self.group, pass)
        })
    }
}
