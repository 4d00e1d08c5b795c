//! Arrays, and the textures and surfaces through which kernels use them and linear memory.
//!
//! Kernels sample in software. A [`resource`] and a [`sampler`] make a descriptor, which lies in a [`pool`] in
//! device memory. Its address is the handle of an [`object`], and what a launch passes for a [`reference`].

pub mod array;
pub mod binding;
pub mod format;
pub mod limits;
pub mod object;
pub mod pool;
pub mod reference;
pub mod resource;
pub mod sampler;

use super::context::Context;

/// Forgets the handles of a context that is going away. Its memory is freed with the context's other allocations.
pub(super) fn forget_all(context: &Context) {
    object::forget_all(context);
    reference::REFERENCES.remove_where(|reference| reference.context == context.id);
    array::ARRAYS.remove_where(|array| array.context == context.id);
    array::MIPMAPS.remove_where(|mipmap| mipmap.levels[0].context == context.id);
}
