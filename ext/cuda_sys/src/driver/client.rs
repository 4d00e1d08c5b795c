//! Two ways to call a libcuda.

macro_rules! declare_clients {
    ([] $($name:ident($($parameter:ident: $type:ty),*) => $work:ident $arguments:tt $lookup:tt)*) => {
        /// The functions of the libcuda that the final program or library is linked with.
        pub mod linked {
            use super::*;

            unsafe extern "C" {
                $(pub fn $name($($parameter: $type),*) -> CUresult;)*
            }
        }

        /// A libcuda opened at run time, with a method for each function.
        ///
        /// The methods are as unsafe as the C functions. One that the library lacks returns
        /// `CUDA_ERROR_NOT_FOUND`.
        pub struct Library {
            $($name: Option<unsafe extern "C" fn($($type),*) -> CUresult>,)*
            _library: libloading::Library,
        }

        #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
        impl Library {
            /// # Safety
            ///
            /// `path` must name an implementation of the driver API.
            pub unsafe fn open(path: impl AsRef<OsStr>) -> Result<Self, libloading::Error> {
                // SAFETY: the caller vouches for the library, and the types come from its header.
                unsafe {
                    let library = libloading::Library::new(path.as_ref())?;
                    Ok(Self {
                        $($name: std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($type),*) -> CUresult>>(
                            address(&library, stringify!($name)),
                        ),)*
                        _library: library,
                    })
                }
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($parameter: $type),*) -> CUresult {
                    match self.$name {
                        // SAFETY: the caller keeps the C function's contract.
                        Some(function) => unsafe { function($($parameter),*) },
                        None => CUresult::CUDA_ERROR_NOT_FOUND,
                    }
                }
            )*
        }
    };
}

use std::ffi::*;

use super::types::*;

crate::driver_functions!(declare_clients);

fn address(library: &libloading::Library, name: &str) -> *mut c_void {
    // SAFETY: any symbol can be read as an address.
    unsafe { library.get::<*mut c_void>(name) }.map_or(std::ptr::null_mut(), |symbol| *symbol)
}
