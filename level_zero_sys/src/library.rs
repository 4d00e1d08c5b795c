//! Turns the generated declarations into functions that are looked up at run time.

macro_rules! declare {
    ($(pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> ze_result_t;)*) => {
        /// A Level Zero loader, or a driver that exports the same names, with a method for each function.
        ///
        /// A function that the library lacks returns `ZE_RESULT_ERROR_UNSUPPORTED_FEATURE`, as it does
        /// when the loader has it and the driver does not.
        pub struct LevelZero {
            $($name: Option<unsafe extern "C" fn($($type),*) -> ze_result_t>,)*
        }

        impl LevelZero {
            /// Opens a library by name or path. It is never closed, since drivers keep threads.
            ///
            /// # Safety
            /// The library's initialisers must be safe to run, and its `ze*` symbols must be Level Zero's.
            pub unsafe fn open(path: impl AsRef<std::ffi::OsStr>) -> Result<Self, libloading::Error> {
                // SAFETY: the caller vouches for the initialisers.
                let library = std::mem::ManuallyDrop::new(unsafe { libloading::Library::new(path.as_ref()) }?);
                // SAFETY: the caller vouches for the signatures, and the library stays loaded.
                Ok(unsafe {
                    Self { $($name: library.get(concat!(stringify!($name), "\0")).ok().map(|symbol| *symbol),)* }
                })
            }

            $(
                /// # Safety
                /// The arguments must be as the Level Zero specification requires.
                #[inline]
                pub unsafe fn $name(&self, $($argument: $type),*) -> ze_result_t {
                    match self.$name {
                        // SAFETY: the caller vouches for the arguments.
                        Some(function) => unsafe { function($($argument),*) },
                        None => ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                    }
                }
            )*
        }
    };
}

pub(crate) use declare;
