//! Events and their pools.

use level_zero_sys::*;

use super::arguments::{Array, DeviceHandle, Handle, Out, Structure, required};
use super::{call, check_flags, deadline};
use crate::context::Context;
use crate::error::ensure;
use crate::execution::{Event, EventPool};

#[unsafe(no_mangle)]
pub extern "C" fn zeEventPoolCreate(
    context: Handle<Context>,
    description: Structure<ze_event_pool_desc_t>,
    device_count: u32,
    devices: Array<DeviceHandle>,
    pool: Out<Handle<EventPool>>,
) -> ze_result_t {
    call(|| {
        const HOST_VISIBLE: u32 = ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0;
        let &ze_event_pool_desc_t { flags, count, .. } = description.get()?;
        check_flags(flags, 0b1111)?;
        ensure!(
            flags & !HOST_VISIBLE == 0,
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "events cannot be shared, or hold kernel timestamps"
        );
        if device_count > 0 {
            // SAFETY: that is the array's length.
            required(unsafe { devices.items(device_count as usize) })?
                .iter()
                .try_for_each(|device| device.get().map(drop))?;
        }
        pool.create(|| EventPool::new(context.share()?, count, flags == HOST_VISIBLE))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeEventPoolDestroy(pool: Handle<EventPool>) -> ze_result_t {
    call(|| pool.destroy(EventPool::retire))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeEventCreate(
    pool: Handle<EventPool>,
    description: Structure<ze_event_desc_t>,
    event: Out<Handle<Event>>,
) -> ze_result_t {
    call(|| {
        let description = description.get()?;
        check_flags(description.signal | description.wait, 0b111)?;
        event.create(|| Event::new(pool.share()?, description.index))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeEventDestroy(event: Handle<Event>) -> ze_result_t {
    call(|| event.destroy(Event::retire))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeEventHostSignal(event: Handle<Event>) -> ze_result_t {
    call(|| event.get()?.host_signal())
}

#[unsafe(no_mangle)]
pub extern "C" fn zeEventHostReset(event: Handle<Event>) -> ze_result_t {
    call(|| event.get()?.host_reset())
}

#[unsafe(no_mangle)]
pub extern "C" fn zeEventHostSynchronize(event: Handle<Event>, timeout: u64) -> ze_result_t {
    call(|| event.get()?.host_synchronize(deadline(timeout)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeEventQueryStatus(event: Handle<Event>) -> ze_result_t {
    call(|| event.get()?.host_synchronize(deadline(0)))
}
