//! The entry points, a file for each chapter of the runtime's manual.

mod copy;
mod device;
mod event;
mod fill;
mod function;
mod launch;
mod memory;
mod order;
mod properties;
mod stream;
mod version;
