//! `--query-gpu`.

use std::time::SystemTime;

use nvml::inventory::Inventory;

use crate::Entry;
use crate::pages::mebibytes;

type Read = fn(&Inventory, Entry) -> Option<String>;

/// Each field's names, of which the header shows the first; its unit; and its value, if the device has one.
const KNOWN: &[(&[&str], &str, Read)] = &[
    (&["timestamp"], "", |_, _| timestamp()),
    (&["driver_version"], "", |all, _| Some(all.driver_version())),
    (&["count"], "", |all, _| Some(all.devices.len().to_string())),
    (&["index"], "", |_, (index, _)| Some(index.to_string())),
    (&["name", "gpu_name"], "", |_, (_, device)| Some(device.name.replace(',', ""))),
    (&["uuid", "gpu_uuid"], "", |_, (_, device)| Some(device.uuid.clone())),
    (&["pci.bus_id", "gpu_bus_id"], "", |_, (_, device)| Some(device.bus_id(8))),
    (&["pci.domain"], "", |_, (_, device)| Some(format!("0x{:04X}", device.pci[0]))),
    (&["pci.bus"], "", |_, (_, device)| Some(format!("0x{:02X}", device.pci[1]))),
    (&["pci.device"], "", |_, (_, device)| Some(format!("0x{:02X}", device.pci[2]))),
    (&["compute_cap"], "", |_, (_, device)| Some(device.capability.map(|part| part.to_string()).join("."))),
    (&["compute_mode"], "", |_, _| Some("Default".into())),
    (&["memory.total"], "MiB", |_, (_, device)| Some(mebibytes(device).to_string())),
    // libcuda counts only the memory of its own process, and this one has none.
    (&["memory.free"], "MiB", |_, (_, device)| Some(mebibytes(device).to_string())),
    (&["memory.used"], "MiB", |_, _| Some("0".into())),
    (&["memory.reserved"], "MiB", |_, _| Some("0".into())),
    (&["clocks.max.sm"], "MHz", |_, (_, device)| unless_zero(device.clock_mhz)),
    (&["clocks.max.graphics", "clocks.max.gr"], "MHz", |_, (_, device)| unless_zero(device.clock_mhz)),
    (&["clocks.max.memory", "clocks.max.mem"], "MHz", |_, (_, device)| unless_zero(device.memory_clock_mhz)),
];

/// NVIDIA's other fields, by their names up to the first dot, with their units. Their value is `[N/A]`.
const ABSENT: [(&str, &str); 5] = [
    ("%", "utilization fan"),
    ("W", "power enforced"),
    ("MHz", "clocks"),
    (
        "",
        "serial gpu_serial vbios_version display_mode display_active persistence_mode pstate temperature pci pcie",
    ),
    (
        "",
        "accounting driver_model inforom gom ecc retired_pages encoder mig clocks_throttle_reasons clocks_event_reasons",
    ),
];

#[derive(Clone)]
pub struct Field {
    name: String,
    unit: &'static str,
    read: Read,
}

impl Field {
    pub fn named(name: &str) -> Result<Self, &'static str> {
        let name = name.trim();
        if let Some(&(names, unit, read)) = KNOWN.iter().find(|(names, ..)| names.contains(&name)) {
            return Ok(Self { name: names[0].into(), unit, read });
        }
        let family = name.split_once('.').map_or(name, |(family, _)| family);
        let absent = ABSENT.iter().find(|(_, families)| families.split(' ').any(|other| other == family));
        let (unit, _) = absent.ok_or("it is not a field; --help lists them")?;
        Ok(Self { name: name.into(), unit, read: |_, _| None })
    }
}

pub fn help() -> String {
    let names: Vec<_> = KNOWN.iter().map(|(names, ..)| names[0]).collect();
    format!(
        "Print these fields of each device: {}. Sensors and NVIDIA's settings give [N/A]",
        names.join(", ")
    )
}

pub fn header(fields: &[Field]) -> String {
    let title = |Field { name, unit, .. }: &Field| match *unit {
        "" => name.clone(),
        _ => format!("{name} [{unit}]"),
    };
    fields.iter().map(title).collect::<Vec<_>>().join(", ")
}

pub fn row(fields: &[Field], units: bool, inventory: &Inventory, entry: Entry) -> String {
    let cell = |field: &Field| match (field.read)(inventory, entry) {
        Some(value) if units && !field.unit.is_empty() => format!("{value} {}", field.unit),
        Some(value) => value,
        None => "[N/A]".into(),
    };
    fields.iter().map(cell).collect::<Vec<_>>().join(", ")
}

fn unless_zero(figure: u32) -> Option<String> {
    (figure != 0).then(|| figure.to_string())
}

fn timestamp() -> Option<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
    let mut local = std::mem::MaybeUninit::uninit();
    // SAFETY: the call fills `local` and returns it, or returns null.
    let local = unsafe { libc::localtime_r(&(now.as_secs() as libc::time_t), local.as_mut_ptr()).as_ref() }?;
    let day = format!("{}/{:02}/{:02}", local.tm_year + 1900, local.tm_mon + 1, local.tm_mday);
    Some(format!(
        "{day} {:02}:{:02}:{:02}.{:03}",
        local.tm_hour,
        local.tm_min,
        local.tm_sec,
        now.subsec_millis()
    ))
}
