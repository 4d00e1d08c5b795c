//! The entry points, a file for each chapter of the runtime's manual.

mod array;
mod array_copy;
mod channel;
mod copy;
mod device;
mod event;
mod execution_context;
mod fill;
mod function;
mod grown;
mod launch;
mod library;
mod log;
mod memory;
mod order;
mod properties;
mod stream;
mod texture;
mod version;
