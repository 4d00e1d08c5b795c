//! Why an Intel GPU does not work: the kernel's driver, the device file, or Level Zero's libraries.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub const NONE: &str = "this machine has no Intel GPU";

/// Each library, and its package in Debian and Ubuntu, in Fedora, and in Arch.
const LIBRARIES: [(&str, [&str; 3]); 2] = [
    ("libze_loader.so.1", ["libze1", "oneapi-level-zero", "level-zero-loader"]),
    ("libze_intel_gpu.so.1", ["libze-intel-gpu1", "intel-level-zero", "intel-compute-runtime"]),
];

/// A finding and its remedy.
type Obstacle = (String, String);

/// What keeps the GPUs under `root` from working, or `None` if there is no such hardware.
pub fn obstacles(root: &Path) -> Option<Vec<Obstacle>> {
    let gpus: Vec<_> =
        children(&root.join("sys/bus/pci/devices")).filter(|device| is_intel_gpu(device)).collect();
    // Under WSL the GPU is on no PCI bus.
    if gpus.is_empty() && !root.join("dev/dxg").exists() {
        return None;
    }
    let mut found: Vec<_> = gpus.iter().filter_map(|gpu| access(root, gpu)).collect();
    for (library, [debian, fedora, arch]) in LIBRARIES {
        // SAFETY: these are the libraries that libcuda would load.
        if unsafe { libloading::Library::new(library) }.map(std::mem::forget).is_err() {
            let remedy = format!("install {debian} (Debian, Ubuntu), {fedora} (Fedora) or {arch} (Arch)");
            found.push((format!("{library} cannot be loaded"), remedy));
        }
    }
    if found.is_empty() {
        let remedy = "install a release of Intel's compute runtime that knows this GPU; 23.43 is the oldest that works";
        found
            .push(("Intel's driver is installed, and does not run kernels on the GPU".into(), remedy.into()));
    }
    Some(found)
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_intel_gpu(device: &Path) -> bool {
    let starts =
        |file, text| fs::read_to_string(device.join(file)).is_ok_and(|found| found.starts_with(text));
    starts("vendor", "0x8086") && starts("class", "0x03")
}

fn access(root: &Path, gpu: &Path) -> Option<Obstacle> {
    let address = gpu.file_name()?.display();
    let nodes = children(&gpu.join("drm")).filter_map(|node| node.file_name()?.to_str().map(String::from));
    let Some(node) = nodes.into_iter().find(|node| node.starts_with("renderD")) else {
        let remedy =
            "load the kernel module i915 or xe; a new GPU may need a newer kernel and linux-firmware";
        return Some((format!("no kernel driver serves the Intel GPU at {address}"), remedy.into()));
    };
    let file = root.join("dev/dri").join(node);
    let error = File::options().read(true).write(true).open(&file).err()?;
    Some((format!("cannot open {}: {error}", file.display()), remedy_for(root, &file, &error)))
}

fn remedy_for(root: &Path, file: &Path, error: &io::Error) -> String {
    match file.metadata() {
        Ok(metadata) if error.kind() == ErrorKind::PermissionDenied => {
            let (groups, number) = (fs::read_to_string(root.join("etc/group")), metadata.gid().to_string());
            let groups = groups.unwrap_or_default();
            let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&number));
            let group = line.and_then(|line| line.split(':').next()).unwrap_or(&number);
            format!("join its group with `sudo usermod -aG {group} $USER`, and log in again")
        }
        _ => "in a container, pass the GPU in with `--device /dev/dri`".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_from_no_hardware_to_an_open_device_has_its_advice() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let write = |file: &str, text: &str| {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), text).unwrap();
        };
        let gpu = root.join("sys/bus/pci/devices/0000:03:00.0");
        write("sys/bus/pci/devices/0000:03:00.0/vendor", "0x8086\n");
        write("sys/bus/pci/devices/0000:03:00.0/class", "0x020000\n");
        assert!(obstacles(root).is_none());

        write("sys/bus/pci/devices/0000:03:00.0/class", "0x030000\n");
        assert_eq!(obstacles(root).unwrap()[0].0, "no kernel driver serves the Intel GPU at 0000:03:00.0");
        write("sys/bus/pci/devices/0000:03:00.0/drm/renderD129/dev", "226:129\n");
        assert!(access(root, &gpu).unwrap().1.contains("--device /dev/dri"));
        write("dev/dri/renderD129", "");
        assert_eq!(access(root, &gpu), None);

        let node = root.join("dev/dri/renderD129");
        write("etc/group", &format!("other:x:77777:\nrender:x:{}:\n", node.metadata().unwrap().gid()));
        assert!(
            remedy_for(root, &node, &ErrorKind::PermissionDenied.into()).contains("usermod -aG render $USER")
        );
    }
}
