//! The descriptions of place and access that pools, virtual and managed memory share.

use cuda_sys::driver::*;

use super::convert::{self, FromC};
use crate::error::{Error, Result, require};
use crate::runtime::location::{Access, Location};

impl FromC<CUmemLocation> for Location {
    unsafe fn from_c(place: CUmemLocation) -> Result<Self> {
        Self::new(place)
    }
}

impl FromC<CUdevice> for Location {
    unsafe fn from_c(ordinal: CUdevice) -> Result<Self> {
        Self::of_ordinal(ordinal)
    }
}

/// # Safety
/// `place` must be null or readable.
pub unsafe fn location(place: *const CUmemLocation) -> Result<Location> {
    // SAFETY: the caller vouches for it.
    Location::new(*unsafe { <&CUmemLocation>::from_c(place) }?)
}

/// Where memory is to be allocated, which cannot depend on the calling thread.
pub fn placement(place: CUmemLocation) -> Result<Location> {
    require!(
        place.type_ != CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT,
        "memory cannot be placed on the current NUMA node; name the node"
    );
    Location::new(place)
}

/// # Safety
/// Unless it is null, `list` must point to `count` items.
pub unsafe fn grants(list: *const CUmemAccessDesc, count: usize) -> Result<Vec<(Location, Access)>> {
    // SAFETY: the caller vouches for the items.
    let list = unsafe { convert::slice(list, count) }?;
    list.iter().map(|one| Ok((Location::new(one.location)?, Access::new(one.flags)?))).collect()
}

pub fn check_unshared(handles: CUmemAllocationHandleType) -> Result {
    if handles == CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE {
        return Ok(());
    }
    Err(Error::NOT_SUPPORTED.because("processes cannot share memory; ask for CU_MEM_HANDLE_TYPE_NONE"))
}
