//! Events that the device signals and the host can see.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;

use super::{Driver, Raw, Result, Type, call, is_ready};

pub struct EventPool {
    driver: &'static Driver,
    handle: Raw<ze_event_pool_handle_t>,
}

impl EventPool {
    /// Makes a pool that all the driver's devices can use, and all of its events.
    pub fn events(driver: &'static Driver, count: u32) -> Result<Vec<Event>> {
        let descriptor = ze_event_pool_desc_t {
            stype: Type::ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            pNext: ptr::null(),
            flags: ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0,
            count,
        };
        // SAFETY: an empty list of devices means all of them.
        let handle = Raw::create(|pool| unsafe {
            call!(driver.api, zeEventPoolCreate(driver.context.0, &descriptor, 0, ptr::null_mut(), pool))
        })?;
        let pool = Arc::new(Self { driver, handle });
        (0..count).map(|index| pool.event(index)).collect()
    }

    fn event(self: &Arc<Self>, index: u32) -> Result<Event> {
        let host = ze_event_scope_flag_t::ZE_EVENT_SCOPE_FLAG_HOST.0;
        let stype = Type::ZE_STRUCTURE_TYPE_EVENT_DESC;
        let descriptor = ze_event_desc_t { stype, pNext: ptr::null(), index, signal: host, wait: host };
        // SAFETY: no other thread knows the pool yet, and each index is used once.
        let handle = Raw::create(|event| unsafe {
            call!(self.driver.api, zeEventCreate(self.handle.0, &descriptor, event))
        })?;
        Ok(Event { pool: self.clone(), handle })
    }
}

impl Drop for EventPool {
    fn drop(&mut self) {
        // SAFETY: each event keeps its pool alive, so none is left.
        unsafe { self.driver.api.zeEventPoolDestroy(self.handle.0) };
    }
}

/// An event, which no unfinished command may refer to when it is reset or dropped.
pub struct Event {
    pool: Arc<EventPool>,
    pub(super) handle: Raw<ze_event_handle_t>,
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        self.synchronize(u64::MAX)
    }

    /// Whether it was signalled in time.
    pub fn wait_for(&self, limit: Duration) -> Result<bool> {
        is_ready(self.synchronize(limit.as_nanos() as u64))
    }

    /// A wait of no length, which is the same as `zeEventQueryStatus` except that it also ends under
    /// drivers that only simulate a device.
    pub fn is_signalled(&self) -> Result<bool> {
        self.wait_for(Duration::ZERO)
    }

    fn synchronize(&self, nanoseconds: u64) -> Result<()> {
        // SAFETY: the event is live, and threads may wait for it together.
        unsafe { call!(self.pool.driver.api, zeEventHostSynchronize(self.handle.0, nanoseconds)) }
    }

    pub fn reset(&mut self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(self.pool.driver.api, zeEventHostReset(self.handle.0)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is not used again.
        unsafe { self.pool.driver.api.zeEventDestroy(self.handle.0) };
    }
}
