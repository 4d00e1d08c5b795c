//! The queues that run kernels and large copies.

use super::ffi::{self, Object};
use super::{Kernel, Owned, Runtime, check, create};
use crate::error::Result;
use crate::process::exit::Pass;

/// The OpenCL queues of one command list, created when first needed.
pub struct Queues {
    runtime: &'static Runtime,
    /// Spreads work over the runtime's threads and the one that waits for it.
    parallel: Option<Owned>,
    /// Runs work on the calling thread alone, at a third of the overhead.
    inline: Option<Owned>,
    unfinished: Option<Object>,
}

impl Queues {
    pub fn new(runtime: &'static Runtime) -> Self {
        Self { runtime, parallel: None, inline: None, unfinished: None }
    }

    /// Starts a kernel whose arguments are all set, and may then be changed. Sizes are in work-items.
    /// A single group runs at once, without regard to kernels that have not been [finished](Self::finish).
    pub fn start(&mut self, kernel: &Kernel, global: [usize; 3], group: [usize; 3], _: &Pass) -> Result {
        let queue = self.queue(global != group)?;
        let (enqueue, kernel) = (self.runtime.functions.clEnqueueNDRangeKernel, kernel.kernel.object);
        self.unfinished = Some(queue);
        // SAFETY: the objects are alive. What the kernel does with its arguments is the application's affair.
        check("a launch", unsafe { enqueue(queue, kernel, 3, None, &global, &group, 0, None, None) })
    }

    /// Works on the started kernels until they end. The runtime has one thread fewer than there are
    /// cores, and counts on this one.
    pub fn finish(&mut self, _: &Pass) -> Result {
        let finish = self.runtime.functions.clFinish;
        // SAFETY: the queue is one of ours.
        self.unfinished.take().map_or(Ok(()), |queue| check("a kernel", unsafe { finish(queue) }))
    }

    /// Copies on all cores.
    ///
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub unsafe fn copy(&mut self, from: *const u8, to: *mut u8, size: usize, _: &Pass) -> Result {
        const BLOCKING: u32 = 1;
        let queue = self.queue(true)?;
        // SAFETY: the caller vouches for the memory, and the copy ends before the call returns.
        check("a copy", unsafe {
            (self.runtime.functions.clEnqueueMemcpyINTEL)(queue, BLOCKING, to, from, size, 0, None, None)
        })
    }

    fn queue(&mut self, parallel: bool) -> Result<Object> {
        let Runtime { functions, context, device, .. } = self.runtime;
        let (slot, flags) = match parallel {
            true => (&mut self.parallel, 0),
            false => (&mut self.inline, ffi::QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL),
        };
        if let Some(queue) = slot {
            return Ok(queue.object);
        }
        let properties = [ffi::QUEUE_PROPERTIES, flags, 0];
        // SAFETY: the list of properties ends with a zero.
        let object = create("creating a queue", |status| unsafe {
            (functions.clCreateCommandQueueWithProperties)(*context, *device, properties.as_ptr(), status)
        })?;
        *slot = Some(Owned { object, release: functions.clReleaseCommandQueue });
        Ok(object)
    }
}
