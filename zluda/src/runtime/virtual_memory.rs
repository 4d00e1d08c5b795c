//! Reserved addresses, physical memory, and the mappings between them. None belongs to a context.
//!
//! Level Zero keeps one access attribute for all devices, so mappings are readable and writable there, and we
//! check the access of copies and fills ourselves.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::device::{Charge, Device};
use super::handle::{Handle, Kind, Table};
use super::location::{Access, Grants, Location};
use super::memory::{self, Allocation, Backing};
use super::platform;
use crate::error::{Error, Result, require};
use crate::{os, ze};

static PHYSICALS: Table<Physical> = Table::new(Kind::Physical);
/// By address. It is locked throughout each change of a mapping.
static RESERVATIONS: Mutex<BTreeMap<u64, Reservation>> = Mutex::new(BTreeMap::new());

struct Reservation {
    range: Range<u64>,
    mapped_bytes: u64,
    /// Longer than the range. That aligns it, and keeps a copy from running on into another reservation.
    _addresses: ze::Reservation,
}

pub struct Physical {
    pub handle: Handle,
    pub id: u64,
    pub device: &'static Device,
    size: usize,
    users: Mutex<Users>,
    memory: ze::PhysicalMemory,
    _charge: Charge,
}

/// The handle keeps its value while there are either, since a mapping can be asked for it.
struct Users {
    references: u64,
    mappings: u64,
}

pub struct Mapping {
    /// It is dropped before the memory.
    mapped: Mutex<Option<ze::Mapping>>,
    pub physical: Arc<Physical>,
    pub grants: Mutex<Grants>,
}

/// What the sizes and addresses of a device's mappings are multiples of.
pub fn granularity(device: &Device) -> Result<usize> {
    /// That of NVIDIA's GPUs, and the largest page of Intel's.
    const USUAL: usize = 2 << 20;
    let lacking = |error| {
        Error::NOT_SUPPORTED.because(format_args!("the device's driver has no virtual memory ({error})"))
    };
    let page = ze::page_bytes(&device.ze, USUAL).map_err(|error| Error::of_refusal(error, lacking))?;
    Ok(page.max(USUAL))
}

pub fn reserve(size: usize, alignment: usize, hint: u64) -> Result<u64> {
    let (device, page) = (platform::device(0)?, os::page_size());
    require!(
        size != 0 && (size as u64 | hint).is_multiple_of(page),
        "the size must be a positive multiple of {page} bytes, and the address a multiple"
    );
    require!(alignment == 0 || alignment.is_power_of_two(), "the alignment {alignment} is no power of two");
    let alignment = alignment.max(granularity(device)?);
    let page = ze::page_bytes(&device.ze, size)?.max(granularity(device)?);
    let padded = size.checked_add(alignment).and_then(|size| size.checked_next_multiple_of(page));
    let hint = hint.checked_next_multiple_of(alignment.max(page) as u64).unwrap_or(0);
    let addresses = ze::Reservation::new(device.ze.driver, hint, padded.ok_or(Error::OUT_OF_MEMORY)?)?;
    let start = addresses.address().next_multiple_of(alignment as u64);
    let reservation =
        Reservation { range: start..start + size as u64, mapped_bytes: 0, _addresses: addresses };
    RESERVATIONS.lock().insert(start, reservation);
    Ok(start)
}

pub fn free_addresses(address: u64, size: usize) -> Result {
    let mut reservations = RESERVATIONS.lock();
    let reservation = holding(&mut reservations, address, size)?;
    require!(
        reservation.range == (address..address + size as u64),
        "give the address and the size that were reserved, {:#x} and {}",
        reservation.range.start,
        reservation.range.end - reservation.range.start
    );
    require!(reservation.mapped_bytes == 0, "the reservation at {address:#x} has mappings; unmap them first");
    reservations.remove(&address);
    Ok(())
}

/// The reserved range that holds `address`.
pub fn reservation(address: u64) -> Option<Range<u64>> {
    let reservations = RESERVATIONS.lock();
    let (_, last) = reservations.range(..=address).next_back()?;
    last.range.contains(&address).then(|| last.range.clone())
}

fn holding(all: &mut BTreeMap<u64, Reservation>, address: u64, size: usize) -> Result<&mut Reservation> {
    let last = all.range_mut(..=address).next_back().map(|(_, last)| last);
    last.filter(|last| size != 0 && size as u64 <= last.range.end.saturating_sub(address)).ok_or_else(|| {
        Error::INVALID_VALUE
            .because(format_args!("{size} bytes at {address:#x} are not within one reservation"))
    })
}

impl Physical {
    pub fn create(device: &'static Device, size: usize) -> Result<Handle> {
        let granule = granularity(device)?;
        require!(
            size != 0 && size.is_multiple_of(granule),
            "the size of {size} bytes must be a positive multiple of the granularity, {granule}"
        );
        let physical = memory::reclaiming(|| {
            let (charge, memory) = (device.charge(size)?, ze::PhysicalMemory::new(&device.ze, size)?);
            let users = Mutex::new(Users { references: 1, mappings: 0 });
            PHYSICALS.insert_with(|handle| {
                Ok(Self { handle, id: super::unique_id(), device, size, users, memory, _charge: charge })
            })
        })?;
        Ok(physical.handle)
    }

    /// The memory of a handle that the program has not released.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        platform::devices()?;
        PHYSICALS.find(handle).filter(|physical| physical.users.lock().references > 0).ok_or_else(|| {
            Error::INVALID_VALUE.because(format_args!("{:#x} is no live handle of physical memory", handle.0))
        })
    }

    /// Takes a reference to the memory that is mapped at `address`.
    pub fn retain(address: u64) -> Result<Handle> {
        let _unchanging = RESERVATIONS.lock();
        let allocation = memory::find(address).ok_or(Error::INVALID_VALUE)?;
        let physical = &allocation.mapping().ok_or(Error::INVALID_VALUE)?.physical;
        physical.users.lock().references += 1;
        Ok(physical.handle)
    }

    pub fn release(&self) -> Result {
        self.lose_user(|users| &mut users.references)
    }

    fn lose_user(&self, count: fn(&mut Users) -> &mut u64) -> Result {
        let users = &mut *self.users.lock();
        *count(users) = count(users).checked_sub(1).ok_or(Error::INVALID_VALUE)?;
        if users.references + users.mappings == 0 { PHYSICALS.remove(self.handle).map(drop) } else { Ok(()) }
    }

    pub fn map(self: Arc<Self>, address: u64, size: usize) -> Result {
        let granule = granularity(self.device)?;
        require!(
            (address as usize | size).is_multiple_of(granule),
            "the address {address:#x} and the size of {size} bytes must be multiples of the granularity, {granule}"
        );
        require!(size <= self.size, "the physical memory has only {} bytes, not {size}", self.size);
        let mut reservations = RESERVATIONS.lock();
        let reservation = holding(&mut reservations, address, size)?;
        require!(
            memory::overlapping(address..address + size as u64).is_none(),
            "some of the {size} bytes at {address:#x} are mapped already"
        );
        let mapped = Mutex::new(Some(self.memory.map(address, size)?));
        self.users.lock().mappings += 1;
        reservation.mapped_bytes += size as u64;
        let device = self.device;
        let mapping = Mapping { mapped, physical: self, grants: Mutex::default() };
        memory::insert_unowned(device, address, size, Backing::Mapped(mapping));
        Ok(())
    }
}

/// The mappings from the one that holds `address`, for as long as each follows the last, up to `size` bytes on.
pub(super) fn run(address: u64, size: u64) -> impl Iterator<Item = Arc<Allocation>> {
    let at = move |next: u64| {
        memory::find(next).filter(|allocation| next - address < size && allocation.mapping().is_some())
    };
    std::iter::successors(at(address), move |last| at(last.range.end))
}

/// The mappings that make up exactly this range.
fn whole_mappings(address: u64, size: usize) -> Result<Vec<Arc<Allocation>>> {
    let mappings: Vec<_> = run(address, size as u64).collect();
    let ends = mappings.first().zip(mappings.last());
    require!(
        ends.is_some_and(
            |(first, last)| first.range.start == address && last.range.end - address == size as u64
        ),
        "the {size} bytes at {address:#x} must be whole mappings, with no hole between them"
    );
    Ok(mappings)
}

pub fn set_access(address: u64, size: usize, grants: &[(Location, Access)]) -> Result {
    let allocations = whole_mappings(address, size)?;
    allocations.iter().try_for_each(|allocation| Grants::check(allocation.device, grants))?;
    let mappings = allocations.iter().filter_map(|allocation| allocation.mapping());
    mappings.for_each(|mapping| mapping.grants.lock().set(grants));
    Ok(())
}

pub fn unmap(address: u64, size: usize) -> Result {
    let allocations = whole_mappings(address, size)?;
    memory::wait_for_all_work()?;
    let mut reservations = RESERVATIONS.lock();
    let reservation = holding(&mut reservations, address, size)?;
    for allocation in allocations {
        let Some(mapping) = allocation.mapping() else { continue };
        memory::withdraw(&allocation)?;
        // Another thread may still be looking at the allocation when its addresses are mapped again.
        *mapping.mapped.lock() = None;
        reservation.mapped_bytes -= allocation.size() as u64;
        mapping.physical.lose_user(|users| &mut users.mappings)?;
    }
    Ok(())
}
