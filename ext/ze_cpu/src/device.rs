//! The processor as a device: its limits, its identity and its clock.

use std::arch::x86_64::__cpuid_count;
use std::env;
use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::time::Instant;

use crate::error::{Error, Result, error};
use crate::opencl::{DeviceFacts, Runtime};
use crate::process::threads;

static DEVICE: OnceLock<Result<Device>> = OnceLock::new();

/// The longest pattern of a fill.
pub const FILL_PATTERN_BYTES: usize = 128;

/// The most devices that the processor can appear as.
pub const MAX_UNITS: usize = 8;

pub struct Device {
    /// How many devices it appears as. They share its cores, and each has an equal part of its memory.
    pub units: usize,
    pub runtime: Runtime,
    pub facts: DeviceFacts,
    pub limits: Limits,
    /// Differs between devices that cannot share native binaries.
    pub identity: [u8; 16],
    started: Instant,
    failure: OnceLock<Error>,
}

pub struct Limits {
    /// Work-items in a group.
    pub group: u32,
    pub local_bytes: usize,
    pub argument_bytes: usize,
    /// The largest allocation without relaxed limits.
    pub allocation_bytes: usize,
    /// Whether the device has no fp64, and memory of its own that the host cannot touch.
    pub like_gpu: bool,
}

impl Limits {
    /// The tightest of each limit among Intel's GPUs.
    const GPU: Self = Self {
        group: 512,
        local_bytes: 64 << 10,
        argument_bytes: 2048,
        allocation_bytes: 4095 << 20,
        like_gpu: true,
    };

    fn of_processor(facts: &DeviceFacts) -> Self {
        let &DeviceFacts { local_bytes, argument_bytes, allocation_bytes, .. } = facts;
        Self { group: 1024, local_bytes, argument_bytes, allocation_bytes, like_gpu: false }
    }
}

impl Device {
    /// Starts the device on the first call. A failure is final.
    pub fn start() -> Result<&'static Self> {
        DEVICE.get_or_init(Self::new).as_ref().map_err(Error::clone)
    }

    pub fn get() -> Result<&'static Self> {
        let started =
            DEVICE.get().ok_or_else(|| error!(ZE_RESULT_ERROR_UNINITIALIZED, "call zeInit first"))?;
        started.as_ref().map_err(Error::clone)
    }

    fn new() -> Result<Self> {
        let like_gpu = match env::var_os("ZE_CPU_EMULATE").filter(|value| !value.is_empty()) {
            None => false,
            Some(value) if value == "gpu" => true,
            Some(value) => {
                return Err(error!(
                    ZE_RESULT_ERROR_UNINITIALIZED,
                    "ZE_CPU_EMULATE is {value:?}; set it to `gpu` or unset it"
                ));
            }
        };
        let units = env::var("ZE_CPU_DEVICES").ok().filter(|value| !value.is_empty()).unwrap_or("1".into());
        let units = units.parse().ok().filter(|count| (1..=MAX_UNITS).contains(count)).ok_or_else(|| {
            error!(
                ZE_RESULT_ERROR_UNINITIALIZED,
                "ZE_CPU_DEVICES is {units:?}; set it to a number from 1 to {MAX_UNITS}"
            )
        })?;
        // This thread is about to get the runtime's thread-locals, which ours must not outlast.
        threads::spare_stack();
        let most_threads = most_threads()?;
        let runtime = Runtime::start(most_threads)?;
        let mut facts = runtime.facts()?;
        facts.cores = most_threads.map_or(facts.cores, |threads| facts.cores.min(threads.get()));
        let limits = if like_gpu { Limits::GPU } else { Limits::of_processor(&facts) };
        let identity = identity(&facts, like_gpu);
        Ok(Self {
            units,
            runtime,
            facts,
            limits,
            identity,
            started: Instant::now(),
            failure: OnceLock::new(),
        })
    }

    /// Whether one unit can use the memory of another. Most of Intel's GPUs cannot.
    pub fn links(&self, unit: usize, peer: usize) -> bool {
        unit == peer || !self.limits.like_gpu
    }

    /// Nanoseconds since the device started.
    pub fn timestamp(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    /// Records that a command failed after it was accepted. No later command runs.
    pub fn lose(&self, cause: &Error) {
        self.failure.get_or_init(|| error!(ZE_RESULT_ERROR_DEVICE_LOST, "{}", cause.reason));
    }

    pub fn status(&self) -> Result {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

fn most_threads() -> Result<Option<NonZeroU32>> {
    let Some(value) = env::var_os("ZLUDA_CPU_THREADS").filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    value.to_str().and_then(|number| number.trim().parse().ok()).map(Some).ok_or_else(|| {
        error!(
            ZE_RESULT_ERROR_UNINITIALIZED,
            "ZLUDA_CPU_THREADS is {value:?}; set it to a number from 1, or unset it"
        )
    })
}

fn identity(facts: &DeviceFacts, like_gpu: bool) -> [u8; 16] {
    // Virtual machines give different processors one name, so the model and the features count too.
    let (basic, extended) = (__cpuid_count(1, 0), __cpuid_count(7, 0));
    let processor = [basic.eax, basic.ecx, basic.edx, extended.ebx, extended.ecx, extended.edx];
    let version = env!("CARGO_PKG_VERSION");
    let description = format!("{version} {} {} {processor:?} {like_gpu}", facts.runtime_version, facts.name);
    let mut identity = [0; 16];
    blake3::Hasher::new().update(description.as_bytes()).finalize_xof().fill(&mut identity);
    identity
}
