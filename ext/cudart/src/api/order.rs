//! Each copy and fill has three forms, which the driver spells as three functions.

use cuda_sys::runtime::cudaStream_t;

#[derive(Clone, Copy)]
pub enum Order {
    /// The plain form, on this default stream.
    Blocking(cudaStream_t),
    /// The `Async` form.
    Queued(cudaStream_t),
}

/// Calls the legacy, per-thread or asynchronous form of a driver function.
macro_rules! in_order {
    ($order:expr, $legacy:ident | $per_thread:ident | $queued:ident ($($argument:expr),*)) => {
        match $order {
            Order::Blocking(cuda_sys::runtime::cudaStreamPerThread) => driver!($per_thread($($argument),*)),
            Order::Blocking(_) => driver!($legacy($($argument),*)),
            Order::Queued(stream) => driver!($queued($($argument,)* stream)),
        }
    };
}

/// Implements the plain and the `Async` form of runtime functions by one that takes an [`Order`] last.
macro_rules! both_orders {
    ($($blocking:ident | $queued:ident ($($parameter:ident),*) => $function:path),* $(,)?) => {
        c_api::implement! {$(
            // SAFETY: the program keeps the function's contract.
            $blocking => |$($parameter,)* stream| unsafe { $function($($parameter,)* Order::Blocking(stream)) },
            // SAFETY: likewise.
            $queued => |$($parameter,)* stream| unsafe { $function($($parameter,)* Order::Queued(stream)) }
        ),*}
    };
}

pub(super) use {both_orders, in_order};
