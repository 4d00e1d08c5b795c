//! The runtime's descriptions of texels, and the driver's.

use std::ffi::{c_int, c_uint};

use cuda_sys::driver::CUarray_format as Format;
use cuda_sys::runtime::cudaChannelFormatKind as Kind;
use cuda_sys::runtime::{cudaChannelFormatDesc, cudaError_t};

use crate::error::{Result, explained};

c_api::implement! {
    cudaCreateChannelDesc => |x, y, z, w, f| Ok(cudaChannelFormatDesc { x, y, z, w, f }),
}

/// Each type of channel and its bits. A normalised one is followed, in both APIs, by those of 2 and 4 channels.
const TYPES: [(Kind, c_int, Format); 12] = [
    (Kind::cudaChannelFormatKindUnsigned, 8, Format::CU_AD_FORMAT_UNSIGNED_INT8),
    (Kind::cudaChannelFormatKindUnsigned, 16, Format::CU_AD_FORMAT_UNSIGNED_INT16),
    (Kind::cudaChannelFormatKindUnsigned, 32, Format::CU_AD_FORMAT_UNSIGNED_INT32),
    (Kind::cudaChannelFormatKindSigned, 8, Format::CU_AD_FORMAT_SIGNED_INT8),
    (Kind::cudaChannelFormatKindSigned, 16, Format::CU_AD_FORMAT_SIGNED_INT16),
    (Kind::cudaChannelFormatKindSigned, 32, Format::CU_AD_FORMAT_SIGNED_INT32),
    (Kind::cudaChannelFormatKindFloat, 16, Format::CU_AD_FORMAT_HALF),
    (Kind::cudaChannelFormatKindFloat, 32, Format::CU_AD_FORMAT_FLOAT),
    (Kind::cudaChannelFormatKindUnsignedNormalized8X1, 8, Format::CU_AD_FORMAT_UNORM_INT8X1),
    (Kind::cudaChannelFormatKindUnsignedNormalized16X1, 16, Format::CU_AD_FORMAT_UNORM_INT16X1),
    (Kind::cudaChannelFormatKindSignedNormalized8X1, 8, Format::CU_AD_FORMAT_SNORM_INT8X1),
    (Kind::cudaChannelFormatKindSignedNormalized16X1, 16, Format::CU_AD_FORMAT_SNORM_INT16X1),
];

/// Every format, as the runtime and as the driver describes it.
fn formats() -> impl Iterator<Item = (cudaChannelFormatDesc, (Format, c_uint))> {
    TYPES.into_iter().flat_map(|(kind, bits, format)| {
        (0..3).map(move |doublings| {
            let step = if kind.0 > Kind::cudaChannelFormatKindFloat.0 { doublings } else { 0 };
            let [x, y, z, w] = [0, 1, 2, 3].map(|channel| if channel < 1 << doublings { bits } else { 0 });
            (
                cudaChannelFormatDesc { x, y, z, w, f: Kind(kind.0 + step) },
                (Format(format.0 + step), 1 << doublings),
            )
        })
    })
}

/// The format and the count of channels.
pub fn to_driver(given: cudaChannelFormatDesc) -> Result<(Format, c_uint)> {
    if given.f == Kind::cudaChannelFormatKindNV12
        || given.f.0 >= Kind::cudaChannelFormatKindUnsignedBlockCompressed1.0
    {
        let message = "block-compressed, packed and YUV formats are not implemented; decode the texels first";
        return Err(explained(cudaError_t::cudaErrorNotSupported, message));
    }
    let fields = |cudaChannelFormatDesc { x, y, z, w, f }| (x, y, z, w, f);
    let found = formats().find(|&(known, _)| fields(known) == fields(given));
    found.map(|(_, format)| format).ok_or(cudaError_t::cudaErrorInvalidChannelDescriptor)
}

pub fn from_driver(format: Format, channels: c_uint) -> Result<cudaChannelFormatDesc> {
    let found = formats().find(|&(_, known)| known == (format, channels));
    found.map(|(described, _)| described).ok_or(cudaError_t::cudaErrorInvalidChannelDescriptor)
}
