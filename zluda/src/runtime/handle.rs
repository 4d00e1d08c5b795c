//! The values by which programs name our objects.
//!
//! A handle is a kind, a slot and the slot's generation, so a stale, mistyped or invented one is simply not
//! found. Looking one up locks only its own slot.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Context = 1,
    Stream,
    Event,
    Pool,
    Physical,
    Module,
    Function,
    Graph,
    GraphNode,
    GraphExec,
    UserObject,
    Library,
    Kernel,
    Link,
    Array,
    Mipmap,
    Reference,
}

/// It looks like an aligned user-space pointer, since programs may store it as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    const KIND_SHIFT: u32 = 3;
    const INDEX_SHIFT: u32 = 8;
    const GENERATION_SHIFT: u32 = 31;
    const SLOTS: usize = 1 << (Self::GENERATION_SHIFT - Self::INDEX_SHIFT);
    const MASK: usize = (1 << 47) - 1;

    fn first(kind: Kind, index: usize) -> Self {
        Self((kind as usize) << Self::KIND_SHIFT | index << Self::INDEX_SHIFT)
    }

    fn index(self) -> usize {
        (self.0 >> Self::INDEX_SHIFT) % Self::SLOTS
    }

    fn next_generation(self) -> Self {
        Self((self.0 + (1 << Self::GENERATION_SHIFT)) & Self::MASK)
    }

    pub fn is(self, kind: Kind) -> bool {
        self.0 % (1 << Self::INDEX_SHIFT) == Self::first(kind, 0).0
    }
}

type Slot<T> = RwLock<Option<(Handle, Arc<T>)>>;

/// All live objects of one kind.
pub struct Table<T> {
    kind: Kind,
    slots: boxcar::Vec<Slot<T>>,
    free: Mutex<VecDeque<Handle>>,
}

impl<T> Table<T> {
    pub const fn new(kind: Kind) -> Self {
        Self { kind, slots: boxcar::Vec::new(), free: Mutex::new(VecDeque::new()) }
    }

    /// A handle that names nothing until it is [`set`](Self::set).
    pub fn reserve(&self) -> Result<Handle> {
        if let Some(handle) = self.free.lock().pop_front() {
            return Ok(handle);
        }
        let index = self.slots.push(RwLock::new(None));
        if index < Handle::SLOTS { Ok(Handle::first(self.kind, index)) } else { Err(Error::OUT_OF_MEMORY) }
    }

    /// Changes what a reserved handle names.
    pub fn set(&self, handle: Handle, object: Option<Arc<T>>) -> Option<Arc<T>> {
        let new = object.map(|object| (handle, object));
        std::mem::replace(&mut *self.slots[handle.index()].write(), new).map(|(_, old)| old)
    }

    /// Adds an object that knows its own handle.
    pub fn insert_with(&self, make: impl FnOnce(Handle) -> Result<T>) -> Result<Arc<T>> {
        let handle = self.reserve()?;
        let object = Arc::new(make(handle).inspect_err(|_| self.free.lock().push_back(handle))?);
        self.set(handle, Some(object.clone()));
        Ok(object)
    }

    pub fn insert(&self, object: T) -> Result<Handle> {
        let handle = self.reserve()?;
        self.set(handle, Some(Arc::new(object)));
        Ok(handle)
    }

    pub fn find(&self, handle: Handle) -> Option<Arc<T>> {
        let slot = self.slots.get(handle.index())?.read();
        slot.as_ref().filter(|(own, _)| *own == handle).map(|(_, object)| object.clone())
    }

    pub fn get(&self, handle: Handle) -> Result<Arc<T>> {
        self.find(handle).ok_or_else(|| self.unknown(handle))
    }

    pub fn remove(&self, handle: Handle) -> Result<Arc<T>> {
        let slot = self.slots.get(handle.index());
        let removed = slot.and_then(|slot| slot.write().take_if(|(own, _)| *own == handle));
        let (_, object) = removed.ok_or_else(|| self.unknown(handle))?;
        self.free.lock().push_back(handle.next_generation());
        Ok(object)
    }

    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) {
        for (handle, _) in self.entries().filter(|(_, object)| doomed(object)) {
            // Another thread may have removed it first.
            let _ = self.remove(handle);
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (Handle, Arc<T>)> {
        self.slots.iter().filter_map(|(_, slot)| slot.read().clone())
    }

    fn unknown(&self, Handle(value): Handle) -> Error {
        let code = match self.kind {
            Kind::Context => Error::INVALID_CONTEXT,
            Kind::Graph | Kind::GraphNode | Kind::GraphExec | Kind::UserObject => Error::INVALID_VALUE,
            _ => Error::INVALID_HANDLE,
        };
        let kind = format!("{:?}", self.kind).to_lowercase();
        code.because(format_args!("{value:#x} is no live {kind}; it was never one, or has been destroyed"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_does_not_answer_to_its_old_handle() {
        let table = Table::new(Kind::Event);
        let old = table.insert("old").unwrap();
        table.remove(old).unwrap();
        let new = table.insert("new").unwrap();
        assert_eq!(new.index(), old.index());
        assert!(table.find(old).is_none() && table.remove(old).is_err());
        assert_eq!(*table.get(new).unwrap(), "new");
    }

    #[test]
    fn a_handle_of_another_kind_is_not_found() {
        let (events, streams) = (Table::new(Kind::Event), Table::new(Kind::Stream));
        let event = events.insert(()).unwrap();
        streams.insert(()).unwrap();
        assert!(event.is(Kind::Event) && !event.is(Kind::Stream));
        assert!(streams.find(event).is_none());
    }
}
