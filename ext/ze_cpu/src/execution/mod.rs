//! Command lists, and the events that order them.

mod admission;
mod event;
mod list;

pub use self::event::{Event, EventPool};
pub use self::list::{List, Work};
