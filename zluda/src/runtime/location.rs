//! The processors that memory can be near to, and which of them may use it.

use cuda_sys::driver::{
    CU_DEVICE_CPU, CUdevice, CUmemAccess_flags, CUmemLocation, CUmemLocationType as Type,
};

use super::device::Device;
use super::platform;
use crate::error::{Error, Result, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Device(CUdevice),
    Host,
    /// The host, named as a NUMA node. We report no NUMA, which leaves the node 0.
    HostNode,
}

impl Location {
    pub fn new(CUmemLocation { type_, id }: CUmemLocation) -> Result<Self> {
        platform::devices()?;
        match type_ {
            Type::CU_MEM_LOCATION_TYPE_DEVICE => platform::device(id).map(|_| Self::Device(id)),
            Type::CU_MEM_LOCATION_TYPE_HOST => Ok(Self::Host),
            Type::CU_MEM_LOCATION_TYPE_HOST_NUMA => {
                require!(id == 0, "the host has only the NUMA node 0, not {id}");
                Ok(Self::HostNode)
            }
            Type::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(Self::HostNode),
            _ => Err(Error::INVALID_VALUE.because(format_args!("{} is no type of location", type_.0))),
        }
    }

    /// From a device's ordinal, or `CU_DEVICE_CPU`.
    pub fn of_ordinal(ordinal: CUdevice) -> Result<Self> {
        if ordinal == CU_DEVICE_CPU {
            Ok(Self::Host)
        } else {
            platform::device(ordinal).map(|_| Self::Device(ordinal))
        }
    }

    pub fn ordinal(self) -> CUdevice {
        if let Self::Device(ordinal) = self { ordinal } else { CU_DEVICE_CPU }
    }

    pub fn to_c(self) -> CUmemLocation {
        let (type_, id) = match self {
            Self::Device(ordinal) => (Type::CU_MEM_LOCATION_TYPE_DEVICE, ordinal),
            Self::Host => (Type::CU_MEM_LOCATION_TYPE_HOST, 0),
            Self::HostNode => (Type::CU_MEM_LOCATION_TYPE_HOST_NUMA, 0),
        };
        CUmemLocation { type_, id }
    }

    pub fn device(self) -> Option<&'static Device> {
        platform::device(self.ordinal()).ok()
    }
}

/// Each allows all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None = 0,
    Read = 1,
    ReadWrite = 3,
}

impl Access {
    pub fn new(flags: CUmemAccess_flags) -> Result<Self> {
        let known = [Self::None, Self::Read, Self::ReadWrite].into_iter().find(|&one| one as u32 == flags.0);
        known.ok_or_else(|| Error::INVALID_VALUE.because(format_args!("{} is no kind of access", flags.0)))
    }
}

/// The access that each processor has been given to a pool or a mapping.
#[derive(Default)]
pub struct Grants(Vec<(CUdevice, Access)>);

impl Grants {
    /// Checks that the memory of `owner` can be opened to each location.
    pub fn check(owner: &Device, grants: &[(Location, Access)]) -> Result {
        for &(location, _) in grants.iter().filter(|(_, access)| *access != Access::None) {
            let Some(device) = location.device() else {
                return Err(Error::INVALID_VALUE.because("the host cannot be given access to device memory"));
            };
            if !device.can_reach(owner)? {
                return Err(Error::INVALID_DEVICE.because(format_args!(
                    "device {} cannot reach the memory of device {}; ask cuDeviceCanAccessPeer first",
                    device.ordinal, owner.ordinal
                )));
            }
        }
        Ok(())
    }

    pub fn set(&mut self, grants: &[(Location, Access)]) {
        for &(location, access) in grants {
            self.0.retain(|&(ordinal, _)| ordinal != location.ordinal());
            self.0.push((location.ordinal(), access));
        }
    }

    pub fn of(&self, location: Location) -> Access {
        let found = self.0.iter().find(|&&(ordinal, _)| ordinal == location.ordinal());
        found.map_or(Access::None, |&(_, access)| access)
    }
}
