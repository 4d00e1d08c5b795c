//! Gives a kernel its arguments, and appends it to a command list.

use std::sync::atomic::Ordering;

use ptx::abi::{Argument, GRID_WORKSPACE_BYTES, Interface, Service};

use super::{Addresses, Launch, Shape};
use crate::error::{Error, Result};
use crate::runtime::check;
use crate::runtime::command::InUse;
use crate::runtime::snapshot::{self, Snapshots};
use crate::ze;

/// Gives a kernel's work-groups their size and their local memory.
pub fn shape_group(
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

impl Launch<'_> {
    pub(in crate::runtime) fn append(&self, list: &mut ze::CommandList, in_use: &mut InUse) -> Result {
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
            let table = self.check_table(parameters, workspace, &in_use.snapshots);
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
        self.variant.interface.shared_inputs.iter().any(|input| {
            input.offset == offset && snapshot::is_overwritten(input, self.shape.grid, self.values())
        })
    }

    /// Takes the addresses of the parameter block and of the grid's workspace, or zeros.
    fn check_table(&self, parameters: u64, workspace: u64, snapshots: &Snapshots) -> Vec<u8> {
        let Addresses { mailbox, mailbox_bytes, claim, .. } = self.addresses;
        let lent = [
            (parameters, self.parameters.len()),
            (workspace, GRID_WORKSPACE_BYTES),
            (mailbox.unwrap_or(0), mailbox_bytes),
        ];
        let lent = lent.into_iter().filter(|&(start, _)| start != 0);
        let lent = lent.map(|(start, size)| start..start + size as u64).chain(snapshots.ranges());
        check::table(&self.function, claim, lent).to_bytes()
    }
}
