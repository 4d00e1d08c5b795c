//! CUDA's objects and rules, on top of [`crate::ze`].
//!
//! A [`platform`] has [`device`]s, and a device has [`context`]s. Work is a [`command`], which a [`stream`]
//! orders against other streams and hands to its [`queue`]. A [`module`] holds [`function`]s, which
//! [`compile`] when they are first launched, and [`specialise`] when they are hot. A [`graph`] stores work for
//! later. Programs know all of these by [`handle`].

pub mod attribute;
pub mod cache;
pub mod check;
pub mod clock;
pub mod code;
pub mod command;
pub mod compile;
pub mod config;
pub mod context;
pub mod context_order;
pub mod cooperative;
pub mod copy;
pub mod current;
pub mod detour;
pub mod device;
pub mod device_runtime;
pub mod dump;
pub mod event;
pub mod exit;
pub mod fill;
pub mod function;
pub mod graph;
pub mod handle;
pub mod health;
pub mod image;
pub mod launch;
pub mod library;
pub mod link;
pub mod location;
pub mod log;
pub mod managed;
pub mod marker;
pub mod mem_op;
pub mod memory;
pub mod module;
pub mod occupancy;
pub mod output;
pub mod platform;
pub mod pool;
pub mod primary;
pub mod printf;
pub mod probe;
pub mod queue;
pub mod registration;
pub mod scratch;
mod snapshot;
pub mod specialise;
pub mod stream;
pub mod texture;
pub mod timeline;
pub mod virtual_memory;

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that no other object of this process has had.
fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
