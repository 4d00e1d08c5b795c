//! Versions of a hot kernel in which the integers that its launches keep repeating are constants.
//!
//! The launches that no version fits go into a [`History`], which says when to make another and for which values.
//! A [`Pace`] tells it what a launch costs. Versions compile in the [`background`], and the cache remembers their
//! values, so that a later process need not wait for the kernel to become hot.

pub mod background;
mod history;
mod pace;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use ptx::abi::{Options, Quantity};

use self::history::History;
use self::pace::Pace;
use super::cache::Key;
use super::code::Entry;
use super::compile::{self, Recipe, Translation, Variant};
use super::config::{CONFIG, Specialise};
use super::device::Device;
use super::launch::Values;
use super::marker::Marker;
use super::memory;
use crate::error::Result;

/// For each block shape of a kernel.
const MAX_VERSIONS: usize = 4;
/// The same on disk, where runs with different inputs add up.
const MAX_REMEMBERED: usize = 16;

type Known = Vec<(Quantity, u64)>;

/// The versions of one general [`Variant`].
#[derive(Default)]
pub struct Versions {
    /// Filled from the start, so that finding a version takes no lock.
    slots: [OnceLock<Arc<Version>>; MAX_VERSIONS],
    watch: Mutex<Watch>,
}

struct Version {
    known: Known,
    /// Empty until it has been compiled, and for good if that fails.
    code: OnceLock<Arc<Variant>>,
}

#[derive(Default)]
struct Watch {
    history: History,
    pace: Pace,
    /// Read at the second launch, which keeps it out of a program's start.
    remembered: Option<Vec<Known>>,
    /// Whether a version has been built in the foreground.
    driver_has_seen: bool,
}

/// What to do with a launch.
pub enum Choice {
    General,
    /// Run the general code, and tell [`Versions::record`] how long that takes.
    Time,
    Special(Arc<Variant>),
}

impl Versions {
    pub fn record(&self, start: Arc<Marker>, end: Arc<Marker>) {
        self.watch.lock().pace.record(start, end);
    }

    fn used(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.slots.iter().map_while(OnceLock::get)
    }

    fn find(&self, launch: Values) -> Option<Choice> {
        let version = self.used().find(|version| fits(&version.known, launch))?;
        Some(version.code.get().cloned().map_or(Choice::General, Choice::Special))
    }
}

fn fits(known: &Known, launch: Values) -> bool {
    known.iter().all(|&(quantity, value)| launch.get(quantity) == value)
}

/// Notes a launch of a general variant, and picks the code for it.
pub(super) fn choose(
    entry: &Arc<Entry>,
    device: &'static Device,
    general: &Variant,
    launch: Values,
) -> Choice {
    let (quantities, versions) = (&general.interface.worth_knowing, &general.versions);
    if CONFIG.specialise == Specialise::Off || quantities.is_empty() {
        return Choice::General;
    }
    if let Some(choice) = versions.find(launch) {
        return choice;
    }
    let mut watch = versions.watch.lock();
    // Another thread may have added a version meanwhile.
    let (used, None) = (versions.used().count(), versions.find(launch)) else { return Choice::General };
    let Some(slot) = versions.slots.get(used) else { return Choice::General };
    let job = |known| Job {
        version: slot.get_or_init(|| Arc::new(Version { known, code: OnceLock::new() })).clone(),
        device,
        general: general.recipe.clone(),
        shared_bytes: general.interface.shared_bytes,
    };

    let Watch { history, pace, remembered, driver_has_seen } = &mut *watch;
    history.add(quantities.iter().map(|&quantity| launch.get(quantity)));
    if CONFIG.specialise == Specialise::Eager {
        if let Some(known) = usable(quantities.iter().copied(), launch) {
            let _ = job(known).compile_eagerly(entry);
        }
        return versions.find(launch).unwrap_or(Choice::General);
    }
    if history.launches() == 1 {
        return Choice::General;
    }
    let remembered = remembered.get_or_insert_with(|| recall(&index(device, &general.recipe)));
    if let Some(known) = remembered.iter().rfind(|known| CONFIG.dump.is_none() && fits(known, launch)) {
        job(known.clone()).start(entry, Job::load);
    } else if history.is_hot(pace.seconds(), general.compile_seconds) {
        let steady = history.take_steady(used + 1 == MAX_VERSIONS).map(|index| quantities[index]);
        let Some(job) = usable(steady, launch).map(job) else { return Choice::General };
        // A driver's compiler makes static objects when it first needs them, and `exit` on another thread would
        // destroy the new ones under it. So it must have seen a kernel before it builds it behind the program's back.
        if general.from_cache && !*driver_has_seen {
            *driver_has_seen = job.compile_in_foreground(entry).is_ok();
        } else {
            job.start(entry, Job::compile);
        }
    } else if pace.is_due(history.launches()) {
        return Choice::Time;
    }
    Choice::General
}

/// The values that are no addresses, if there are any.
fn usable(quantities: impl Iterator<Item = Quantity>, launch: Values) -> Option<Known> {
    let known: Known = quantities
        .filter(|&quantity| !may_be_address(quantity, launch))
        .map(|quantity| (quantity, launch.get(quantity)))
        .collect();
    (!known.is_empty()).then_some(known)
}

/// An address differs from run to run. The compiler cannot spot one that is only compared, or is read in pieces.
fn may_be_address(quantity: Quantity, launch: Values) -> bool {
    let Quantity::Scalar { offset, size } = quantity else { return false };
    let is_wide = !(i32::MIN.into()..=u32::MAX.into()).contains(&launch.get(quantity).cast_signed());
    let mut words = ((offset + size).saturating_sub(8)..=offset).map(|at| launch.scalar(at, 8));
    // It may point just past its allocation.
    is_wide || words.any(|word| memory::overlapping(word.saturating_sub(1)..word.saturating_add(1)).is_some())
}

/// Names the list of a variant's versions on disk, oldest first.
fn index(device: &Device, general: &Recipe) -> Key {
    Key::new(device, &("versions", general))
}

fn recall(index: &Key) -> Vec<Known> {
    index.load().map(|(list, _)| list).unwrap_or_default()
}

/// The making of one version. It holds no context or module, so those can go at any time.
struct Job {
    version: Arc<Version>,
    device: &'static Device,
    general: Recipe,
    shared_bytes: u32,
}

impl Job {
    fn start(self, entry: &Arc<Entry>, work: fn(&Self, &Entry) -> Result) {
        let entry = Arc::downgrade(entry);
        background::spawn(move || {
            let entry = entry.upgrade();
            // The general code goes on serving if this fails.
            let _ = entry.as_ref().map(|entry| work(&self, entry));
            // After an unload these are the last references to the driver's objects.
            background::release((entry, self));
        });
    }

    fn recipe(&self, known: &Known) -> Recipe {
        Recipe { options: Options { known: known.clone(), ..self.general.options.clone() }, ..self.general }
    }

    fn load(&self, _: &Entry) -> Result {
        background::in_driver(|| {
            match self.recipe(&self.version.known).load(self.device)? {
                Some(code) => self.install(code),
                None => self.update_index(false),
            }
            Ok(())
        })
    }

    fn compile(&self, entry: &Entry) -> Result {
        let translation = self.recipe(&self.version.known).translate(entry)?;
        background::in_driver(|| self.build(entry, &translation))
    }

    fn compile_in_foreground(&self, entry: &Entry) -> Result {
        compile::on_large_stack(|| self.build(entry, &self.recipe(&self.version.known).translate(entry)?))?
    }

    fn build(&self, entry: &Entry, translation: &Translation) -> Result {
        let code = self.recipe(&self.version.known).build(entry, self.device, translation)?;
        self.update_index(true);
        self.install(code);
        Ok(())
    }

    /// It leaves the index alone, since values that have come once say nothing about later runs.
    fn compile_eagerly(&self, entry: &Entry) -> Result {
        let recipe = self.recipe(&self.version.known);
        compile::on_large_stack(|| recipe.load_or_build(entry, self.device))?.map(|code| self.install(code))
    }

    /// No launch that the general code takes may fail for want of shared memory.
    fn install(&self, code: Variant) {
        if code.interface.shared_bytes <= self.shared_bytes {
            self.version.code.get_or_init(|| Arc::new(code));
        }
    }

    fn update_index(&self, is_cached: bool) {
        let index = index(self.device, &self.general);
        let mut list = recall(&index);
        list.retain(|known| *known != self.version.known);
        list.extend(is_cached.then(|| self.version.known.clone()));
        for old in list.drain(..list.len().saturating_sub(MAX_REMEMBERED)) {
            self.recipe(&old).key(self.device).remove();
        }
        index.store(&list, &[]);
    }
}
