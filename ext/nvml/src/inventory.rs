//! The driver and its devices, as libcuda describes them.

use std::ffi::{CStr, c_int};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use cuda_sys::driver::{CUdevice, CUdevice_attribute, CUresult, CUuuid, Library};
use serde::{Deserialize, Serialize};

/// Makes `nvidia-smi` write its inventory to stdout, for [`Inventory::from_child`].
pub const ENCODE_FLAG: &str = "zluda-inventory";

/// NVIDIA's first driver branch for each version of CUDA. Installers choose their packages by it.
#[rustfmt::skip]
const BRANCHES: [(i32, u32); 21] = [
    (11000, 450), (11010, 455), (11020, 460), (11030, 465), (11040, 470), (11050, 495), (11060, 510),
    (11070, 515), (11080, 520), (12000, 525), (12010, 530), (12020, 535), (12030, 545), (12040, 550),
    (12050, 555), (12060, 560), (12080, 570), (12090, 575), (13000, 580), (13010, 590), (13020, 595),
];

#[derive(Serialize, Deserialize)]
pub struct Inventory {
    /// Such as 12040.
    pub cuda_version: i32,
    pub devices: Vec<Device>,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// With `GPU-` in front.
    pub uuid: String,
    /// The domain, the bus and the device on it.
    pub pci: [u32; 3],
    pub capability: [i32; 2],
    pub memory_bytes: u64,
    /// These three are zero if the device's driver does not say.
    pub clock_mhz: u32,
    pub memory_clock_mhz: u32,
    pub memory_bus_bits: u32,
}

impl Inventory {
    /// Starts CUDA in this process. `libraries` is the folder of our libraries.
    pub fn take(libraries: &Path) -> Result<Self> {
        let (cuda, mut cuda_version, mut count) = (open_driver(libraries)?, 0, 0);
        // SAFETY: each call writes only to the variable that it is given.
        unsafe {
            check(cuda.cuInit(0))?;
            check(cuda.cuDriverGetVersion(&mut cuda_version))?;
            check(cuda.cuDeviceGetCount(&mut count))?;
        }
        let devices = (0..count).map(|device| Device::describe(&cuda, device)).collect::<Result<_>>()?;
        Ok(Self { cuda_version, devices })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        postcard::to_allocvec(self).ok().context("cannot encode the inventory")
    }

    pub(crate) fn from_child(libraries: &Path) -> Result<Self> {
        let program = libraries.join("bin/nvidia-smi");
        let mut command = Command::new(&program);
        command
            .arg(format!("--{ENCODE_FLAG}"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let (mut answer, mut complaint) = (Vec::new(), Vec::new());
        // It writes far less than a pipe holds, so reading in turn cannot block it.
        child.stdout.take().map(|mut pipe| std::io::copy(&mut pipe, &mut answer)).transpose()?;
        child.stderr.take().map(|mut pipe| std::io::copy(&mut pipe, &mut complaint)).transpose()?;
        // The program may reap children itself, so the answer counts and not the status.
        let _ = child.wait();
        if let Ok(inventory) = postcard::from_bytes(&answer) {
            return Ok(inventory);
        }
        let complaint = String::from_utf8_lossy(&complaint);
        bail!("{}", complaint.lines().next().unwrap_or("nvidia-smi failed").trim_start_matches("zluda: "))
    }

    /// A release of NVIDIA's driver that has the CUDA version which we report.
    pub fn driver_version(&self) -> String {
        let (_, branch) =
            BRANCHES.iter().rfind(|(cuda, _)| *cuda <= self.cuda_version).unwrap_or(&BRANCHES[0]);
        format!("{branch}.99.01")
    }

    pub fn library_version(&self) -> String {
        format!("{}.{}", self.cuda_version / 1000, self.driver_version())
    }
}

impl Device {
    fn describe(cuda: &Library, device: CUdevice) -> Result<Self> {
        use CUdevice_attribute as A;
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the call writes only to `value`.
            check(unsafe { cuda.cuDeviceGetAttribute(&mut value, which, device) }).map(|()| value as u32)
        };
        let (mut name, mut memory_bytes) = ([0u8; 256], 0);
        // SAFETY: each call writes only to the variable that it is given.
        unsafe {
            check(cuda.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            check(cuda.cuDeviceTotalMem_v2(&mut memory_bytes, device))?;
        }
        Ok(Self {
            name: CStr::from_bytes_until_nul(&name)?.to_string_lossy().trim().into(),
            uuid: uuid(cuda, device)?,
            pci: [
                attribute(A::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                attribute(A::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                attribute(A::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            ],
            capability: [
                attribute(A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as i32,
                attribute(A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as i32,
            ],
            memory_bytes: memory_bytes as u64,
            clock_mhz: attribute(A::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
            memory_clock_mhz: attribute(A::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000,
            memory_bus_bits: attribute(A::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
        })
    }

    /// `digits` is the width of the domain, which is 8 except in old interfaces.
    pub fn bus_id(&self, digits: usize) -> String {
        let [domain, bus, device] = self.pci;
        format!("{domain:0digits$X}:{bus:02X}:{device:02X}.0")
    }

    /// Whether `text`, in the form `[domain:]bus:device[.0]`, is its place.
    pub fn has_bus_id(&self, text: &str) -> bool {
        let numbers =
            text.strip_suffix(".0").unwrap_or(text).split(':').map(|part| u32::from_str_radix(part, 16));
        numbers.collect::<Result<Vec<_>, _>>().is_ok_and(|numbers| match numbers[..] {
            [bus, device] => self.pci == [0, bus, device],
            _ => numbers == self.pci,
        })
    }
}

pub(crate) fn open_driver(libraries: &Path) -> Result<Library> {
    // SAFETY: it is our own libcuda.
    Ok(unsafe { Library::open(libraries.join("libcuda.so.1")) }?)
}

pub(crate) fn uuid(cuda: &Library, device: CUdevice) -> Result<String> {
    let mut uuid = CUuuid::default();
    // SAFETY: the call writes only to `uuid`.
    check(unsafe { cuda.cuDeviceGetUuid_v2(&mut uuid, device) })?;
    let hex = |bytes: &[i8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    Ok(format!("GPU-{}", [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&uuid.bytes[part])).join("-")))
}

pub(crate) fn check(status: CUresult) -> Result<()> {
    let name = status.name().unwrap_or(c"an unknown error");
    ensure!(status == CUresult::CUDA_SUCCESS, "the driver gave {}", name.to_string_lossy());
    Ok(())
}
