//! The entry points, a file for each chapter of the runtime's manual.

mod array;
mod array_copy;
mod batch;
mod channel;
mod copy;
mod device;
mod event;
mod execution_context;
mod fill;
mod function;
mod graph;
mod launch;
mod library;
mod log;
mod managed;
mod memory;
mod order;
mod pool;
mod properties;
mod stream;
mod texture;
mod version;
