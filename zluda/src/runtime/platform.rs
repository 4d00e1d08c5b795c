//! Start-up, the choice of devices, and the end of the process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_sys::driver::CUresult;
use parking_lot::{RwLock, RwLockReadGuard};

use super::config::{CONFIG, DeviceChoice};
use super::device::Device;
use crate::error::{Error, Result};
use crate::os;
use crate::ze::{self, Driver, Wanted};

static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();
static EXITING: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);
/// Read-locked around work that the driver's destructors must not overtake.
static EXIT_DELAY: RwLock<()> = RwLock::new(());

pub fn initialize() -> Result {
    if check_alive().is_ok() {
        DEVICES.get_or_init(start).as_ref().map_err(Error::clone)?;
    }
    check_alive()
}

pub fn devices() -> Result<&'static [Device]> {
    check_alive()?;
    DEVICES.get().and_then(|devices| devices.as_deref().ok()).ok_or(Error::NOT_INITIALIZED)
}

pub fn device(ordinal: i32) -> Result<&'static Device> {
    let devices = devices()?;
    usize::try_from(ordinal).ok().and_then(|index| devices.get(index)).ok_or(Error::INVALID_DEVICE)
}

/// Fails once the driver can no longer be called: during exit, and in the child of a fork.
pub fn check_alive() -> Result {
    if is_forked() {
        Err(Error::NOT_INITIALIZED)
    } else if EXITING.load(Ordering::Acquire) {
        Err(Error::DEINITIALIZED)
    } else {
        Ok(())
    }
}

pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Keeps another thread's `exit` from tearing the driver down until the guard is dropped.
pub fn delay_exit() -> Result<RwLockReadGuard<'static, ()>> {
    let guard = EXIT_DELAY.read_recursive();
    check_alive().map(|()| guard)
}

fn start() -> Result<Vec<Device>> {
    let no_device = Error::new(CUresult::CUDA_ERROR_NO_DEVICE);
    let found = discover().map_err(|reason| no_device.clone().because(reason))?;
    if CONFIG.log.devices {
        found.iter().for_each(c_api::report);
    }
    // Handlers run last to first, so this one precedes the destructors of the driver that has just loaded.
    os::at_exit(on_exit);
    os::in_forked_child(on_fork);

    let Some(list) = &CONFIG.visible_devices else {
        return Ok(found
            .into_iter()
            .zip(0..)
            .map(|(device, ordinal)| Device::new(ordinal, device))
            .collect());
    };
    let uuids: Vec<_> = found.iter().map(|device| device.uuid).collect();
    let mut found: Vec<_> = found.into_iter().map(Some).collect();
    let chosen = visible(list, &uuids).into_iter().filter_map(|index| found[index].take());
    let devices: Vec<_> = chosen.zip(0..).map(|(device, ordinal)| Device::new(ordinal, device)).collect();
    if devices.is_empty() {
        let advice = "unset it, or list device numbers from 0";
        return Err(
            no_device.because(format_args!("CUDA_VISIBLE_DEVICES={list:?} hides every device; {advice}"))
        );
    }
    Ok(devices)
}

fn discover() -> std::result::Result<Vec<ze::Device>, String> {
    const GPU_ADVICE: &str = "install Intel's Level Zero GPU driver and loader, and check access to /dev/dri";
    const CPU_ADVICE: &str = "reinstall zluda with its CPU device";
    let gpus = || Driver::open("libze_loader.so.1".as_ref(), Wanted::Gpus);
    let cpu =
        || Driver::open(os::library_folder().unwrap_or_default().join("libze_cpu.so").as_ref(), Wanted::All);

    if let Some(library) = &CONFIG.level_zero {
        return Driver::open(library.as_ref(), Wanted::All)
            .map_err(|why| format!("no device ({why}); correct or unset ZLUDA_LEVEL_ZERO"));
    }
    match CONFIG.device {
        DeviceChoice::Gpu => {
            gpus().map_err(|why| format!("no Intel GPU ({why}); {GPU_ADVICE}, or set ZLUDA_DEVICE=cpu"))
        }
        DeviceChoice::Cpu => cpu().map_err(|why| format!("no CPU device ({why}); {CPU_ADVICE}")),
        DeviceChoice::Automatic => gpus().or_else(|no_gpu| {
            let devices = cpu().map_err(|no_cpu| {
                format!("no Intel GPU ({no_gpu}) and no CPU device ({no_cpu}); {GPU_ADVICE}, or {CPU_ADVICE}")
            })?;
            c_api::report(
                "no Intel GPU found, so kernels run on the CPU; set ZLUDA_DEVICE=cpu to hide this line",
            );
            Ok(devices)
        }),
    }
}

/// The devices that `CUDA_VISIBLE_DEVICES` lists by number or UUID prefix, up to its first bad item.
fn visible(list: &str, uuids: &[[u8; 16]]) -> Vec<usize> {
    let find = |item: &str| {
        let Some(prefix) = item.strip_prefix("GPU-") else {
            return item.parse().ok().filter(|&index| index < uuids.len());
        };
        let prefix = prefix.replace('-', "").to_lowercase();
        let has_prefix =
            |&index: &usize| format!("{:032x}", u128::from_be_bytes(uuids[index])).starts_with(&prefix);
        let mut matches = (0..uuids.len()).filter(has_prefix);
        matches.next().filter(|_| matches.next().is_none())
    };
    let mut chosen = Vec::new();
    for index in list.split(',').map_while(|item| find(item.trim())) {
        if chosen.contains(&index) {
            break;
        }
        chosen.push(index);
    }
    chosen
}

extern "C" fn on_exit() {
    super::timeline::write_all();
    EXITING.store(true, Ordering::Release);
    // A child has none of the threads that may have held the lock at the fork.
    if !is_forked() && !super::exit::is_from_compiler() {
        drop(EXIT_DELAY.write());
    }
}

extern "C" fn on_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn visible_devices_are_listed_in_order_up_to_the_first_bad_item() {
        let uuids = [[0xab; 16], [0xac; 16], [0x01; 16]];
        assert_eq!(visible("2, 0", &uuids), [2, 0]);
        assert_eq!(visible("0,2,-1,1", &uuids), [0, 2]);
        assert_eq!(visible("GPU-ACACACAC-ac,GPU-0", &uuids), [1, 2]);
        assert_eq!(visible("1,GPU-a,0", &uuids), [1]);
        assert_eq!(visible("", &uuids), [0; 0]);
        assert_eq!(visible("3,0", &uuids), [0; 0]);
    }
}
