//! The forms other than CSV. Scripts search them for NVIDIA's labels, such as `CUDA Version: `.

use nvml::inventory::{Device, Inventory};

use crate::Entry;

pub fn mebibytes(device: &Device) -> u64 {
    device.memory_bytes >> 20
}

fn cuda_version(inventory: &Inventory) -> String {
    format!("{}.{}", inventory.cuda_version / 1000, inventory.cuda_version % 1000 / 10)
}

pub fn list(devices: &[Entry]) -> String {
    devices
        .iter()
        .map(|(index, Device { name, uuid, .. })| format!("GPU {index}: {name} (UUID: {uuid})\n"))
        .collect()
}

pub fn versions(inventory: &Inventory) -> String {
    let (driver, library, cuda) =
        (inventory.driver_version(), inventory.library_version(), cuda_version(inventory));
    format!(
        "NVIDIA-SMI version  : {driver}\nNVML version        : {library}\n\
         DRIVER version      : {driver}\nCUDA Version        : {cuda}\n"
    )
}

pub fn summary(inventory: &Inventory, devices: &[Entry]) -> String {
    let (driver, cuda) = (inventory.driver_version(), cuda_version(inventory));
    let line = |text: String| format!("| {text:<96} |\n");
    let row = |index: &str, name: &str, bus: &str, memory: &str| {
        line(format!("{index:>3}  {name:<48.48} | {bus:<16} | {memory:>21}"))
    };
    let device = |(index, device): &Entry| {
        row(&index.to_string(), &device.name, &device.bus_id(8), &format!("0MiB / {}MiB", mebibytes(device)))
    };
    let parts = [
        line(format!("NVIDIA-SMI {driver} (zluda)      Driver Version: {driver}      CUDA Version: {cuda}")),
        row("GPU", "Name", "Bus-Id", "Memory-Usage"),
        devices.iter().map(device).collect(),
    ];
    let rule = format!("+{:-<98}+\n", "");
    format!("{rule}{}{rule}", parts.join(&rule))
}

pub fn log(inventory: &Inventory, devices: &[Entry]) -> String {
    let line = |label: &str, value: &str| format!("{label:<42}: {value}\n");
    let device = |(_, device): &Entry| {
        let memory = format!("{} MiB", mebibytes(device));
        [
            format!("GPU {}\n", device.bus_id(8)),
            line("    Product Name", &device.name),
            line("    GPU UUID", &device.uuid),
            "    FB Memory Usage\n".into(),
            line("        Total", &memory),
            line("        Used", "0 MiB"),
            line("        Free", &memory),
        ]
        .concat()
    };
    [
        line("Driver Version", &inventory.driver_version()),
        line("CUDA Version", &cuda_version(inventory)),
        line("Attached GPUs", &inventory.devices.len().to_string()),
        devices.iter().map(device).collect(),
    ]
    .concat()
}

pub fn xml(inventory: &Inventory, devices: &[Entry]) -> String {
    let device = |(_, device): &Entry| {
        let (bus, uuid, memory) = (device.bus_id(8), &device.uuid, mebibytes(device));
        let name = device.name.replace('&', "&amp;").replace('<', "&lt;");
        format!(
            "\t<gpu id=\"{bus}\">
\t\t<product_name>{name}</product_name>
\t\t<uuid>{uuid}</uuid>
\t\t<fb_memory_usage>
\t\t\t<total>{memory} MiB</total>
\t\t\t<used>0 MiB</used>
\t\t\t<free>{memory} MiB</free>
\t\t</fb_memory_usage>
\t</gpu>
"
        )
    };
    format!(
        "<?xml version=\"1.0\" ?>
<nvidia_smi_log>
\t<driver_version>{}</driver_version>
\t<cuda_version>{}</cuda_version>
\t<attached_gpus>{}</attached_gpus>
{}</nvidia_smi_log>
",
        inventory.driver_version(),
        cuda_version(inventory),
        inventory.devices.len(),
        devices.iter().map(device).collect::<String>(),
    )
}
