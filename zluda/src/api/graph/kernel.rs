//! The parameters and attributes of kernel nodes.

use std::ptr::{self, null_mut};
use std::sync::Arc;

use cuda_sys::driver::{CUlaunchAttributeID as Id, *};

use super::parameters::{Describe, Parameters, either, wrong_kind};
use crate::api::context::given_or_current;
use crate::api::{convert, launch, launch_attribute};
use crate::error::{Error, Result};
use crate::runtime::graph::Node;
use crate::runtime::graph::work::{Kernel, Operation, Work};
use crate::runtime::launch::Shape;
use crate::runtime::library::KERNELS;

crate::api::entry_points! {
    cuGraphKernelNodeGetAttribute => attribute(node, which, out),
    cuGraphKernelNodeSetAttribute => set_attribute(node, which, value),
    cuGraphKernelNodeCopyAttributes => copy_attributes(to, from),
}

impl Parameters for CUDA_KERNEL_NODE_PARAMS_v1 {
    type Given<'a> = &'a Self;

    unsafe fn work(given: &Self, context: CUcontext) -> Result<Work> {
        let function = convert::function(given.func, || given_or_current(context))?;
        let shape = Shape {
            grid: [given.gridDimX, given.gridDimY, given.gridDimZ],
            block: [given.blockDimX, given.blockDimY, given.blockDimZ],
            dynamic_shared: given.sharedMemBytes,
            cooperative: false,
            shared_mode: None,
        };
        let mut block = vec![0; function.entry.parameter_bytes()?];
        // SAFETY: the caller vouches for the parameters.
        unsafe { launch::read_parameters(&function.entry, given.kernelParams, given.extra, &mut block) }?;
        let kernel = Kernel { packed: !given.extra.is_null(), ..Kernel::new(function, shape, &block)? };
        Ok(Operation::Kernel(Arc::new(kernel)).into())
    }
}

impl Parameters for CUDA_KERNEL_NODE_PARAMS {
    type Given<'a> = &'a Self;

    unsafe fn work(given: &Self, context: CUcontext) -> Result<Work> {
        // SAFETY: the first version is the start of this one.
        let mut first = unsafe { *ptr::from_ref(given).cast::<CUDA_KERNEL_NODE_PARAMS_v1>() };
        if first.func.is_null() {
            first.func = given.kern.cast();
        }
        // SAFETY: the caller vouches for the parameters.
        unsafe { CUDA_KERNEL_NODE_PARAMS_v1::work(&first, either(given.ctx, context)) }
    }
}

impl Describe for CUDA_KERNEL_NODE_PARAMS {
    type Description = Self;

    fn describe(node: &mut Node) -> Option<Self> {
        let Work::Single(Operation::Kernel(kernel)) = &node.work else { return None };
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared, .. } = kernel.shape;
        let (function, list) = (&kernel.function, node.view.show(kernel));
        let in_library = KERNELS.entries().find(|(_, own)| Arc::ptr_eq(&own.entry, &function.entry));
        Some(Self {
            func: function.handle.to_c(),
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: dynamic_shared,
            kernelParams: if kernel.packed { null_mut() } else { list },
            extra: if kernel.packed { list } else { null_mut() },
            kern: in_library.map_or(null_mut(), |(handle, _)| handle.to_c()),
            ctx: function.module.context.handle.to_c(),
        })
    }
}

impl Describe for CUDA_KERNEL_NODE_PARAMS_v1 {
    type Description = Self;

    fn describe(node: &mut Node) -> Option<Self> {
        // SAFETY: this version is the start of the next.
        CUDA_KERNEL_NODE_PARAMS::describe(node).map(|next| unsafe { *(&raw const next).cast::<Self>() })
    }
}

impl super::Node {
    fn kernel(&self) -> Result<Arc<Kernel>> {
        match &self.graph.node(self.handle)?.work {
            Work::Single(Operation::Kernel(kernel)) => Ok(kernel.clone()),
            _ => Err(wrong_kind()),
        }
    }

    fn change_kernel(&self, change: impl FnOnce(&mut Kernel) -> Result) -> Result {
        match &mut self.graph.node(self.handle)?.work {
            Work::Single(Operation::Kernel(kernel)) => change(Arc::make_mut(kernel)),
            _ => Err(wrong_kind()),
        }
    }
}

/// The bytes of the union that an attribute uses. The rest may be uninitialised.
fn size(which: Id) -> Result<usize> {
    match which {
        Id::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW | Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => {
            crate::api::stream::attribute_size(which)
        }
        Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION | Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION => {
            Ok(size_of::<[u32; 3]>())
        }
        Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        | Id::CU_LAUNCH_ATTRIBUTE_PRIORITY
        | Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
        | Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
        | Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
        | Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
        | Id::CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING => Ok(size_of::<i32>()),
        Id(other) => {
            Err(Error::INVALID_VALUE.because(format_args!("{other} is no attribute of a kernel node")))
        }
    }
}

unsafe fn attribute(node: super::Node, which: Id, out: *mut CUlaunchAttributeValue) -> Result {
    let (kernel, size) = (node.kernel()?, size(which)?);
    let bytes = match which {
        Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => i32::from(kernel.shape.cooperative).to_ne_bytes().into(),
        _ => kernel.hints.get(&which.0).cloned().unwrap_or_else(|| vec![0; size]),
    };
    // SAFETY: the union has room for each of its members.
    unsafe { convert::store(out.cast(), size, &bytes) }.map(drop)
}

unsafe fn set_attribute(node: super::Node, which: Id, value: &CUlaunchAttributeValue) -> Result {
    // SAFETY: the member that the attribute names is set, and has this size.
    let bytes = unsafe { convert::slice(ptr::from_ref(value).cast::<u8>(), size(which)?) }?;
    node.change_kernel(|kernel| {
        if which == Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
            return kernel.set_cooperative(bytes != [0; 4]);
        }
        // SAFETY: as above.
        unsafe { launch_attribute::check_passive(which, value) }?;
        kernel.hints.insert(which.0, bytes.to_vec());
        Ok(())
    })
}

fn copy_attributes(to: super::Node, from: super::Node) -> Result {
    let from = from.kernel()?;
    to.change_kernel(|to| {
        if to.function.module.context.id != from.function.module.context.id {
            return Err(Error::INVALID_CONTEXT.because("the nodes belong to different contexts; use one"));
        }
        to.set_cooperative(from.shape.cooperative).map(|()| to.hints.clone_from(&from.hints))
    })
}
