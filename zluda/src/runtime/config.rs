//! The environment variables, read once. `docs/configuration.md` describes them.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use zluda_cache::Cache;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    Automatic,
    Gpu,
    Cpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specialise {
    Off,
    WhenHot,
    /// At the first launch, which waits for it.
    Eager,
}

/// What to print lines about.
#[derive(Clone, Copy, Debug, Default)]
pub struct Log {
    pub compiles: bool,
    pub devices: bool,
}

#[derive(Debug)]
pub struct Config {
    pub device: DeviceChoice,
    pub level_zero: Option<PathBuf>,
    pub visible_devices: Option<String>,
    /// Ten times the major version, plus the minor.
    pub capability: u32,
    pub driver_version: u32,
    pub launch_blocking: bool,
    pub check: bool,
    pub specialise: Specialise,
    pub log: Log,
    pub dump: Option<PathBuf>,
    pub cache: Option<Cache>,
}

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| Config {
    device: parse("ZLUDA_DEVICE", "gpu or cpu", DeviceChoice::Automatic, |text| match text {
        "gpu" => Some(DeviceChoice::Gpu),
        "cpu" => Some(DeviceChoice::Cpu),
        _ => None,
    }),
    level_zero: path("ZLUDA_LEVEL_ZERO"),
    visible_devices: env::var_os("CUDA_VISIBLE_DEVICES").map(|list| list.to_string_lossy().into_owned()),
    capability: parse("ZLUDA_COMPUTE_CAPABILITY", "a version such as 8.6", 86, |text| {
        let (major, minor) = text.split_once('.')?;
        let (major, minor) = (major.parse::<u8>().ok()?, minor.parse::<u8>().ok()?);
        (major > 0 && minor < 10).then(|| u32::from(major) * 10 + u32::from(minor))
    }),
    driver_version: parse("ZLUDA_DRIVER_VERSION", "a number such as 12040", 13050, |text| {
        text.parse().ok().filter(|version| (1000..1_000_000).contains(version))
    }),
    launch_blocking: switch("CUDA_LAUNCH_BLOCKING"),
    check: switch("ZLUDA_CHECK"),
    specialise: parse("ZLUDA_SPECIALISE", "0, 1 or eager", Specialise::WhenHot, |text| match text {
        "0" => Some(Specialise::Off),
        "1" => Some(Specialise::WhenHot),
        "eager" => Some(Specialise::Eager),
        _ => None,
    }),
    log: parse("ZLUDA_LOG", "compile, device, or both with a comma", Log::default(), |text| {
        text.split(',').try_fold(Log::default(), |log, topic| match topic.trim() {
            "compile" => Some(Log { compiles: true, ..log }),
            "device" => Some(Log { devices: true, ..log }),
            _ => None,
        })
    }),
    dump: path("ZLUDA_DUMP").and_then(|folder| std::path::absolute(folder).ok()),
    cache: Cache::of_user(|complaint| c_api::report(complaint)),
});

fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn switch(name: &str) -> bool {
    parse(name, "0 or 1", false, |text| text.parse().ok().map(|n: u32| n != 0))
}

fn parse<T>(name: &str, expected: &str, default: T, parse: impl FnOnce(&str) -> Option<T>) -> T {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return default };
    value.to_str().and_then(parse).unwrap_or_else(|| {
        c_api::report(format_args!("ignoring {name}={value:?}; set it to {expected}"));
        default
    })
}
