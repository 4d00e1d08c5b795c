//! Each thread's stack of contexts.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cuda_sys::driver::CUresult;
use smallvec::SmallVec;

use super::context::{CONTEXTS, Context};
use super::handle::Handle;
use super::platform;
use crate::error::{Error, Result};

type Stack = SmallVec<[Handle; 8]>;

thread_local! {
    // It has no destructor, so that it still works in other thread-locals' destructors and at exit.
    static STACK: ManuallyDrop<RefCell<Stack>> = const { ManuallyDrop::new(RefCell::new(SmallVec::new_const())) };
}

fn with_stack<T>(access: impl FnOnce(&mut Stack) -> T) -> T {
    STACK.with(|stack| access(&mut stack.borrow_mut()))
}

pub fn handle() -> Option<Handle> {
    with_stack(|stack| stack.last().copied())
}

pub fn push(context: Handle) {
    with_stack(|stack| stack.push(context));
}

pub fn pop() -> Option<Handle> {
    with_stack(|stack| {
        let top = stack.pop();
        stack.shrink_to_fit();
        top
    })
}

/// The current context, even if a kernel of it has failed.
pub fn any_context() -> Result<Arc<Context>> {
    platform::devices()?;
    let handle = handle().ok_or(Error::INVALID_CONTEXT)?;
    CONTEXTS.find(handle).ok_or(Error::new(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED))
}

/// The current context, if it can still do work.
pub fn context() -> Result<Arc<Context>> {
    let context = any_context()?;
    context.health.check()?;
    Ok(context)
}
