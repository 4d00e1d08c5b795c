//! Makes one Level Zero call fail, and counts the objects that are alive.

use std::collections::BTreeMap;
use std::sync::Mutex;

use level_zero_sys::ze_result_t;

use crate::interposer::Call;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Of one call.
    OutOfMemory,
    /// Of one call and all that follow.
    DeviceLost,
    /// Of one module, from SPIR-V or from the cache.
    FailedBuild,
    /// One module does not list its kernel, or does not give it.
    MissingKernel,
}

/// What makes a kind of object, and what frees it.
const PAIRS: [(&str, &str); 9] = [
    ("zeCommandListCreateImmediate", "zeCommandListDestroy"),
    ("zeEventPoolCreate", "zeEventPoolDestroy"),
    ("zeEventCreate", "zeEventDestroy"),
    ("zeMemAlloc", "zeMemFree"),
    ("zeModuleCreate", "zeModuleDestroy"),
    ("zeKernelCreate", "zeKernelDestroy"),
    ("zeVirtualMemReserve", "zeVirtualMemFree"),
    ("zePhysicalMemCreate", "zePhysicalMemDestroy"),
    ("zeVirtualMemMap", "zeVirtualMemUnmap"),
];

struct State {
    /// With the number of calls to let pass first.
    plan: Option<(Fault, usize)>,
    struck: Option<&'static str>,
    events_in_a_row: usize,
    alive: BTreeMap<&'static str, i64>,
}

static STATE: Mutex<State> =
    Mutex::new(State { plan: None, struck: None, events_in_a_row: 0, alive: BTreeMap::new() });

/// Runs `work` with the fault at the call of this number. Also returns that call's name, if it came.
pub fn with_fault<T>(fault: Fault, number: usize, work: impl FnOnce() -> T) -> (T, Option<&'static str>) {
    STATE.lock().unwrap().plan = Some((fault, number));
    let outcome = work();
    let mut state = STATE.lock().unwrap();
    state.plan = None;
    (outcome, state.struck.take())
}

pub fn alive() -> BTreeMap<&'static str, i64> {
    let mut alive = STATE.lock().unwrap().alive.clone();
    alive.retain(|_, count| *count != 0);
    alive
}

pub fn handle(call: &Call) -> ze_result_t {
    let fault = STATE.lock().unwrap().fault_of(call.name);
    // Even a lost device lets go of objects, and has stopped by the time that a wait fails.
    let takes_effect = frees(call.name) || call.name.ends_with("Synchronize");
    let real = (fault.is_none() || takes_effect).then(|| call.forward());
    if real == Some(ze_result_t::ZE_RESULT_SUCCESS) {
        for (make, free) in PAIRS {
            let change = i64::from(call.name.starts_with(make)) - i64::from(call.name.starts_with(free));
            *STATE.lock().unwrap().alive.entry(make).or_default() += change;
        }
    }
    match fault {
        None => real.unwrap(),
        Some(Fault::OutOfMemory) => ze_result_t::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
        Some(Fault::DeviceLost) => ze_result_t::ZE_RESULT_ERROR_DEVICE_LOST,
        Some(Fault::FailedBuild) => ze_result_t::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
        Some(Fault::MissingKernel) if call.name == "zeModuleGetKernelNames" => {
            // SAFETY: the second argument is the place for the count.
            unsafe { (call.arguments[1] as *mut u32).write(0) };
            ze_result_t::ZE_RESULT_SUCCESS
        }
        Some(Fault::MissingKernel) => ze_result_t::ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
    }
}

fn frees(name: &str) -> bool {
    name.ends_with("Destroy") || PAIRS.iter().any(|(_, free)| name.starts_with(free))
}

impl State {
    fn fault_of(&mut self, name: &'static str) -> Option<Fault> {
        let is_of_pool = ["zeEventCreate", "zeEventDestroy"].contains(&name);
        self.events_in_a_row = if is_of_pool { self.events_in_a_row + 1 } else { 0 };
        let (fault, to_pass) = self.plan.as_mut()?;
        if self.struck.is_some() {
            return (*fault == Fault::DeviceLost).then_some(*fault);
        }
        let can_fail = match fault {
            Fault::FailedBuild => name == "zeModuleCreate",
            Fault::MissingKernel => ["zeModuleGetKernelNames", "zeKernelCreate"].contains(&name),
            // A pool's events come and go by the dozen, and the third is like the second.
            Fault::OutOfMemory | Fault::DeviceLost => self.events_in_a_row <= 2,
        };
        if can_fail && *to_pass == 0 {
            self.struck = Some(name);
        }
        *to_pass = to_pass.saturating_sub(can_fail.into());
        self.struck.map(|_| *fault)
    }
}
