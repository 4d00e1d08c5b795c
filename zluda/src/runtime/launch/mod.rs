//! A launch, from the program's call to the command that a stream takes.

mod arguments;
mod limits;

use std::borrow::Cow;
use std::sync::Arc;

use ptx::abi::{Argument, Options, Quantity, Service};

pub(super) use self::arguments::shape_group;
pub use self::limits::{check_block, check_shared};
use super::code::SharedMode;
use super::command::Command;
use super::compile::Variant;
use super::config::CONFIG;
use super::cooperative;
use super::function::Function;
use super::specialise::{self, Choice};
use super::stream::Stream;
use super::texture::binding::Bindings;
use super::texture::pool::Slot;
use super::timeline::Label;
use crate::error::{Error, Result};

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

    fn are_within(self, variant: &Variant) -> bool {
        variant.interface.index_bound.admits(|quantity| self.get(quantity))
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
        Choice::Special(version) if !launch.values().are_within(&version) => {}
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

impl<'a> Launch<'a> {
    pub(super) fn new(function: Arc<Function>, shape: Shape, parameters: &'a [u8]) -> Result<Self> {
        limits::check(&function, shape)?;
        let mut parameters = Cow::from(parameters);
        let Bindings { modes, slots } = function.entry.textures()?.bind(&function.module, &mut parameters)?;
        let mut variant =
            function.variant_with(Options { textures: modes, ..function.options(Some(shape.block)) })?;
        if !(Values { shape: &shape, parameters: &parameters }).are_within(&variant) {
            variant = function
                .variant_with(Options { bounded_indices: false, ..variant.recipe.options.clone() })?;
        }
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
