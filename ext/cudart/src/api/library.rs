//! Libraries. Their handles and options are the driver's, and loading one needs no context.

use cuda_sys::driver::CUfunction_attribute;

use crate::{context, registry};

forward! {
    without context
    cudaLibraryLoadData(library, image, options, values, count, hints, hint_values, hint_count) =>
        cuLibraryLoadData(library, image, options.cast(), values, count, hints.cast(), hint_values, hint_count),
    cudaLibraryLoadFromFile(library, path, options, values, count, hints, hint_values, hint_count) =>
        cuLibraryLoadFromFile(library, path, options.cast(), values, count, hints.cast(), hint_values, hint_count),
    cudaLibraryUnload(library) => cuLibraryUnload(library),
    cudaLibraryGetKernel(kernel, library, name) => cuLibraryGetKernel(kernel, library, name),
    cudaLibraryGetKernelCount(count, library) => cuLibraryGetKernelCount(count, library),
    cudaLibraryEnumerateKernels(kernels, room, library) => cuLibraryEnumerateKernels(kernels, room, library),
    cudaLibraryGetUnifiedFunction(function, library, name) => cuLibraryGetUnifiedFunction(function, library, name),
}

forward! {
    cudaLibraryGetGlobal(address, size, library, name) => cuLibraryGetGlobal(address.cast(), size, library, name),
    cudaLibraryGetManaged(address, size, library, name) => cuLibraryGetManaged(address.cast(), size, library, name),
    cudaKernelSetAttributeForDevice(kernel, attribute, value, ordinal) => cuKernelSetAttribute(
        CUfunction_attribute(attribute.0),
        value,
        registry::kernel(kernel.cast())?,
        context::device(ordinal)?,
    ),
}
