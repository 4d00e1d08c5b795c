//! Between the parameters of each kind of node and its work.

use std::ffi::c_void;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use cuda_sys::driver::{CUgraphNodeType as Type, *};

use crate::api::context::given_or_current;
use crate::api::convert::look_up;
use crate::api::{copy, mem_op};
use crate::error::{Error, Result, require};
use crate::runtime::copy::{Claim, Region};
use crate::runtime::event::{EVENTS, Event};
use crate::runtime::fill::Fill;
use crate::runtime::graph::work::{Copy, HostFunction, Operation, Work};
use crate::runtime::graph::{Embedded, GRAPHS, Graph, Node};

pub trait Parameters {
    /// What the C functions take, once converted.
    type Given<'a>;

    /// `context` is for work that names none itself. If it is null, the current one serves.
    ///
    /// # Safety
    /// The pointers in the parameters must be as CUDA's manual requires.
    unsafe fn work(given: Self::Given<'_>, context: CUcontext) -> Result<Work>;
}

pub trait Describe {
    type Description;

    /// `None` if the node is of another kind.
    fn describe(node: &mut Node) -> Option<Self::Description>;
}

/// Implements [`Describe`] for nodes whose work matches a pattern.
macro_rules! descriptions {
    ($($kind:ty => $description:ty { $pattern:pat => $value:expr })*) => {$(
        impl Describe for $kind {
            type Description = $description;

            fn describe(node: &mut Node) -> Option<$description> {
                if let $pattern = &node.work { Some($value) } else { None }
            }
        }
    )*};
}

pub struct RecordedEvent;
pub struct AwaitedEvent;
pub struct ChildGraph;
pub struct FreedAddress;

descriptions! {
    RecordedEvent => CUevent { Work::Single(Operation::Record(event)) => event.handle.to_c() }
    AwaitedEvent => CUevent { Work::Single(Operation::Wait(event)) => event.handle.to_c() }
    ChildGraph => CUgraph { Work::Child(child) => child.graph.handle.to_c() }
    FreedAddress => CUdeviceptr { Work::Single(Operation::Free(range)) => range.address() }
    CUDA_MEMCPY3D => Self {
        Work::Single(Operation::Copy(copy)) => copy.given.as_ref().map_or_else(|| captured(copy), |given| given.0)
    }
    CUDA_MEMSET_NODE_PARAMS => Self {
        Work::Single(Operation::Fill(fill)) => Self {
            dst: fill.what.to.address,
            pitch: fill.what.to.row_pitch as usize,
            value: fill.what.value,
            elementSize: fill.what.value_bytes as u32,
            width: fill.what.columns as usize,
            height: fill.what.rows as usize,
        }
    }
    CUDA_HOST_NODE_PARAMS => Self {
        Work::Single(Operation::Host(host)) => Self { fn_: Some(host.function), userData: host.data as *mut c_void }
    }
    CUDA_BATCH_MEM_OP_NODE_PARAMS => Self {
        Work::Single(Operation::MemOps(batch)) => Self {
            ctx: batch.context.handle.to_c(),
            count: batch.given.len() as u32,
            paramArray: batch.given.as_ptr().cast_mut(),
            flags: 0,
        }
    }
    CUDA_MEM_ALLOC_NODE_PARAMS => Self {
        Work::Single(Operation::Allocate(allocation)) => Self {
            poolProps: allocation.request.properties.0,
            accessDescs: if allocation.request.access.is_empty() { ptr::null() } else { allocation.request.access.as_ptr() },
            accessDescCount: allocation.request.access.len(),
            bytesize: allocation.request.size,
            dptr: allocation.range.address(),
        }
    }
    CUDA_CONDITIONAL_NODE_PARAMS => Self {
        Work::Conditional(conditional, bodies) => Self {
            handle: conditional.condition.handle(),
            type_: CUgraphConditionalNodeType(conditional.form as u32),
            size: bodies.len() as u32,
            phGraph_out: conditional.bodies.as_ptr().cast_mut().cast(),
            ctx: conditional.condition.context.handle.to_c(),
        }
    }
}

pub fn wrong_kind() -> Error {
    Error::INVALID_VALUE.because("the node is of another kind; ask for its type first")
}

/// Null if the work runs in any context.
pub fn context_of(work: &Work) -> CUcontext {
    let Work::Single(operation) = work else { return null_mut() };
    operation.context().map_or(null_mut(), |context| context.handle.to_c())
}

/// The first context that is not null.
pub fn either(named: CUcontext, otherwise: CUcontext) -> CUcontext {
    if named.is_null() { otherwise } else { named }
}

/// A description that makes the same copy.
fn captured(copy: &Copy) -> CUDA_MEMCPY3D {
    let (transfer, [width, rows, slices]) =
        (copy.transfer.what, copy.transfer.what.extent.map(|size| size as usize));
    let side = |region: Region, index: usize| {
        let kind = match (copy.claims[index], copy.transfer.owners[index]) {
            (Claim::Unknown, None) => CUmemorytype::CU_MEMORYTYPE_HOST,
            _ => CUmemorytype::CU_MEMORYTYPE_DEVICE,
        };
        let pitch = width.max(region.row_pitch as usize);
        (kind, region.address, pitch, rows.max(region.slice_pitch as usize / pitch))
    };
    let (to, from) = (side(transfer.to, 0), side(transfer.from, 1));
    let mut all = CUDA_MEMCPY3D { WidthInBytes: width, Height: rows, Depth: slices, ..Default::default() };
    (all.dstMemoryType, all.dstDevice, all.dstPitch, all.dstHeight) = to;
    (all.srcMemoryType, all.srcDevice, all.srcPitch, all.srcHeight) = from;
    (all.dstHost, all.srcHost) = (all.dstDevice as *mut c_void, all.srcDevice as *const c_void);
    all
}

impl Parameters for CUDA_MEMCPY3D {
    type Given<'a> = &'a Self;

    unsafe fn work(given: &Self, context: CUcontext) -> Result<Work> {
        let (transfer, claims) = copy::resolve_3d(given)?;
        Ok(Operation::copy(transfer, claims, given_or_current(context)?, Some(*given))?.into())
    }
}

impl Parameters for CUDA_MEMSET_NODE_PARAMS {
    type Given<'a> = &'a Self;

    unsafe fn work(given: &Self, context: CUcontext) -> Result<Work> {
        let fill = Fill {
            to: Region { row_pitch: given.pitch as u64, ..Region::linear(given.dst) },
            value: given.value,
            value_bytes: given.elementSize.into(),
            columns: given.width as u64,
            rows: given.height as u64,
        };
        Ok(Operation::fill(fill, given_or_current(context)?)?.into())
    }
}

impl Parameters for CUDA_HOST_NODE_PARAMS {
    type Given<'a> = &'a Self;

    unsafe fn work(given: &Self, _: CUcontext) -> Result<Work> {
        // SAFETY: the program gave this function to be called with this data.
        Ok(Operation::Host(unsafe { HostFunction::new(given.fn_, given.userData) }?).into())
    }
}

impl Parameters for CUDA_BATCH_MEM_OP_NODE_PARAMS {
    type Given<'a> = &'a Self;

    unsafe fn work(given: &Self, context: CUcontext) -> Result<Work> {
        let context = given_or_current(either(given.ctx, context))?;
        // SAFETY: the caller vouches for the array.
        Ok(Operation::MemOps(unsafe { mem_op::batch(context, given.count, given.paramArray, given.flags) }?)
            .into())
    }
}

impl Parameters for RecordedEvent {
    type Given<'a> = Arc<Event>;

    unsafe fn work(event: Arc<Event>, _: CUcontext) -> Result<Work> {
        Ok(Operation::Record(event).into())
    }
}

impl Parameters for AwaitedEvent {
    type Given<'a> = Arc<Event>;

    unsafe fn work(event: Arc<Event>, _: CUcontext) -> Result<Work> {
        Ok(Operation::Wait(event).into())
    }
}

impl Parameters for ChildGraph {
    type Given<'a> = Arc<Graph>;

    unsafe fn work(graph: Arc<Graph>, _: CUcontext) -> Result<Work> {
        Embedded::clone_of(&graph).map(Work::Child)
    }
}

pub fn check_reserved(given: &CUgraphNodeParams) -> Result {
    require!(
        given.reserved0 == [0; 3] && given.reserved2 == 0,
        "the reserved fields of a node's parameters must be zero"
    );
    Ok(())
}

/// Each member of the union starts with the fields of the older structure for its kind, which is `T`.
///
/// # Safety
/// The parameters must be of that kind.
unsafe fn older<T>(given: &CUgraphNodeParams) -> &T {
    // SAFETY: the caller vouches for the kind.
    unsafe { &*ptr::from_ref(&given.__bindgen_anon_1).cast() }
}

impl Parameters for CUgraphNodeParams {
    type Given<'a> = &'a mut Self;

    unsafe fn work(given: &mut Self, context: CUcontext) -> Result<Work> {
        check_reserved(given)?;
        let member = &given.__bindgen_anon_1;
        // SAFETY: the type says which member is set, and the caller vouches for that.
        unsafe {
            match given.type_ {
                Type::CU_GRAPH_NODE_TYPE_EMPTY => Ok(Operation::Empty.into()),
                Type::CU_GRAPH_NODE_TYPE_KERNEL => CUDA_KERNEL_NODE_PARAMS::work(older(given), context),
                Type::CU_GRAPH_NODE_TYPE_MEMCPY => {
                    require!(member.memcpy.flags == 0, "a memcpy node takes no flags");
                    CUDA_MEMCPY3D::work(&member.memcpy.copyParams, either(member.memcpy.copyCtx, context))
                }
                Type::CU_GRAPH_NODE_TYPE_MEMSET => {
                    CUDA_MEMSET_NODE_PARAMS::work(older(given), either(member.memset.ctx, context))
                }
                Type::CU_GRAPH_NODE_TYPE_HOST => CUDA_HOST_NODE_PARAMS::work(older(given), context),
                Type::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => {
                    CUDA_BATCH_MEM_OP_NODE_PARAMS::work(older(given), context)
                }
                Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
                    RecordedEvent::work(look_up(&EVENTS, member.eventRecord.event)?, context)
                }
                Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT => {
                    AwaitedEvent::work(look_up(&EVENTS, member.eventWait.event)?, context)
                }
                Type::CU_GRAPH_NODE_TYPE_GRAPH => child(member.graph).map(Work::Child),
                Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC
                | Type::CU_GRAPH_NODE_TYPE_MEM_FREE
                | Type::CU_GRAPH_NODE_TYPE_CONDITIONAL => Err(Error::INVALID_VALUE
                    .because("the parameters of memory and conditional nodes cannot be changed")),
                Type(other @ (8 | 9 | 14..=18)) => {
                    Err(Error::NOT_SUPPORTED.because(format_args!("nodes of type {other} are not supported")))
                }
                Type(other) => Err(Error::INVALID_VALUE.because(format_args!("{other} is no type of node"))),
            }
        }
    }
}

fn child(given: CUDA_CHILD_GRAPH_NODE_PARAMS) -> Result<Embedded> {
    use CUgraphChildGraphNodeOwnership as Ownership;
    let graph = look_up(&GRAPHS, given.graph)?;
    match given.ownership {
        Ownership::CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE => Embedded::clone_of(&graph),
        Ownership::CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => Embedded::moved(graph),
        Ownership(other) => {
            Err(Error::INVALID_VALUE.because(format_args!("{other} is no kind of ownership")))
        }
    }
}

impl Describe for CUgraphNodeParams {
    type Description = Self;

    fn describe(node: &mut Node) -> Option<Self> {
        /// The opposite of [`older`].
        fn put<P: Describe>(node: &mut Node, all: &mut CUgraphNodeParams) -> Option<()> {
            const { assert!(size_of::<P::Description>() <= size_of::<CUgraphNodeParams_st__bindgen_ty_1>()) };
            // SAFETY: it fits, and the union is as aligned as a pointer.
            P::describe(node)
                .map(|value| unsafe { (&raw mut all.__bindgen_anon_1).cast::<P::Description>().write(value) })
        }
        let (mut all, context) =
            (Self { type_: node.work.kind(), ..Default::default() }, context_of(&node.work));
        match all.type_ {
            Type::CU_GRAPH_NODE_TYPE_KERNEL => put::<CUDA_KERNEL_NODE_PARAMS>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_MEMCPY => {
                let copy = CUDA_MEMCPY3D::describe(node)?;
                all.__bindgen_anon_1.memcpy =
                    CUDA_MEMCPY_NODE_PARAMS { copyCtx: context, copyParams: copy, ..Default::default() };
            }
            Type::CU_GRAPH_NODE_TYPE_MEMSET => {
                put::<CUDA_MEMSET_NODE_PARAMS>(node, &mut all)?;
                all.__bindgen_anon_1.memset.ctx = context;
            }
            Type::CU_GRAPH_NODE_TYPE_HOST => put::<CUDA_HOST_NODE_PARAMS>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => put::<CUDA_BATCH_MEM_OP_NODE_PARAMS>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD => put::<RecordedEvent>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT => put::<AwaitedEvent>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_GRAPH => put::<ChildGraph>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC => put::<CUDA_MEM_ALLOC_NODE_PARAMS>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_MEM_FREE => put::<FreedAddress>(node, &mut all)?,
            Type::CU_GRAPH_NODE_TYPE_CONDITIONAL => put::<CUDA_CONDITIONAL_NODE_PARAMS>(node, &mut all)?,
            _ => {}
        }
        Some(all)
    }
}
