//! The two declarations.
//!
//! They meet through name resolution. `library!` gives the type `Implementations` a trait whose constants,
//! one for each function, are all `None`. `implement!` adds an inherent constant, which takes precedence.
//! Declaring a function twice, an unknown one, or a wrong signature fails to compile.

/// Exports every function of an API from a new module `exports`. Use it once, at the crate's root.
///
/// It takes the path of a [`Library`](crate::Library), the module with the API's types, and the macro that
/// lists the API's functions (see `cuda_sys`).
#[macro_export]
macro_rules! library {
    ($library:ty, $($types:ident)::+, $($list:ident)::+) => {
        /// The C functions.
        #[allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals)]
        #[allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::unused_unit)]
        pub mod exports {
            use std::ffi::*;
            use $crate::support::*;
            use $($types)::+::*;

            $($list)::+!($crate::export_all, $library);
        }
    };
}

/// Names the Rust function behind each C function: `cName | olderName => function,`.
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "`exports` belongs to the calling crate")]
macro_rules! implement {
    ($($($name:ident)|+ => $function:expr),* $(,)?) => {
        #[allow(non_upper_case_globals)]
        impl crate::exports::Implementations {
            $($(pub(crate) const $name: Option<crate::exports::signatures::$name> = Some($function);)+)*
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_all {
    (
        [$library:ty]
        $(
            $symbol:ident($($parameter:ident: $type:ty),*) $(-> $value:ty)?
            => $work:ident($($argument:tt)*) {$name:literal, $since:literal, $per_thread:tt}
        )*
    ) => {
        type Status = <$library as $crate::Library>::Status;
        type Error = <$library as $crate::Library>::Error;

        pub(crate) struct Implementations;

        pub(crate) mod signatures {
            use super::*;

            $($crate::signature!($per_thread $symbol [$($type),*] [$($value)?] $($argument)*);)*
        }

        trait Unimplemented {
            $($crate::unless!($per_thread const $symbol: Option<signatures::$symbol> = None;);)*
        }

        impl Unimplemented for Implementations {}

        $(
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn $symbol($($parameter: $type),*) -> $crate::first!($($value,)? Status) {
                static HISTORY: History = History::new();
                let call = $crate::Call {
                    symbol: stringify!($symbol),
                    arguments: &[$((stringify!($parameter), &$parameter)),*],
                };
                let mut value = Default::default();
                let _status = match Implementations::$work {
                    Some(work) => run::<$library>(&call, &HISTORY, &mut || {
                        // SAFETY: the C caller keeps the function's contract.
                        value = unsafe { work($($argument)*) }?;
                        Ok(())
                    }),
                    None => unimplemented::<$library>(&call, &HISTORY),
                };
                $crate::returned!(value, _status $(, $value)?)
            }
        )*

        /// Tells `zluda doctor` whether the exported function at this address is implemented.
        #[unsafe(export_name = concat!("zludaImplements_", env!("CARGO_CRATE_NAME")))]
        pub extern "C" fn implements(address: *mut c_void) -> bool {
            FUNCTIONS.iter().any(|function| function.address == address && function.implemented)
        }

        /// Every exported symbol, sorted.
        pub static FUNCTIONS: &[$crate::Function] = &[$(
            $crate::Function {
                symbol: stringify!($symbol),
                name: $name,
                since: $since,
                per_thread: $per_thread,
                implemented: Implementations::$work.is_some(),
                address: $symbol as *mut c_void,
            },
        )*];
    };
}

/// The type of a function's implementation. It has one more parameter if its last argument is `LEGACY`.
#[doc(hidden)]
#[macro_export]
macro_rules! signature {
    (true $($rest:tt)*) => {};
    (false $symbol:ident [$($type:ty),*] $value:tt $($argument:ident),*) => {
        $crate::signature!(@ $symbol [$($type,)*] $value $($argument)*);
    };
    (@ $symbol:ident [$($type:tt)*] $value:tt LEGACY) => {
        $crate::signature!(@ $symbol [$($type)* $crate::support::CUstream] $value);
    };
    (@ $symbol:ident $types:tt $value:tt $argument:ident $($rest:ident)*) => {
        $crate::signature!(@ $symbol $types $value $($rest)*);
    };
    (@ $symbol:ident [$($type:tt)*] [$($value:ty)?]) => {
        pub(crate) type $symbol = unsafe fn($($type)*) -> Result<$crate::first!($($value,)? ()), Error>;
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! unless {
    (true $($tokens:tt)*) => {};
    (false $($tokens:tt)*) => { $($tokens)* };
}

#[doc(hidden)]
#[macro_export]
macro_rules! first {
    ($first:ty $(, $rest:ty)?) => {
        $first
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! returned {
    ($value:ident, $status:ident) => {
        $status
    };
    ($value:ident, $status:ident, $type:ty) => {
        $value
    };
}
