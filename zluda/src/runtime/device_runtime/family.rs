//! Dynamic parallelism: a grid, and all the work that it and its descendants ask for.
//!
//! A family is one host step in the program's stream, so nothing after it starts before all of it has ended.
//! Its members run one at a time, depth first: a grid, then each of its requests with all that follows from it,
//! and those of the tail stream last. CUDA allows this order, since it promises no overlap of parent and child.

use std::sync::Arc;

use cuda_sys::driver::{CUfunction_attribute, CUlimit, CUresult};
use ptx::abi::device_runtime::{self as abi, Header, Kernel, Request, Work};

use super::nursery::Nursery;
use crate::error::{Error, Result};
use crate::runtime::command::Command;
use crate::runtime::copy::{self, Claim, Mode, Region, Transfer};
use crate::runtime::fill::Fill;
use crate::runtime::function::Function;
use crate::runtime::launch::{Launch, Shape};
use crate::runtime::module::Module;
use crate::runtime::stream::Stream;
use crate::runtime::{compile, platform};

pub const DEFAULT_PENDING_LAUNCHES: usize = 2048;

const PENDING_LAUNCHES: CUlimit = CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT;

/// The bytes of a mailbox's requests. By default, they hold as many launches as may be pending with 4 KiB of
/// parameters each.
pub fn mailbox_capacity(pending_launches: usize) -> usize {
    pending_launches.saturating_mul(512).saturating_add(8 << 20)
}

struct Family {
    nursery: Nursery,
    stream: Stream,
    /// The kernels that its grids can launch, by their addresses in ascending order.
    kernels: Vec<(u64, Arc<Function>)>,
    header: Header,
    pending_limit: u64,
    /// Work and its depth. The next is last.
    pending: Vec<(Work, u64)>,
}

/// Returns when the launch and all its descendants have ended, or one of them has failed.
pub fn run(head: &Launch) -> Result {
    let context = &head.function.module.context;
    let mut family = platform::delay_exit().and_then(|_alive| Family::new(&head.function.module))?;
    let outcome = family.run(head.clone());
    let ended = family.nursery.wait();
    family.nursery.give_back(context);
    outcome.and(ended)
}

impl Family {
    fn new(module: &Arc<Module>) -> Result<Self> {
        let (context, program) = (&module.context, &module.code.program);
        let launchable = match program.known_launchable() {
            Some(known) => known,
            None => compile::on_large_stack(|| program.launchable())?,
        };
        let kernels: Vec<_> = launchable
            .iter()
            .map(|&id| Ok((program.address_of(id), module.function(id)?)))
            .collect::<Result<_>>()?;
        let list = kernels.iter().map(|(address, function)| describe(*address, function));
        let list = list.collect::<Result<Vec<_>>>()?.concat();

        let pending_limit = context.limit(PENDING_LAUNCHES)?;
        let capacity = mailbox_capacity(pending_limit);
        let list_offset = Header::BYTES + capacity;
        let nursery = Nursery::take(context, list_offset + list.len())?;
        let list_address = nursery.address() + list_offset as u64;
        if !list.is_empty() {
            context.upload(list_address, &list)?;
        }

        let header = Header {
            capacity: capacity as u64,
            kernels: (list_address, kernels.len() as u64),
            max_grid: context.device.limits.grid,
            max_block: context.device.limits.block,
            limits: std::array::from_fn(|limit| context.limit(CUlimit(limit as u32)).unwrap_or(0) as u64),
            cache_config: context.settings.lock().cache.0.into(),
            ..Header::default()
        };
        let stream = Stream { context: context.clone(), lane: nursery.lane.clone() };
        Ok(Self {
            nursery,
            stream,
            kernels,
            header,
            pending_limit: pending_limit as u64,
            pending: Vec::new(),
        })
    }

    fn run(&mut self, head: Launch) -> Result {
        self.run_parent(head, 0)?;
        // The program's next wait reports a kernel's fault.
        while let Some((work, depth)) =
            self.pending.pop().filter(|_| self.stream.context.health.fault().is_none())
        {
            match work {
                Work::Launch { kernel, grid, block, dynamic_shared, parameters } => {
                    let shape = Shape { grid, block, dynamic_shared, ..Shape::default() };
                    self.launch(kernel, shape, &parameters, depth)?;
                }
                Work::Copy { to, from, extent } => {
                    let transfer = Transfer { to: region(to), from: region(from), extent };
                    let _alive = platform::delay_exit()?;
                    // SAFETY: both sides must lie in our allocations.
                    unsafe { copy::copy(&self.stream, transfer, [Claim::Device; 2], Mode::Asynchronous) }
                        .map_err(stray_access)?;
                }
                Work::Fill {
                    to: [address, row_pitch, slice_pitch],
                    value,
                    extent: [columns, rows, slices],
                } => {
                    let _alive = platform::delay_exit()?;
                    for slice in 0..slices {
                        let to =
                            region([address.wrapping_add(slice.wrapping_mul(slice_pitch)), row_pitch, 0]);
                        let fill = Fill { to, value: value.into(), value_bytes: 1, columns, rows };
                        fill.submit(&self.stream, Mode::Asynchronous).map_err(stray_access)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn launch(&mut self, kernel: u64, shape: Shape, parameters: &[u8], depth: u64) -> Result {
        let index =
            self.kernels.binary_search_by_key(&kernel, |&(address, _)| address).map_err(|_| damaged())?;
        let function = self.kernels[index].1.clone();
        let parameters = parameters.get(..function.entry.parameter_bytes()?).ok_or_else(damaged)?;
        let alive = platform::delay_exit()?;
        let launch = Launch::new(function, shape, parameters)?;
        if !launch.is_parent() {
            return self.stream.submit(Command::Launch(launch));
        }
        drop(alive);
        self.run_parent(launch, depth)
    }

    fn run_parent(&mut self, launch: Launch, depth: u64) -> Result {
        let entry = launch.function.entry.clone();
        // Ancestors and tail launches are pending on any device. On NVIDIA's, other children end while their parent
        // runs, so a program may launch more than the limit. Here they cannot, and get all the room that there is
        // unless the program has asked for less.
        let tail_room = self.pending_limit.saturating_sub(depth);
        let is_strict = tail_room == 0 || self.pending_limit < DEFAULT_PENDING_LAUNCHES as u64;
        // PTX 8.4 came with CUDA 12.4, and so on.
        let (major, minor) = entry.declaration().version;
        let header = Header {
            depth,
            tail_room,
            room: if is_strict { tail_room } else { u64::MAX },
            runtime_version: ((major + 4) * 1000 + minor * 10).into(),
            ..self.header
        };
        let (counts, bytes) = self.nursery.run_parent(&self.stream.context, launch, &header)?;
        if counts.refused > 0 {
            let message = format!(
                "{entry} was refused launches; raise CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT above {}",
                self.pending_limit
            );
            Error::UNKNOWN.because(message).report("the device runtime");
        }
        let requests = Request::read_all(&bytes).ok_or_else(damaged)?;
        // A tail launch takes its parent's place, so that a chain of them can have any length.
        let with_depth = |request: Request| (request.work, depth + u64::from(!request.is_tail));
        self.pending.extend(requests.into_iter().rev().map(with_depth));
        Ok(())
    }
}

fn describe(address: u64, function: &Function) -> Result<Vec<u8>> {
    let (entry, preferences) = (&function.entry, function.preferences());
    let mut kernel = Kernel { address, parameter_bytes: entry.parameter_bytes()? as u64, attributes: [0; _] };
    for (number, value) in (0..).zip(&mut kernel.attributes) {
        *value = entry.attribute(CUfunction_attribute(number), function.device(), preferences)?;
    }
    Ok(kernel.to_bytes())
}

fn region([address, row_pitch, slice_pitch]: abi::Region) -> Region {
    Region { address, row_pitch, slice_pitch }
}

fn stray_access(error: Error) -> Error {
    if error.code != Error::INVALID_VALUE.code {
        return error;
    }
    let cause = error.message.unwrap_or_default();
    Error::new(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS)
        .because(format_args!("a kernel asked for a copy or fill, but {cause}"))
}

fn damaged() -> Error {
    Error::new(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS)
        .because("a kernel wrote outside the parameter buffer of a child launch; check the buffer's size")
}
