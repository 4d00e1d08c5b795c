//! Immediate command lists and their commands.

use level_zero_sys::*;
use smallvec::SmallVec;

use super::arguments::{Array, DeviceHandle, Handle, Out, Structure, required};
use super::{call, check_flags, deadline};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::execution::{Event, List, Work};
use crate::kernel::Kernel;
use crate::memory::{AddressSpace, Protection, Region, Transfer};

type Events = Array<Handle<Event>>;

/// The last three arguments of most commands: the event to signal, and the number and array of
/// events to wait for.
struct Order(Handle<Event>, u32, Events);

impl Order {
    fn append(self, list: Handle<List>, work: impl FnOnce(&Context) -> Result<Option<Work>>) -> Result {
        let (list, Self(signal, count, waits)) = (list.get()?, self);
        let signal = (!signal.is_null()).then(|| signal.share()).transpose()?;
        list.append(&events(count, &waits)?, work(&list.context)?, signal)
    }

    fn transfer(self, list: Handle<List>, make: impl FnOnce(&AddressSpace) -> Result<Transfer>) -> Result {
        let unit = list.get()?.unit;
        self.append(list, |context| {
            let transfer = make(&context.memory)?;
            transfer.check_reach(context.device, unit).map(|()| Some(Work::Transfer(transfer)))
        })
    }

    fn launch(
        self,
        list: Handle<List>,
        kernel: Handle<Kernel>,
        grid: Option<&ze_group_count_t>,
        cooperative: bool,
    ) -> Result {
        self.append(list, |context| {
            let (kernel, grid) = (kernel.share()?, required(grid)?);
            context.owns("kernel", &kernel.module.context)?;
            let count = [grid.groupCountX, grid.groupCountY, grid.groupCountZ];
            Ok(Some(Work::Launch(kernel.launch(count, cooperative)?)))
        })
    }
}

fn events(count: u32, events: &Events) -> Result<SmallVec<[std::sync::Arc<Event>; 4]>> {
    // SAFETY: every command passes the two together.
    let events = unsafe { events.items(count as usize) };
    ensure!(
        count == 0 || events.is_some(),
        ZE_RESULT_ERROR_INVALID_SIZE,
        "the array of {count} events is null"
    );
    events.unwrap_or_default().iter().map(Handle::share).collect()
}

fn region(base: usize, region: Option<&ze_copy_region_t>, pitch: u32, slice_pitch: u32) -> Result<Region> {
    let region = required(region.filter(|_| base != 0))?;
    let (pitch, slice_pitch) = (pitch as usize, slice_pitch as usize);
    // A depth of zero marks a region of two dimensions.
    let slices = if region.depth == 0 { 0 } else { region.originZ as usize * slice_pitch };
    Ok(Region {
        start: base + slices + region.originY as usize * pitch + region.originX as usize,
        extent: [region.width, region.height, region.depth.max(1)].map(|extent| extent as usize),
        pitch,
        slice_pitch,
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListCreateImmediate(
    context: Handle<Context>,
    device: DeviceHandle,
    description: Structure<ze_command_queue_desc_t>,
    list: Out<Handle<List>>,
) -> ze_result_t {
    call(|| {
        let &ze_command_queue_desc_t { ordinal, index, flags, mode, priority, .. } = description.get()?;
        let unit = device.unit()?;
        check_flags(flags, 0b111)?;
        ensure!(
            mode.0 <= 2 && priority.0 <= 2,
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            "unknown mode or priority"
        );
        ensure!(
            (ordinal, index) == (0, 0),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the device has no queue {index} in group {ordinal}"
        );
        ensure!(
            flags & ze_command_queue_flag_t::ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0 != 0,
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "only in-order lists are supported"
        );
        list.create(|| {
            List::new(
                context.share()?,
                unit,
                mode == ze_command_queue_mode_t::ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            )
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListDestroy(list: Handle<List>) -> ze_result_t {
    call(|| list.destroy(List::retire))
}

/// An idle immediate list holds nothing to forget.
#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListReset(list: Handle<List>) -> ze_result_t {
    call(|| list.get()?.check_idle())
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListHostSynchronize(list: Handle<List>, timeout: u64) -> ze_result_t {
    call(|| list.get()?.synchronize(deadline(timeout)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendLaunchKernel(
    list: Handle<List>,
    kernel: Handle<Kernel>,
    grid: Option<&ze_group_count_t>,
    signal: Handle<Event>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| Order(signal, count, waits).launch(list, kernel, grid, false))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendLaunchCooperativeKernel(
    list: Handle<List>,
    kernel: Handle<Kernel>,
    grid: Option<&ze_group_count_t>,
    signal: Handle<Event>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| Order(signal, count, waits).launch(list, kernel, grid, true))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendMemoryCopy(
    list: Handle<List>,
    to: usize,
    from: usize,
    size: usize,
    signal: Handle<Event>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| {
        // SAFETY: the specification has the application keep both ranges accessible.
        Order(signal, count, waits).transfer(list, |memory| unsafe { Transfer::copy(memory, from, to, size) })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendMemoryCopyRegion(
    list: Handle<List>,
    to: usize,
    to_region: Option<&ze_copy_region_t>,
    to_pitch: u32,
    to_slice_pitch: u32,
    from: usize,
    from_region: Option<&ze_copy_region_t>,
    from_pitch: u32,
    from_slice_pitch: u32,
    signal: Handle<Event>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| {
        let from = region(from, from_region, from_pitch, from_slice_pitch)?;
        let to = region(to, to_region, to_pitch, to_slice_pitch)?;
        // SAFETY: the specification has the application keep both regions accessible.
        Order(signal, count, waits)
            .transfer(list, |memory| unsafe { Transfer::copy_region(memory, from, to) })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendMemoryFill(
    list: Handle<List>,
    to: usize,
    pattern: Array<u8>,
    pattern_size: usize,
    size: usize,
    signal: Handle<Event>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| {
        // SAFETY: that is the pattern's size.
        let pattern = required(unsafe { pattern.items(pattern_size) })?;
        Order(signal, count, waits).transfer(list, |memory| Transfer::fill(memory, to, size, pattern))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendWriteGlobalTimestamp(
    list: Handle<List>,
    to: usize,
    signal: Handle<Event>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| Order(signal, count, waits).transfer(list, |memory| Transfer::timestamp(memory, to)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendBarrier(
    list: Handle<List>,
    signal: Handle<Event>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| Order(signal, count, waits).append(list, |_| Ok(None)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendSignalEvent(list: Handle<List>, event: Handle<Event>) -> ze_result_t {
    call(|| list.get()?.append(&[], None, Some(event.share()?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendWaitOnEvents(
    list: Handle<List>,
    count: u32,
    waits: Events,
) -> ze_result_t {
    call(|| list.get()?.append(&events(count, &waits)?, None, None))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendEventReset(list: Handle<List>, event: Handle<Event>) -> ze_result_t {
    call(|| {
        let (list, event) = (list.get()?, event.share()?);
        list.context.owns("event", &event.pool.context)?;
        list.append(&[], Some(Work::Reset(event)), None)
    })
}

/// A hint, and memory has nowhere to move.
#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendMemoryPrefetch(
    list: Handle<List>,
    address: usize,
    size: usize,
) -> ze_result_t {
    call(|| list.get()?.context.memory.access(address, size, Protection::None).map(drop))
}

/// Also a hint.
#[unsafe(no_mangle)]
pub extern "C" fn zeCommandListAppendMemAdvise(
    list: Handle<List>,
    device: DeviceHandle,
    address: usize,
    size: usize,
    advice: ze_memory_advice_t,
) -> ze_result_t {
    call(|| {
        device.get()?;
        let last = ze_memory_advice_t::ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION;
        ensure!(advice.0 <= last.0, ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown advice {}", advice.0);
        list.get()?.context.memory.access(address, size, Protection::None).map(drop)
    })
}
