//! Managed memory, and the hints about it.

use std::ffi::{CStr, c_uint, c_void};
use std::sync::Arc;

use cuda_sys::driver::CUmem_advise as Advice;
use cuda_sys::driver::CUmem_range_attribute as Attribute;
use cuda_sys::driver::CUmemAttach_flags as Attach;
use cuda_sys::driver::*;

use super::convert::{self, FromC, Out, check_flags};
use crate::error::{Error, Result, require};
use crate::runtime::current;
use crate::runtime::graph::capture::check_unrepeatable;
use crate::runtime::library::Library;
use crate::runtime::location::Location;
use crate::runtime::managed::{self, Page, Span};
use crate::runtime::memory::Backing;
use crate::runtime::stream::{Role, Stream};

super::entry_points! {
    cuMemAllocManaged => allocate(out, size, flags),
    cuLibraryGetManaged => variable(address, size, library, name),
    cuMemPrefetchAsync => prefetch_plainly(address, size, to, stream),
    cuMemPrefetchAsync_v2 => prefetch(address, size, to, flags, stream),
    cuMemAdvise => advise::<CUdevice>(address, size, advice, place),
    cuMemAdvise_v2 => advise::<CUmemLocation>(address, size, advice, place),
    cuMemRangeGetAttribute => attribute(out, room, which, address, size),
    cuMemRangeGetAttributes => attributes(outs, rooms, which, count, address, size),
    cuStreamAttachMemAsync => attach(stream, address, size, flags),
}

fn allocate(out: Out<CUdeviceptr>, size: usize, flags: c_uint) -> Result {
    let context = current::context()?;
    require!(
        matches!(Attach(flags), Attach::CU_MEM_ATTACH_GLOBAL | Attach::CU_MEM_ATTACH_HOST),
        "the flags must be CU_MEM_ATTACH_GLOBAL or CU_MEM_ATTACH_HOST"
    );
    check_unrepeatable()?;
    out.set(managed::allocate(&context, size)?)
}

fn variable(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &CStr,
) -> Result {
    require!(address.is_some() || size.is_some(), "ask for the variable's address, its size, or both");
    let variable = library.code.program.variable(&name.to_string_lossy());
    variable.filter(|variable| variable.managed).ok_or(Error::NOT_FOUND)?;
    super::module::variable(address, size, library.module(&current::context()?)?, name)
}

fn prefetch_plainly(address: CUdeviceptr, size: usize, to: Location, stream: Stream) -> Result {
    prefetch(address, size, to, 0, stream)
}

fn prefetch(address: CUdeviceptr, size: usize, to: Location, flags: c_uint, stream: Stream) -> Result {
    check_flags(flags, 0)?;
    Span::new(address, size)?.prefetch(to, &stream)
}

/// Some advice ignores `place`, which may then be anything.
fn advise<C: Copy>(address: CUdeviceptr, size: usize, advice: Advice, place: C) -> Result
where
    Location: FromC<C>,
{
    let span = Span::new(address, size)?;
    // SAFETY: a location holds no pointer.
    let place = || unsafe { Location::from_c(place) };
    let accessor = || match place()? {
        Location::HostNode => Err(Error::INVALID_VALUE.because("memory is accessed by a device or the host")),
        other => Ok(other.ordinal()),
    };
    match advice {
        Advice::CU_MEM_ADVISE_SET_READ_MOSTLY => span.advise(|page| page.read_mostly = true),
        Advice::CU_MEM_ADVISE_UNSET_READ_MOSTLY => span.advise(|page| page.read_mostly = false),
        Advice::CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
            place().map(|place| span.advise(|page| page.preferred = Some(place)))?
        }
        Advice::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => span.advise(|page| page.preferred = None),
        Advice::CU_MEM_ADVISE_SET_ACCESSED_BY => {
            accessor().map(|ordinal| span.advise(|page| _ = page.accessed_by.insert(ordinal)))?
        }
        Advice::CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
            accessor().map(|ordinal| span.advise(|page| _ = page.accessed_by.remove(&ordinal)))?
        }
        _ => return Err(Error::INVALID_VALUE.because(format_args!("{} is no kind of advice", advice.0))),
    }
    Ok(())
}

unsafe fn store(out: *mut c_void, room: usize, which: Attribute, page: &Page) -> Result {
    let ordinal = |place: Option<Location>| place.map_or(CU_DEVICE_INVALID, Location::ordinal);
    let kind = |place: Option<Location>| place.map_or(0, |place| place.to_c().type_.0 as i32);
    let id = |place: Option<Location>| place.map_or(CU_DEVICE_INVALID, |place| place.to_c().id);
    let values = match which {
        Attribute::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => vec![page.read_mostly.into()],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => vec![ordinal(page.preferred)],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => vec![kind(page.preferred)],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => vec![id(page.preferred)],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => vec![ordinal(page.prefetched)],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => vec![kind(page.prefetched)],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => vec![id(page.prefetched)],
        Attribute::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => {
            let ordinals = page.accessed_by.iter().copied().chain(std::iter::repeat(CU_DEVICE_INVALID));
            ordinals.take((room / size_of::<CUdevice>()).max(1)).collect()
        }
        _ => return Err(Error::INVALID_VALUE.because(format_args!("ranges have no attribute {}", which.0))),
    };
    require!(room == size_of_val(&*values), "range attribute {} does not fill {room} bytes", which.0);
    // SAFETY: the caller vouches for the room.
    unsafe { convert::store(out.cast(), values.len(), &values) }.map(drop)
}

unsafe fn attribute(
    out: *mut c_void,
    room: usize,
    which: Attribute,
    address: CUdeviceptr,
    size: usize,
) -> Result {
    // SAFETY: the caller vouches for the room.
    unsafe { store(out, room, which, &Span::new(address, size)?.common()) }
}

unsafe fn attributes(
    outs: *mut *mut c_void,
    rooms: *mut usize,
    which: *mut Attribute,
    count: usize,
    address: CUdeviceptr,
    size: usize,
) -> Result {
    let page = Span::new(address, size)?.common();
    // SAFETY: the three arrays have `count` items, and each output has its room.
    unsafe {
        let (outs, rooms, which) =
            (convert::slice(outs, count)?, convert::slice(rooms, count)?, convert::slice(which, count)?);
        (0..count).try_for_each(|index| store(outs[index], rooms[index], which[index], &page))
    }
}

/// The program promises which streams use the memory. Every stream can, so only the arguments matter.
fn attach(stream: Stream, address: CUdeviceptr, size: usize, flags: c_uint) -> Result {
    let allocation = Span::new(address, size.max(1))?.allocation;
    require!(
        matches!(allocation.backing, Backing::ManagedVariables(_))
            || (address == allocation.range.start && [0, allocation.size()].contains(&size)),
        "only a whole allocation can be attached; give its start, and its size or 0"
    );
    match Attach(flags) {
        Attach::CU_MEM_ATTACH_GLOBAL | Attach::CU_MEM_ATTACH_HOST => {}
        Attach::CU_MEM_ATTACH_SINGLE => {
            require!(stream.lane.role != Role::Legacy, "memory cannot be attached to the null stream alone")
        }
        _ => return Err(Error::INVALID_VALUE.because(format_args!("{flags} is no way to attach memory"))),
    }
    stream.context.health.check()
}
