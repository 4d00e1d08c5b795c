//! Checking a launch, and handing it to the device.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ptx::abi::{Argument, GRID_WORKSPACE_BYTES, Interface, Quantity, Service};

use super::code::SharedMode;
use super::command::{Command, InUse};
use super::compile::Variant;
use super::config::CONFIG;
use super::function::Function;
use super::specialise::{self, Choice};
use super::stream::Stream;
use super::texture::binding::Bindings;
use super::texture::pool::Slot;
use super::timeline::Label;
use super::{check, cooperative, snapshot};
use crate::error::{Error, Result, require};
use crate::ze;

#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// Whether all blocks must run at the same time.
    pub cooperative: bool,
    pub shared_mode: Option<SharedMode>,
}

/// All that a launch tells its kernel.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    shape: &'a Shape,
    parameters: &'a [u8],
}

impl Values<'_> {
    pub fn get(self, quantity: Quantity) -> u64 {
        match quantity {
            Quantity::Scalar { offset, size } => self.scalar(offset, size),
            Quantity::BlockSize(axis) => self.shape.block[usize::from(axis)].into(),
            Quantity::GridSize(axis) => self.shape.grid[usize::from(axis)].into(),
            Quantity::DynamicSharedBytes => self.shape.dynamic_shared.into(),
        }
    }

    pub fn scalar(self, offset: u32, size: u32) -> u64 {
        let bytes = self.parameters.iter().skip(offset as usize).take(size as usize);
        bytes.rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }
}

/// A launch that is known to be within all limits, of a kernel that has been compiled.
#[derive(Clone)]
pub struct Launch<'a> {
    pub(super) function: Arc<Function>,
    variant: Arc<Variant>,
    shape: Shape,
    parameters: Cow<'a, [u8]>,
    addresses: Addresses,
    /// What the kernel's texture and surface references were bound to.
    references: Vec<Arc<Slot>>,
}

/// The memory that the runtime provides, as far as the kernel uses it.
#[derive(Clone, Copy, Default)]
struct Addresses {
    module: u64,
    heap: u64,
    facts: u64,
    /// `None` while the kernel needs one, and has not been given it.
    mailbox: Option<u64>,
    mailbox_bytes: usize,
    claim: u64,
}

pub fn launch(function: Arc<Function>, shape: Shape, parameters: &[u8], stream: &Stream) -> Result {
    let context = &stream.context;
    context.check_same(&function.module.context, "kernel and the stream")?;
    if stream.is_capturing() {
        return stream.capture_kernel(super::graph::work::Kernel::new(function, shape, parameters)?);
    }
    let mut launch = Launch::new(function, shape, parameters)?;
    context.output.flush_before_launch(context)?;
    let mut timing = None;
    match specialise::choose(&launch.function.entry, context.device, &launch.variant, launch.values()) {
        Choice::General => {}
        Choice::Time => timing = stream.mark(true).ok().map(|start| (launch.variant.clone(), start)),
        // Other code may need other registers, and then fewer of its blocks fit.
        Choice::Special(version) if cooperative::check(&launch.function, &version, shape).is_err() => {}
        Choice::Special(version) => {
            launch = Launch::of(launch.function, version, shape, launch.parameters, launch.references)?
        }
    }
    let command = Command::Launch(launch);
    if CONFIG.launch_blocking { stream.run(command) } else { stream.submit(command) }?;
    if let Some((general, start)) = timing
        && let Ok(end) = stream.mark(true)
    {
        general.versions.record(start, end);
    }
    Ok(())
}

fn fits(sizes: [u32; 3], limits: [u32; 3]) -> bool {
    (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]))
}

pub(super) fn check(
    function: &Function,
    Shape { grid, block, dynamic_shared, shared_mode, .. }: Shape,
) -> Result {
    let (entry, limits) = (&function.entry, &function.device().limits);
    require!(
        fits(grid, limits.grid),
        "{entry} cannot have a grid of {grid:?}; keep each size between 1 and {:?}",
        limits.grid
    );
    check_block(function, block).and_then(|()| check_shared(function, dynamic_shared, shared_mode))
}

pub fn check_block(function: &Function, block: [u32; 3]) -> Result {
    let (entry, device) = (&function.entry, function.device());
    let limits = &device.limits;
    require!(
        fits(block, limits.block) && block.iter().product::<u32>() <= entry.max_threads(device),
        "{entry} cannot have blocks of {block:?}; use at most {} threads, with each size between 1 and {:?}",
        entry.max_threads(device),
        limits.block
    );
    if let Some(required) = entry.declaration().required_threads {
        require!(
            block == required,
            "{entry} cannot have blocks of {block:?}; use the {required:?} that it declares"
        );
    }
    Ok(())
}

pub fn check_shared(function: &Function, dynamic_shared: u32, mode: Option<SharedMode>) -> Result {
    let (entry, device) = (&function.entry, function.device());
    if dynamic_shared > 0 {
        let most = entry.max_dynamic_shared(device, function.preferences().with(mode))?;
        require!(
            dynamic_shared <= most,
            "{entry} cannot have {dynamic_shared} bytes of dynamic shared memory; use at most {most}, or raise its \
             attribute MAX_DYNAMIC_SHARED_SIZE_BYTES within the device's {} bytes for a block",
            device.limits.shared_per_block_opt_in
        );
    }
    Ok(())
}

/// Gives a kernel's work-groups their size and their local memory.
pub(super) fn shape_group(
    kernel: &mut ze::Kernel,
    interface: &Interface,
    block: [u32; 3],
    dynamic_shared: u32,
) -> ze::Result<()> {
    kernel.set_group(if interface.flattened { [block.iter().product(), 1, 1] } else { block })?;
    let shared = interface.arguments.iter().position(|&argument| argument == Argument::SharedMemory);
    // The specification gives a size of zero no meaning.
    let size = (interface.shared_bytes + dynamic_shared).max(1) as usize;
    shared.map_or(Ok(()), |index| kernel.set_local_memory(index as u32, size))
}

impl<'a> Launch<'a> {
    pub(super) fn new(function: Arc<Function>, shape: Shape, parameters: &'a [u8]) -> Result<Self> {
        check(&function, shape)?;
        let mut parameters = Cow::from(parameters);
        let Bindings { modes, slots } = function.entry.textures()?.bind(&function.module, &mut parameters)?;
        let variant = function.variant_with(Some(shape.block), modes)?;
        Self::of(function, variant, shape, parameters, slots)
    }

    fn of(
        function: Arc<Function>,
        variant: Arc<Variant>,
        shape: Shape,
        parameters: Cow<'a, [u8]>,
        references: Vec<Arc<Slot>>,
    ) -> Result<Self> {
        let (interface, module) = (&variant.interface, &function.module);
        let needed = u64::from(interface.shared_bytes) + u64::from(shape.dynamic_shared);
        let available = function.device().ze.local_memory_bytes;
        if needed > available.into() {
            return Err(Error::OUT_OF_RESOURCES.because(format_args!(
                "{} needs {needed} bytes of shared memory once translated, and the device has {available}; use less",
                function.entry
            )));
        }
        cooperative::check(&function, &variant, shape)?;
        if interface.prints {
            module.attach_output()?;
        }
        let (context, mut addresses) =
            (&module.context, Addresses { mailbox: Some(0), ..Addresses::default() });
        for argument in &interface.arguments {
            match argument {
                Argument::Module => addresses.module = module.data()?,
                Argument::Service(Service::Heap) => {
                    addresses.heap = context.device_runtime.heap.address(context)?
                }
                Argument::Service(Service::Facts) => {
                    addresses.facts = context.device_runtime.facts(context)?
                }
                Argument::Service(Service::Mailbox) => addresses.mailbox = None,
                Argument::Service(Service::Checks) => addresses.claim = context.claim.address(context)?,
                // Measuring runs kernels, which cannot be done while a command is being appended.
                Argument::ClockPeriod => _ = context.device.clock_khz()?,
                _ => {}
            }
        }
        Ok(Self { function, variant, shape, parameters, addresses, references })
    }

    /// Whether it may launch children, and so must run in a [family](super::device_runtime::family).
    pub(super) fn is_parent(&self) -> bool {
        self.addresses.mailbox.is_none()
    }

    pub(super) fn with_mailbox(mut self, address: u64, size: usize) -> Self {
        (self.addresses.mailbox, self.addresses.mailbox_bytes) = (Some(address), size);
        self
    }

    pub(super) fn into_owned(self) -> Launch<'static> {
        let Self { function, variant, shape, parameters, addresses, references } = self;
        Launch { function, variant, shape, parameters: parameters.into_owned().into(), addresses, references }
    }

    pub(super) fn append(&self, list: &mut ze::CommandList, in_use: &mut InUse) -> Result {
        let (interface, context) = (&self.variant.interface, &self.function.module.context);
        let Shape { grid, block, dynamic_shared, cooperative, .. } = self.shape;
        if interface.prints && in_use.writer.is_none() {
            in_use.writer = Some(context.output.writer());
        }
        let refused = |error| {
            let entry = &self.function.entry;
            let advice = "use fewer threads or less shared memory for each block";
            Error::OUT_OF_RESOURCES
                .because(format_args!("the device cannot launch {entry} ({error}); {advice}"))
        };

        let grid_id = context.launches.fetch_add(1, Ordering::Relaxed) + 1;
        let mut kernel = self.variant.kernel.lock();
        shape_group(&mut kernel, interface, block, dynamic_shared)
            .map_err(|error| Error::of_refusal(error, refused))?;
        let (mut parameters, mut workspace, mut checks) = (0, 0, None);
        for (index, &argument) in (0..).zip(&interface.arguments) {
            let (value, size) = match argument {
                Argument::Scalar { offset, size } => (self.values().scalar(offset, size), size),
                Argument::Pointer { offset } if self.overwrites_input(offset) => {
                    (in_use.snapshots.take(self.values().scalar(offset, 8), context.device, list)?, 8)
                }
                Argument::Pointer { offset } => (self.values().scalar(offset, 8), 8),
                // A kernel can take it both as a number and as a pointer.
                Argument::ParameterBlock if parameters != 0 => (parameters, 8),
                Argument::ParameterBlock => {
                    parameters =
                        in_use.parameters.push_mut(context.scratch.copy_of(&self.parameters)?).address;
                    (parameters, 8)
                }
                Argument::Module => (self.addresses.module, 8),
                Argument::DynamicSharedBytes => (dynamic_shared.into(), 4),
                Argument::BlockSize(axis) => (block[usize::from(axis)].into(), 4),
                Argument::GridId => (grid_id, 8),
                Argument::ClockPeriod => {
                    ((1_000_000 << 32) / u64::from(context.device.clock_khz()?.max(1)), 8)
                }
                Argument::Zero => (0, 4),
                Argument::Service(Service::GridWorkspace) if cooperative => {
                    workspace = in_use.workspace.zeroed(context.device, list)?;
                    (workspace, 8)
                }
                Argument::Service(Service::GridWorkspace) => (0, 8),
                Argument::Service(Service::Heap) => (self.addresses.heap, 8),
                Argument::Service(Service::Facts) => (self.addresses.facts, 8),
                Argument::Service(Service::Mailbox) => (self.addresses.mailbox.ok_or(Error::UNKNOWN)?, 8),
                Argument::Service(Service::Checks) => {
                    checks = Some(index);
                    continue;
                }
                Argument::SharedMemory => continue,
            };
            kernel.set_value(index, value, size as usize)?;
        }
        if let Some(index) = checks {
            let table = self.check_table(parameters, workspace);
            kernel.set_value(
                index,
                in_use.parameters.push_mut(context.scratch.copy_of(&table)?).address,
                8,
            )?;
        }
        list.launch(&mut kernel, grid, cooperative).map_err(|error| match Error::from(error) {
            general if general.code == Error::OUT_OF_MEMORY.code => refused(error),
            general => general,
        })
    }

    fn overwrites_input(&self, offset: u32) -> bool {
        // Checked code would report a read of the copy as a stray access.
        let mut inputs = self.variant.interface.shared_inputs.iter().filter(|_| !CONFIG.check);
        inputs.any(|input| {
            input.offset == offset && snapshot::is_overwritten(input, self.shape.grid, self.values())
        })
    }

    /// Takes the addresses of the parameter block and of the grid's workspace, or zeros.
    fn check_table(&self, parameters: u64, workspace: u64) -> Vec<u8> {
        let Addresses { mailbox, mailbox_bytes, claim, .. } = self.addresses;
        let lent = [
            (parameters, self.parameters.len()),
            (workspace, GRID_WORKSPACE_BYTES),
            (mailbox.unwrap_or(0), mailbox_bytes),
        ];
        let lent = lent.into_iter().filter(|&(start, _)| start != 0);
        check::table(&self.function, claim, lent.map(|(start, size)| start..start + size as u64)).to_bytes()
    }

    pub(super) fn label(&self) -> Label {
        let Shape { grid, block, dynamic_shared, .. } = self.shape;
        let declaration = self.function.entry.declaration();
        let parameter = |&ptx::Parameter { offset, size, .. }: &ptx::Parameter| match size {
            1..=8 => format!("{:#x}", self.values().scalar(offset, size)),
            _ => format!("{size} bytes"),
        };
        let details = vec![
            ("grid", format!("{grid:?}")),
            ("block", format!("{block:?}")),
            ("dynamic shared bytes", dynamic_shared.to_string()),
            ("parameters", declaration.parameters.iter().map(parameter).collect::<Vec<_>>().join(", ")),
            ("compiled", self.variant.recipe.to_string()),
        ];
        Label { category: "kernel", name: declaration.name.to_string(), details }
    }

    fn values(&self) -> Values<'_> {
        Values { shape: &self.shape, parameters: &self.parameters }
    }
}
