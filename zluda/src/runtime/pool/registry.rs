//! All pools: which is each location's current one, and giving their memory back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::{Kind, Pool};
use crate::error::{Error, Result, require};
use crate::runtime::handle::{self, Table};
use crate::runtime::marker::Marker;
use crate::runtime::memory::Allocation;

pub static POOLS: Table<Pool> = Table::new(handle::Kind::Pool);

static CHOICES: Mutex<Vec<Choice>> = Mutex::new(Vec::new());
/// Destroyed pools that still hold memory.
static DRAINING: Mutex<Vec<Arc<Pool>>> = Mutex::new(Vec::new());
/// Memory of no pool that was freed in a stream.
static KEPT: Mutex<Vec<(Arc<Marker>, Arc<Allocation>)>> = Mutex::new(Vec::new());
/// Whether a synchronisation may find memory to give back. Programs without pools pay only for this load.
static MAY_HAVE_EXCESS: AtomicBool = AtomicBool::new(false);

struct Choice {
    default: Arc<Pool>,
    current: Arc<Pool>,
}

fn with_choice<T>(kind: Kind, access: impl FnOnce(&mut Choice) -> T) -> Result<T> {
    let mut choices = CHOICES.lock();
    if let Some(choice) = choices.iter_mut().find(|choice| choice.default.kind == kind) {
        return Ok(access(choice));
    }
    let default = create(kind, 0)?;
    Ok(access(choices.push_mut(Choice { current: default.clone(), default })))
}

pub fn default(kind: Kind) -> Result<Arc<Pool>> {
    with_choice(kind, |choice| choice.default.clone())
}

pub fn current(kind: Kind) -> Result<Arc<Pool>> {
    with_choice(kind, |choice| choice.current.clone())
}

pub fn set_current(kind: Kind, pool: Arc<Pool>) -> Result {
    require!(pool.kind == kind, "the pool holds the memory of another location, or of another type");
    with_choice(kind, |choice| choice.current = pool)
}

pub fn create(kind: Kind, max_bytes: u64) -> Result<Arc<Pool>> {
    POOLS.insert_with(|handle| Ok(Pool::new(handle, kind, max_bytes)))
}

/// Returns at once. The pool's allocations stay valid until they are freed.
pub fn destroy(pool: Arc<Pool>) -> Result {
    require!(default(pool.kind)?.handle != pool.handle, "a default pool cannot be destroyed");
    POOLS.remove(pool.handle).map_err(|_| Error::INVALID_VALUE)?;
    with_choice(pool.kind, |choice| {
        if choice.current.handle == pool.handle {
            choice.current = choice.default.clone();
        }
    })?;
    pool.trim(0);
    DRAINING.lock().push(pool.clone());
    pool.set_policy(|policy| policy.release_threshold = 0);
    Ok(())
}

pub(super) fn keep_until(marker: Arc<Marker>, allocation: Arc<Allocation>) {
    release_kept();
    KEPT.lock().push((marker, allocation));
    note_excess();
}

pub(super) fn note_excess() {
    MAY_HAVE_EXCESS.store(true, Ordering::Release);
}

/// Ends a synchronisation of the program's: each pool gives back what it holds above its threshold.
pub fn release_excess() {
    if MAY_HAVE_EXCESS.load(Ordering::Relaxed) && MAY_HAVE_EXCESS.swap(false, Ordering::Acquire) {
        release(|pool| {
            let mut state = pool.state.lock();
            state.arena.gaps.retire();
            state.release_excess();
            if state.arena.gaps.pending().next().is_some() {
                note_excess();
            }
        });
    }
}

/// Gives back all that no work uses, for an allocation that found no memory.
pub fn release_idle() {
    release(|pool| pool.trim(0));
}

fn release(from: impl Fn(&Pool)) {
    POOLS.entries().for_each(|(_, pool)| from(&pool));
    DRAINING.lock().retain(|pool| {
        from(pool);
        pool.usage(|reserved, _| reserved.current > 0)
    });
    release_kept();
}

fn release_kept() {
    let mut kept = KEPT.lock();
    kept.retain(|(marker, _)| !marker.is_reached().unwrap_or(true));
    if !kept.is_empty() {
        note_excess();
    }
}
