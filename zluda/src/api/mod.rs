//! The C entry points.
//!
//! Each file starts with a table of the functions that it implements. [`convert`] turns their arguments into
//! the types that the Rust functions ask for: a checked output, a string, or the object behind a handle.
//! A function is `unsafe` if it takes a raw pointer, which must then be as CUDA's manual requires.

mod array;
mod atomics;
mod batch;
mod batch_3d;
mod context;
mod convert;
mod copy;
mod device;
mod event;
mod fill;
mod foreign;
mod function;
mod graph;
mod jit;
mod launch;
mod launch_attribute;
mod library;
mod link;
mod location;
mod log;
mod managed;
mod mem_op;
mod memory;
mod module;
mod occupancy;
mod platform;
mod pointer;
mod pool;
mod primary;
mod reference;
mod staged_launch;
mod status;
mod stream;
mod texture;
mod virtual_memory;

/// `cuName | olderName => function(the C parameters; further arguments),`
macro_rules! entry_points {
    ($($($name:ident)|+ => $function:ident$(::<$type:ty>)?($($parameter:ident),* $(; $($further:expr),+)?),)*) => {
        c_api::implement! {$(
            $($name)|+ => |$($parameter),*| {
                #[allow(unused_unsafe, reason = "some functions are safe and have no parameters")]
                // SAFETY: the C caller passes what CUDA's manual requires.
                unsafe { $function$(::<$type>)?($($crate::api::convert::FromC::from_c($parameter)?,)* $($($further),+)?) }
            },
        )*}
    };
}
use entry_points;
