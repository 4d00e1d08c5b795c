//! A program's resources, kept alive by the graphs that use them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::thread;

use super::Graph;
use super::work::HostFunction;
use crate::error::{Error, Result, require};
use crate::runtime::handle::{Handle, Kind, Table};

pub static USER_OBJECTS: Table<UserObject> = Table::new(Kind::UserObject);

pub struct UserObject {
    handle: Handle,
    /// Those that the program owns.
    references: AtomicU64,
    /// One for all of the program's, and one for each [`Reference`].
    holders: AtomicU64,
    destructor: HostFunction,
}

/// A graph's or an instance's hold on an object.
pub struct Reference(Arc<UserObject>);

fn checked(count: u32) -> Result<u64> {
    require!((1..=i32::MAX as u32).contains(&count), "a count of references must be from 1 to INT_MAX");
    Ok(count.into())
}

impl UserObject {
    pub fn create(destructor: HostFunction, count: u32) -> Result<Handle> {
        let (references, holders) = (checked(count)?.into(), 1.into());
        Ok(USER_OBJECTS.insert_with(|handle| Ok(Self { handle, references, holders, destructor }))?.handle)
    }

    pub fn retain(&self, count: u32) -> Result {
        if self.references.fetch_add(checked(count)?, Ordering::AcqRel) == 0 {
            self.holders.fetch_add(1, Ordering::AcqRel);
        }
        Ok(())
    }

    pub fn release(&self, count: u32) -> Result {
        let count = checked(count)?;
        let before =
            self.references.fetch_update(Ordering::AcqRel, Ordering::Acquire, |own| own.checked_sub(count));
        if before.map_err(too_many)? == count {
            self.let_go();
        }
        Ok(())
    }

    fn let_go(&self) {
        // A destructor may take locks that the program holds around the call that releases its object.
        static DESTRUCTORS: LazyLock<mpsc::Sender<HostFunction>> = LazyLock::new(|| {
            let (sender, receiver) = mpsc::channel();
            let thread = thread::Builder::new().name("zluda objects".into()).stack_size(8 << 20);
            let _ = thread.spawn(move || receiver.into_iter().for_each(HostFunction::call));
            sender
        });
        if self.holders.fetch_sub(1, Ordering::AcqRel) == 1
            && USER_OBJECTS.remove(self.handle).is_ok()
            && DESTRUCTORS.send(self.destructor).is_err()
        {
            self.destructor.call();
        }
    }
}

fn too_many(owned: u64) -> Error {
    Error::INVALID_VALUE
        .because(format_args!("only {owned} references to the user object can be released here"))
}

impl Reference {
    fn new(object: &Arc<UserObject>) -> Self {
        object.holders.fetch_add(1, Ordering::AcqRel);
        Self(object.clone())
    }
}

impl Clone for Reference {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        self.0.let_go();
    }
}

impl Graph {
    /// Makes new references, or moves some of the program's.
    pub fn retain(&self, object: &Arc<UserObject>, count: u32, moves: bool) -> Result {
        let (added, reference) = (checked(count)?, Reference::new(object));
        if moves {
            object.release(count)?;
        }
        let objects = &mut self.lock().objects;
        match objects.iter_mut().find(|(own, _)| own.0.handle == object.handle) {
            Some((_, owned)) => *owned += added,
            None => objects.push((reference, added)),
        }
        Ok(())
    }

    pub fn release(&self, object: &UserObject, count: u32) -> Result {
        let objects = &mut self.lock().objects;
        let (_, owned) =
            objects.iter_mut().find(|(own, _)| own.0.handle == object.handle).ok_or_else(|| too_many(0))?;
        *owned = owned.checked_sub(checked(count)?).ok_or_else(|| too_many(*owned))?;
        objects.retain(|&(_, owned)| owned > 0);
        Ok(())
    }
}
