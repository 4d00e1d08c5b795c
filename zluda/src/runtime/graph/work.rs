//! What a node does. All of it has been checked when it is made.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use cuda_sys::driver::*;

use super::Embedded;
use super::conditional::Conditional;
use super::ledger::Range;
use super::memory::Allocation;
use crate::error::{Error, Result, require};
use crate::runtime::context::Context;
use crate::runtime::copy::{self, Claim, Transfer};
use crate::runtime::event::Event;
use crate::runtime::fill::Fill;
use crate::runtime::function::Function;
use crate::runtime::launch::{Launch, Shape};
use crate::runtime::mem_op::Batch;
use crate::runtime::memory;
use crate::runtime::stream::Stream;

/// `G` is a graph inside it: an editable one in a node, and a sorted one in a plan.
#[derive(Clone)]
pub enum Work<G = Embedded> {
    Single(Operation),
    Child(G),
    Conditional(Conditional, Vec<G>),
}

/// Work with no graph inside. It is cheap to clone.
#[derive(Clone)]
pub enum Operation {
    Empty,
    Kernel(Arc<Kernel>),
    Copy(Arc<Copy>),
    Fill(Placed<Fill, 1>),
    Host(HostFunction),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    MemOps(Arc<Batch>),
    Allocate(Arc<Allocation>),
    Free(Arc<Range>),
}

impl<G> From<Operation> for Work<G> {
    fn from(operation: Operation) -> Self {
        Self::Single(operation)
    }
}

impl<G> Work<G> {
    pub fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Single(Operation::Empty) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Single(Operation::Kernel(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Single(Operation::Copy(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Single(Operation::Fill(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Single(Operation::Host(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_HOST,
            Self::Single(Operation::Record(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Single(Operation::Wait(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Single(Operation::MemOps(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Single(Operation::Allocate(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Single(Operation::Free(_)) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_FREE,
            Self::Child(_) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Conditional(..) => CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL,
        }
    }

    pub fn is_kernel(&self) -> bool {
        matches!(self, Self::Single(Operation::Kernel(_)))
    }

    pub fn is_memory(&self) -> bool {
        matches!(self, Self::Single(Operation::Allocate(_) | Operation::Free(_)))
    }

    /// Whether it stands for one address, which two instances or clones would fight over.
    pub fn is_exclusive(&self) -> bool {
        self.is_memory() || matches!(self, Self::Conditional(..))
    }

    /// Whether an instance can leave it out.
    pub fn can_be_disabled(&self) -> bool {
        matches!(self, Self::Single(Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_)))
    }

    pub fn fits_in_body(&self) -> bool {
        self.can_be_disabled()
            || matches!(self, Self::Single(Operation::Empty) | Self::Child(_) | Self::Conditional(..))
    }

    pub fn graphs(&self) -> &[G] {
        match self {
            Self::Single(_) => &[],
            Self::Child(graph) => std::slice::from_ref(graph),
            Self::Conditional(_, bodies) => bodies,
        }
    }

    pub fn graphs_mut(&mut self) -> &mut [G] {
        match self {
            Self::Single(_) => &mut [],
            Self::Child(graph) => std::slice::from_mut(graph),
            Self::Conditional(_, bodies) => bodies,
        }
    }

    pub fn try_map<H, E>(
        &self,
        mut convert: impl FnMut(&G) -> std::result::Result<H, E>,
    ) -> std::result::Result<Work<H>, E> {
        Ok(match self {
            Self::Single(operation) => Work::Single(operation.clone()),
            Self::Child(graph) => Work::Child(convert(graph)?),
            Self::Conditional(conditional, bodies) => {
                let bodies: std::result::Result<_, E> = bodies.iter().map(convert).collect();
                Work::Conditional(conditional.clone(), bodies?)
            }
        })
    }

    /// Readies it to replace `old`. A kernel node's attributes are no part of its parameters, so they stay.
    pub(super) fn inherit(&mut self, old: &Self) -> Result {
        require!(self.kind() == old.kind(), "the parameters are for another kind of node");
        if let (Self::Single(Operation::Kernel(new)), Self::Single(Operation::Kernel(old))) = (self, old) {
            let new = Arc::make_mut(new);
            new.hints.clone_from(&old.hints);
            if old.shape.cooperative {
                new.set_cooperative(true)?;
            }
        }
        Ok(())
    }
}

impl Work {
    /// Whether it passes the test, or a node inside it does.
    pub(super) fn has(&self, test: fn(&Self) -> bool) -> bool {
        test(self) || self.graphs().iter().any(|inner| inner.graph.has(test))
    }
}

impl Operation {
    /// The context that it must run in, if any.
    pub fn context(&self) -> Option<&Arc<Context>> {
        match self {
            Self::Kernel(kernel) => Some(&kernel.function.module.context),
            Self::Copy(copy) => Some(&copy.transfer.context),
            Self::Fill(fill) => Some(&fill.context),
            Self::Record(event) => Some(&event.context),
            Self::MemOps(batch) => Some(&batch.context),
            Self::Empty | Self::Host(_) | Self::Wait(_) | Self::Allocate(_) | Self::Free(_) => None,
        }
    }

    pub fn fill(fill: Fill, context: Arc<Context>) -> Result<Self> {
        require!(
            matches!(fill.value_bytes, 1 | 2 | 4) && fill.columns > 0 && fill.rows > 0,
            "a memset node needs a width, a height, and elements of 1, 2 or 4 bytes"
        );
        fill.check(context.device)?;
        Ok(Self::Fill(Placed::new(fill, context, [fill.to.address])))
    }

    pub fn copy(
        transfer: Transfer,
        claims: [Claim; 2],
        context: Arc<Context>,
        given: Option<CUDA_MEMCPY3D>,
    ) -> Result<Self> {
        require!(!transfer.extent.contains(&0), "a memcpy node must copy at least one byte");
        copy::check(transfer, claims, context.device)?;
        let transfer = Placed::new(transfer, context, [transfer.to.address, transfer.from.address]);
        Ok(Self::Copy(Arc::new(Copy { transfer, claims, given: given.map(Verbatim) })))
    }
}

#[derive(Clone)]
pub struct Kernel {
    pub function: Arc<Function>,
    pub shape: Shape,
    pub parameters: Box<[u8]>,
    /// Whether the program gave the parameters as one buffer.
    pub packed: bool,
    /// Whether it may launch kernels itself.
    pub is_parent: bool,
    /// The bytes of each attribute that was set and is a hint.
    pub hints: BTreeMap<u32, Vec<u8>>,
}

impl Kernel {
    /// Compiles the kernel if need be, so that launching the graph does not.
    pub fn new(function: Arc<Function>, shape: Shape, parameters: &[u8]) -> Result<Self> {
        let is_parent = Launch::new(function.clone(), shape, parameters)?.is_parent();
        Ok(Self {
            function,
            shape,
            parameters: parameters.into(),
            packed: false,
            is_parent,
            hints: BTreeMap::new(),
        })
    }

    pub fn set_cooperative(&mut self, cooperative: bool) -> Result {
        require!(!(cooperative && self.packed), "a cooperative kernel cannot take its parameters in `extra`");
        let shape = Shape { cooperative, ..self.shape };
        Launch::new(self.function.clone(), shape, &self.parameters).map(|_| self.shape = shape)
    }
}

/// A kernel node's parameters, in the arrays that the program gets pointers to.
///
/// Programs go on using those after they have changed the node, so the arrays move only to grow.
#[derive(Default)]
pub struct KernelView {
    /// As aligned as any parameter.
    values: Vec<u128>,
    pointers: Vec<usize>,
}

impl KernelView {
    /// The list to give as `kernelParams`, or as `extra` if the kernel's parameters are packed.
    pub fn show(&mut self, kernel: &Kernel) -> *mut *mut c_void {
        let declared = &kernel.function.entry.declaration().parameters;
        self.values.clear();
        self.values.extend(kernel.parameters.chunks(size_of::<u128>()).map(|bytes| {
            u128::from_ne_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
        }));
        let start = self.values.as_mut_ptr() as usize;
        self.pointers.clear();
        if kernel.packed {
            let keys = [CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE, CU_LAUNCH_PARAM_END];
            let [buffer, size, end] = keys.map(|key| key as usize);
            // The size is passed by address, and lies after the list.
            self.pointers.extend([buffer, start, size, 0, end, kernel.parameters.len()]);
            self.pointers[3] = &raw mut self.pointers[5] as usize;
        } else {
            self.pointers.extend(declared.iter().map(|parameter| start + parameter.offset as usize));
        }
        if self.pointers.is_empty() { std::ptr::null_mut() } else { self.pointers.as_mut_ptr().cast() }
    }

    pub(super) fn refresh(&mut self, kernel: &Kernel) {
        if !self.pointers.is_empty() {
            self.show(kernel);
        }
    }
}

pub struct Copy {
    pub transfer: Placed<Transfer, 2>,
    pub claims: [Claim; 2],
    /// Absent if it was captured.
    pub given: Option<Verbatim<CUDA_MEMCPY3D>>,
}

/// A fill or a copy, with what an update must not change.
#[derive(Clone)]
pub struct Placed<T, const OPERANDS: usize> {
    pub what: T,
    pub context: Arc<Context>,
    /// The device that holds each operand, unless it is on the host.
    pub owners: [Option<CUdevice>; OPERANDS],
}

impl<T, const OPERANDS: usize> Placed<T, OPERANDS> {
    fn new(what: T, context: Arc<Context>, operands: [u64; OPERANDS]) -> Self {
        let owner = |address| Some(memory::find(address).filter(|found| !found.is_on_host())?.device.ordinal);
        Self { what, context, owners: operands.map(owner) }
    }
}

/// A structure of the program's, kept only to be given back.
pub struct Verbatim<T>(pub T);

// SAFETY: we never follow the pointers in it.
unsafe impl<T: std::marker::Copy> Send for Verbatim<T> {}
// SAFETY: as above.
unsafe impl<T: std::marker::Copy> Sync for Verbatim<T> {}

/// A function of the program's, with its argument.
#[derive(Clone, Copy)]
pub struct HostFunction {
    pub function: unsafe extern "C" fn(*mut c_void),
    pub data: usize,
}

impl HostFunction {
    /// # Safety
    /// Any thread must be able to call the function with this data, for as long as the value is in use.
    pub unsafe fn new(function: CUhostFn, data: *mut c_void) -> Result<Self> {
        Ok(Self { function: function.ok_or(Error::INVALID_VALUE)?, data: data as usize })
    }

    pub(super) fn call(self) {
        // SAFETY: the caller of `new` vouched for it.
        unsafe { (self.function)(self.data as *mut c_void) }
    }

    /// Unlike a stream's callback, it is skipped after a failure.
    pub fn submit(self, stream: &Stream) -> Result {
        if stream.is_capturing() {
            return stream.capture(Operation::Host(self));
        }
        stream.call(move |status| status.map_or((), |()| self.call()))
    }
}
