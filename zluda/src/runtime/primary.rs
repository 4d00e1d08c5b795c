//! The context that all users of a device share. Its handle stays the same across resets.

use super::context::{CONTEXTS, Context};
use super::device::Device;
use super::handle::Handle;
use crate::error::{Error, Result};
use std::sync::Arc;

#[derive(Default)]
pub struct Primary {
    handle: Option<Handle>,
    retains: u64,
    /// The flags of the next context, while there is none.
    flags: u32,
}

impl Primary {
    fn context(&self) -> Option<Arc<Context>> {
        CONTEXTS.find(self.handle?)
    }

    /// Returns the context, to be torn down once the lock is released.
    fn deactivate(&mut self) -> Option<Arc<Context>> {
        self.flags = 0;
        CONTEXTS.set(self.handle?, None)
    }
}

impl Device {
    pub fn retain_primary(&'static self) -> Result<Handle> {
        let mut primary = self.primary.lock();
        let handle = primary.handle.map_or_else(|| CONTEXTS.reserve(), Ok)?;
        primary.handle = Some(handle);
        if primary.context().is_none() {
            CONTEXTS.set(handle, Some(Arc::new(Context::new(self, handle, primary.flags)?)));
        }
        primary.retains += 1;
        Ok(handle)
    }

    pub fn release_primary(&self) -> Result {
        let mut primary = self.primary.lock();
        primary.retains = primary.retains.checked_sub(1).ok_or(Error::INVALID_CONTEXT)?;
        let context = if primary.retains == 0 { primary.deactivate() } else { None };
        drop(primary);
        context.inspect(|context| context.tear_down());
        Ok(())
    }

    /// Destroys all that the context holds. The next retain makes a new one.
    pub fn reset_primary(&self) {
        let context = self.primary.lock().deactivate();
        context.inspect(|context| context.tear_down());
    }

    pub fn set_primary_flags(&self, flags: u32) {
        let mut primary = self.primary.lock();
        primary.flags = flags;
        primary.context().inspect(|context| context.settings.lock().flags = flags);
    }

    /// The flags, and whether the context exists.
    pub fn primary_state(&self) -> (u32, bool) {
        let primary = self.primary.lock();
        primary.context().map_or((primary.flags, false), |context| (context.settings.lock().flags, true))
    }

    pub fn is_primary(&self, handle: Handle) -> bool {
        self.primary.lock().handle == Some(handle)
    }
}
